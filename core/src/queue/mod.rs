//! Job queues.
//!
//! A job is one row from enqueue to ack, so every transition is one guarded statement. Its stored
//! `state` is finer than the three that users see:
//!
//! | Stored | Shown | Meaning | `due_at` |
//! |---|---|---|---|
//! | `ready` | pending | can be claimed | NULL |
//! | `waiting` | pending | delayed, backing off, expired, or a follow-up | when it becomes ready |
//! | `held` | pending | its key is at a limit | NULL |
//! | `running` | processing | claimed | the claim's deadline |
//! | `dead` | dead | failed or expired | when sweeping deletes it |
//!
//! A claim reads only the index of `ready` rows, so its cost does not depend on the others.
//!
//! Triggers act on a job that stops running, dies, is revived or goes back to waiting. On SQLite a
//! statement that does any of these must assign `run_at` or `died_at`, which is what they watch: one
//! on `state` would make every claim pay for them.

mod ack;
mod claim;
mod controls;
mod dedupe;
mod enqueue;
mod held_claims;
mod inspect;
mod job;
mod keys;
mod options;
mod outlook;
mod remove;
mod results;
mod retry;
mod runs;
mod settle;
mod timers;

pub use claim::ClaimJobs;
pub(crate) use claim::{Want, claim};
pub use controls::{Configure, OnDead, Pause, Resume, Settings};
pub(crate) use dedupe::{ROUTINES as DEDUPE_ROUTINES, bury_expired_duplicate, is_follow_up, live_with_key, upsert};
pub(crate) use enqueue::insert_jobs;
pub use enqueue::{Enqueue, EnqueueOptions, OnDuplicate};
pub(crate) use held_claims::{Locked, is_valid, still_valid};
pub use inspect::{Get, List};
pub use job::{Claim, Job, JobState};
pub(crate) use keys::ROUTINES as KEY_ROUTINES;
pub(crate) use options::stamps;
pub use options::{Queue, QueueOptions};
pub use outlook::NextDue;
pub(crate) use outlook::{Outlook, queue_names};
pub use remove::{Cancel, Purge, Redrive, Sweep};
pub use results::ReadResult;
pub use settle::{AckOrRollBack, Heartbeat, KeepAlive, Outcome, Settle, Settlement};
pub(crate) use settle::{refused, renew, settle};

/// SQL for the jobs table, read through one index. Naming the index keeps SQLite's plan fixed
/// whatever statistics an `ANALYZE` of a near-empty table has left.
macro_rules! jobs_by {
    ($index:literal $(as $alias:literal)?) => {
        concat!("quaystore_jobs ", $($alias,)? " {sqlite INDEXED BY quaystore_jobs_", $index, "} ")
    };
}

/// SQL for the state `ready`, hidden from the Postgres planner so that it cannot mistake the large
/// index of ready jobs for a way to find one key's jobs, or the expired ones.
macro_rules! ready_unseen {
    () => {
        "{sqlite 'ready'}{postgres (SELECT 'ready')}"
    };
}

/// SQL assignments that make a job dead.
macro_rules! die {
    ($now:expr, $error:expr) => {
        concat! { " state = 'dead', follow_up = 0, died_at = ", $now, ", last_error = ", $error,
            ", due_at = coalesce(", $crate::number::after!($now, "dead_retention_ms"), ", ", $crate::number::never!(),
            ") "
        }
    };
}

pub(crate) use {die, jobs_by, ready_unseen};
