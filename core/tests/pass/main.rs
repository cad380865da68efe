//! The rules of one pass over a run, on real SQLite. The function and the bodies of its steps are played by hand.

mod endings;
mod limits;
mod scene;
#[path = "../support/mod.rs"]
mod support;
mod timing;
