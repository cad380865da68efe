//! What the end of a job does to the workflow run that it stands for.
//!
//! A run has the number of its job, which is dead while the run is failed, and deleted once it is done or cancelled.
//! These rules are here and not in [`crate::workflow`], because claims and sweeps must apply them.
//!
//! On Postgres runs are locked in the order of their numbers, so a parent before its child, and then their jobs.

mod cancel;
mod end;
mod expire;

pub(crate) use cancel::{cancel, cancel_children};
pub(crate) use end::{RunState, announce_end, end, fail_with_their_jobs, keep_those_free_to_fail, lock};
pub(crate) use expire::delete_expired;
