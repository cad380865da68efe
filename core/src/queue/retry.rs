//! Jobs that did not finish: retry with backoff, fail, and release.

use super::{
    Claim, Job, die,
    held_claims::{given, guarded, update_held},
};
use crate::number::after;

/// SQL assignments that make a job pending after the given delay.
macro_rules! pending_after_delay {
    () => {
        concat! { "state = CASE WHEN ", given!("number"), " > 0 THEN 'waiting' ELSE 'ready' END,
            due_at = CASE WHEN ", given!("number"), " > 0 THEN ", after!(":now", given!("number")), " END,
            run_at = coalesce(", after!(":now", given!("number")), ", run_at)"
        }
    };
}

guarded!(pub(super) RETRY = update_held!("UPDATE",
    pending_after_delay!(), ", last_error = coalesce(", given!("words"), ", last_error)"));

// With no delay it keeps its ready time, and so its turn.
guarded!(pub(super) RELEASE = update_held!("UPDATE", pending_after_delay!(), ", attempts = attempts - 1"));

guarded!(pub(super) FAIL = update_held!("UPDATE", die!(":now", concat!("coalesce(", given!("words"), ", 'failed')"))));

// A retry that has no attempt left to use.
guarded!(pub(super) GIVE_UP = update_held!("UPDATE",
    die!(":now", concat!("coalesce(", given!("words"), ", last_error, 'max attempts exceeded')"))));

/// `min(base * 2^(attempts - 1), max)`.
pub(super) fn longest_delay_ms(job: &Job) -> i64 {
    let doublings = (job.attempts - 1).clamp(0, 62);
    job.backoff_base_ms.saturating_mul(1 << doublings).min(job.backoff_max_ms)
}

/// The delay before the next attempt, or `None` if there is none. Unless one is asked for, it is a
/// uniform draw from the upper half of the longest, so that jobs which failed together part.
pub(super) fn delay_ms(claim: Claim, asked_ms: Option<i64>, random: &mut fastrand::Rng) -> Option<i64> {
    let longest = claim.retry_within_ms?.max(0);
    Some(asked_ms.unwrap_or_else(|| random.i64(longest - longest / 2..=longest)))
}
