//! Workflows: async functions whose progress is kept.
//!
//! A *run* is a job, a *journal* of its durable calls and an *inbox* of signals. Each claim of its job is a *pass*:
//! the function runs from the top, and the calls that the journal has give their recorded outcomes.
//!
//! | Where | What |
//! |---|---|
//! | `replay/` | the rules of a pass, with no SQL. Start here |
//! | `call.rs`, `write.rs` | what a function asks of a pass, and what a pass asks of the database |
//! | `advance.rs` | the operation that makes those writes, for many passes at once |
//! | `journal.rs`, `look.rs`, `children.rs` | recording steps, ending waits or suspending, and child runs |
//! | `start.rs`, `inbox.rs`, `steer.rs` | starting, signalling, cancelling and retrying |
//! | `read.rs`, `step_status.rs`, `search.rs` | reading runs |
//!
//! `queue/lifecycle/runs/` ends runs and deletes them.

mod advance;
mod call;
mod children;
mod inbox;
mod journal;
mod look;
mod read;
mod replay;
mod search;
mod start;
mod steer;
mod step_status;
mod write;

pub use advance::{Advance, MOST_SHARED_WRITES, RecordWithin};
pub use call::{Call, Kind};
pub use inbox::Signal;
pub use read::{ChildRuns, ParentRun, ReadRun, ReadRunResult, RunDetails, RunInfo, RunStatus, StepInfo};
pub(crate) use read::{count_ended, read_statuses};
pub use replay::{Action, Pass, Replay};
pub use search::{RunPage, SearchRuns};
pub use start::{NewRun, Start, StartOptions, handle};
pub use steer::{CancelRun, RetryRun};
pub use step_status::{StepKind, StepStatus};
pub use write::{EntryState, Reply, Write};
