//! A worker's decisions, apart from its waiting and calling.
//!
//! A shell makes a [`Worker`], and then loops:
//!
//! 1. It asks for the next [`Step`].
//! 2. It starts and signals handlers as the step says, and sends its [`WorkerBatch`] if it has one.
//! 3. It sleeps until the step's time, or until something happens.
//! 4. It tells the worker what happened: a wake, the end of a handler or of a batch, or a call to stop or drain.
//!
//! | File | Decides |
//! |---|---|
//! | `worker.rs` | whether to claim at all, by joining the next three |
//! | `planner/` | when to claim, start, renew, settle, sweep and back off |
//! | `shutdown.rs` | how long a stop waits, and for what |
//! | `drain.rs` | when a run for `runDue` is over |
//! | `handler.rs` | what becomes of a job once its handler has ended |
//! | `prefetch.rs` | how many jobs to claim before there are slots for them |
//! | `suspects.rs` | when a job that may have killed its process runs alone |
//! | `quarantine.rs` | which job's settlement the database refuses, and what becomes of it |
//! | `monitor.rs` | what to count, and when to check in |
//! | `batch.rs` | what one exchange with the database does |

mod batch;
mod drain;
mod handler;
mod in_flight;
mod marks;
mod monitor;
mod planner;
mod prefetch;
mod quarantine;
mod shutdown;
mod suspects;
mod timers;
mod unsettled;
#[allow(clippy::module_inception, reason = "it holds the type that the module is named for")]
mod worker;

pub use batch::{BatchReport, WorkerBatch};
pub use drain::{Drained, needs_another_round};
pub use handler::{Ending, MAX_CAUSES, Settled, Verb, describe_error, timeout_message};
pub use planner::{Bundling, MoreToStart, Options, Plan, Planner};
pub use suspects::SuspectTurn;
pub use worker::{Now, Step, Worker};
