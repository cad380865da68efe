//! The rules of one pass over a run. Nothing here runs SQL or waits.
//!
//! A shell makes a [`Replay`], and then loops: it carries out what [`Replay::next`] gives, and tells the replay
//! whatever happens, until it gets [`Action::End`]. Times are monotonic milliseconds, plus a manual clock's moves.
//!
//! | File | Has |
//! |---|---|
//! | `state.rs` | what a pass remembers, and the actions |
//! | `calls.rs` | what the function and the bodies of its steps do |
//! | `replies.rs` | what the database answers |
//! | `plan.rs` | what to do next |

mod calls;
mod plan;
mod replies;
mod state;

pub use state::{Action, Pass, Replay};
