//! A job's states, and every transition between them.
//!
//! A job is one row from its enqueue to its end. Each transition is one statement, under a guard or under a lock that
//! is already held. [`state`] has the states. [`transition`] has what follows a transition: the events, and who is woken.
//!
//! This table names everything that writes to the jobs table, and a test keeps it complete. A name in capitals is
//! a statement in that module. Any other is a trigger or function in `core/sql/`.
//!
//! | From | To | When | Made by |
//! |---|---|---|---|
//! | | `ready`, `waiting` | it is enqueued | `enqueue::INSERT_ONE`, `enqueue::INSERT_ALIKE`, `enqueue::INSERT_UNALIKE`, `enqueue::INSERT_WITH_META`, `reserved_ids::INSERT_WITH_ID`, `dedupe::UPSERT`, `enqueue_insert`, `enqueue_one` |
//! | any pending | `ready`, `waiting` | a duplicate replaces it | `dedupe::UPSERT`, `enqueue_one` |
//! | | `ready` | a schedule fires | `fire::ENQUEUE`, `tick::ADVANCE_AND_ENQUEUE` |
//! | | `ready`, `waiting` | a run starts | `start::INSERT_JOB`, `start::START_ALL`, `start_workflow_insert`, `start_workflow` |
//! | `waiting` | `ready` | its run gets a signal, or its run's children have ended | `inbox::WAKE_FOR_SIGNAL`, `signal_workflow_insert`, `signal_workflow`, `end::WAKE_PARENT` |
//! | `running` | `running` | its run makes progress, so that its attempts count from 1 again | `look::FORGET_CRASHES` |
//! | any pending | `ready`, `waiting` | it is rescheduled, or run now | `reschedule::MOVE` |
//! | `waiting` | `ready` | its delay is over | `timers::END_DELAYS` |
//! | `ready` | `waiting` | it has expired, and awaits a sweep | `timers::SET_ASIDE_EXPIRED` |
//! | `ready` | `held` | its key is at a limit | `held::HOLD` |
//! | `held` | `ready` | its key has room, or the settings changed | `held::FREE`, `held::FREE_ALL` |
//! | `ready` | `running` | it is claimed | `start::START`, `start::START_RANGE`, `plain::CLAIM_AT_ONCE` |
//! | `running` | `running` | its claim is extended | `heartbeat::HEARTBEAT`, `heartbeat::RENEW` |
//! | `running` | `running` | its holder is gone, so that its claim lapses now | `marks::LAPSE_NOW` |
//! | `running` | `ready`, `waiting` | it is retried or released | `retry::RETRY`, `retry::RELEASE` |
//! | `running` | `ready` | its claim lapses | `timers::TAKE_BACK_LAPSED` |
//! | `dead` | `dead` | its retention is over, but it blocks its line | `remove::KEEP_OLD_DEAD` |
//! | `dead` | `ready` | it is redriven | `redrive::REDRIVE_ALL`, `redrive::REDRIVE_SOME` |
//!
//! A job *ends* when it is deleted or goes dead:
//!
//! | From | To | When | Made by |
//! |---|---|---|---|
//! | `running` | deleted | it is acked | `ack::ACK`, `ack::ACK_RANGE`, `ack::ACK_AND_KEEP_RESULT`, `ack`, `finish_runs` |
//! | `running` | `dead` | it is failed, or retried with no attempt left | `retry::FAIL`, `retry::GIVE_UP` |
//! | `running` | `dead` | its last claim lapses | `timers::BURY_LAPSED` |
//! | any live | `dead` | it has expired | `timers::BURY_EXPIRED`, `follow_ups::BURY_EXPIRED`, `dedupe::BURY_EXPIRED`, `fire::BURY_EXPIRED`, `enqueue_insert`, `enqueue_one` |
//! | any live | deleted | it is cancelled or purged | `remove::CANCEL`, `remove::PURGE_PENDING`, `remove::PURGE_READY`, `remove::PURGE_WAITING`, `remove::PURGE_HELD`, `remove::PURGE_PROCESSING`, `remove::PURGE_SOME`, `remove::DELETE_LOCKED` |
//! | `running` | deleted | it would be pending again, and its follow-up supersedes it | `follow_up_on_update`, `follow_up_on_delete`, `let_follow_up_go` |
//! | any | deleted | its run is cancelled, or its run's retention is over | `cancel::DELETE_JOBS`, `expire::DELETE_DEAD_JOBS` |
//! | `dead` | deleted | it is purged, or its retention is over | `remove::PURGE_DEAD`, `remove::PURGE_SOME`, `remove::DELETE_LOCKED`, `remove::DELETE_OLD_DEAD` |
//!
//! When a job ends, triggers release its follow-up and leave a key check, an ack keeps its result, the
//! [record](super::record) is kept or cleaned up, a workflow's [run](runs) ends too, and [`transition`] reports the end and wakes whoever waits for it.
//!
//! Whatever must hold for every writer, plain SQL included, is a trigger: releasing a follow-up, and asking for a key
//! check. On SQLite the triggers watch `run_at` and `died_at`, since one on `state` would make every claim pay for
//! them. So a statement by which a job stops running, dies, is redriven or goes back to waiting must assign one of
//! those two, if only as `run_at = run_at`.

mod ack;
pub(crate) mod backoff;
mod claim_guard;
pub(crate) mod finish;
mod follow_ups;
mod heartbeat;
mod marks;
mod outcome;
mod progress;
mod redrive;
pub(super) mod remove;
mod reschedule;
pub(super) mod results;
mod retry;
pub(crate) mod runs;
mod settle;
mod state;
#[cfg(test)]
mod tests;
pub(super) mod timers;
mod transition;

pub use claim_guard::Claim;
pub(crate) use claim_guard::{ClaimId, refused, still_valid};
pub(crate) use heartbeat::renew;
pub use heartbeat::{Heartbeat, KeepAlive};
pub use marks::LapseAbandoned;
pub(crate) use marks::{mark, unmark};
pub use outcome::{Outcome, Settlement};
pub use progress::{JobProgress, PROGRESS_EVERY_MS, SetProgress};
pub use redrive::Redrive;
pub use remove::{Cancel, Purge};
pub use reschedule::{Move, Reschedule};
pub use results::{FindEnded, ReadResult};
pub(crate) use settle::settle;
pub use settle::{AckOrRollBack, Settle};
pub use state::JobState;
pub(super) use state::StoredState;
pub(super) use transition::{Transition, announce};
