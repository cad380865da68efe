//! Job queues.
//!
//! | Where | What |
//! |---|---|
//! | `enqueue.rs`, `dedupe.rs` | adding jobs |
//! | `claim/` | picking the jobs to run next, and starting them |
//! | `lifecycle/` | a job's states, every transition between them, and the ways in which it ends |
//! | `options.rs`, `settings.rs`, `extras.rs`, `controls.rs` | a handle's options, a queue's stored settings, and its limits |
//! | `job.rs`, `inspect.rs`, `snapshot.rs` | reading jobs, and what a queue has coming |
//! | `record/` | a job's meta, progress and failures, and the history |
//! | `search/` | finding jobs by what they hold, and acting on all that are found |
//! | `sweep.rs`, `future.rs` | cleaning up, and reporting what a wrong clock has left |

mod claim;
mod controls;
mod dedupe;
mod enqueue;
mod extras;
mod future;
mod id_ranges;
mod inspect;
mod job;
mod lifecycle;
mod options;
mod record;
mod reserved_ids;
mod search;
mod settings;
mod snapshot;
mod sweep;

pub use claim::ClaimJobs;
pub(crate) use claim::{ClaimRequest, Claimed, Suspects, claim};
pub use controls::OnDead;
pub use enqueue::{Enqueue, EnqueueOptions, OnDuplicate};
pub use inspect::{Get, List};
pub use job::Job;
pub use lifecycle::{
    AckOrRollBack, Cancel, Claim, FindEnded, Heartbeat, JobProgress, JobState, KeepAlive, LapseAbandoned, Move,
    Outcome, PROGRESS_EVERY_MS, Purge, ReadResult, Redrive, Reschedule, SetProgress, Settle, Settlement,
};
pub(crate) use lifecycle::{
    ClaimId, backoff, finish, mark, refused, renew, runs, runs::RunState, settle, still_valid, unmark,
};
pub(crate) use options::RunStamps;
pub use options::{Queue, QueueOptions};
pub use record::Meta;
pub(crate) use search::read_statuses;
pub use search::{
    Action, Failure, Filter, JobDetails, JobRecord, JobStatus, Matched, Order, Page, ReadJob, Search, Where,
};
pub use settings::{Configure, Pause, Resume, Settings};
pub(crate) use snapshot::{QueueSnapshot, queue_after, queue_names};
pub use sweep::Sweep;
