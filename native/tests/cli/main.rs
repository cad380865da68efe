//! The `quaystore` command, run as a user runs it.

#![cfg(unix)]
// Helpers outside `#[test]` functions are test code too.
#![allow(clippy::unwrap_used)]

mod backup;
mod docs;
mod errors;
mod input;
mod operate;
mod reader;
mod record;
mod runs;
mod steer;
mod support;
mod terminal;
mod work;
