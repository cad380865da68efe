//! Picking jobs on a queue with per-key order, concurrency or rate.
//!
//! Each round reads the next ready jobs and their keys' room, and holds those that may not start. So the next round,
//! and every later claim, reads past them. Each blocked job is thus moved once, and no round reads a key's backlog.
//!
//! Jobs are started only in the last round. If a step's worth has been held before the claim is full, a worker takes
//! what was found so far. A direct claim takes nothing, commits, and goes on in its next step.

use super::{
    held::hold,
    key_room::{Keys, read_keys, record_rates},
    start::{Candidate, ClaimRequest, Picking, Started, candidates, start},
};
use crate::{
    Context, Executor, Result,
    limits::{BATCH_BYTES, Budget, STEP_BYTES, STEP_ROWS},
    queue::controls::Controls,
};

/// Claims up to `request.slots` jobs that their keys' limits allow.
pub(super) async fn claim<E: Executor>(
    cx: &mut Context<E>,
    request: ClaimRequest<'_>,
    controls: &Controls,
    picking: Picking,
) -> Result<Started> {
    debug_assert_eq!(request.prefetch, 0);
    let queue = request.queue;
    // Each round reads the admitted jobs again, so a large claim may hold more to make up for that.
    let mut budget = Budget { rows: STEP_ROWS.max(request.slots), bytes: STEP_BYTES };
    let mut look_ahead = 0;
    loop {
        let limit = request.slots + look_ahead;
        let ready = candidates(cx, queue, picking, limit, BATCH_BYTES).await?;
        let has_seen_every_job = (ready.len() as i64) < limit;
        let names = ready.iter().filter_map(|candidate| candidate.job.key.as_deref()).collect();
        let mut keys = read_keys(cx, queue, controls, names).await?;
        let (admitted, refused) = judge(ready, &mut keys, request.slots);

        let to_hold = refused.iter().take_while(|candidate| budget.take(candidate.payload_bytes));
        let ids: Vec<_> = to_hold.map(|candidate| Some(candidate.job.id)).collect();
        hold(cx, &ids).await?;

        let is_complete = has_seen_every_job || admitted.len() as i64 == request.slots;
        if is_complete || budget.is_spent() {
            cx.effects.cut_short = !is_complete;
            let may_start = is_complete || request.takes_short_page;
            let started = if may_start { start(cx, admitted, request).await? } else { Started::default() };
            record_rates(cx, queue, controls, &keys, &started.jobs).await?;
            return Ok(started);
        }
        record_rates(cx, queue, controls, &keys, &[]).await?;
        // The more were blocked so far, the more are likely to follow.
        look_ahead = (4 * refused.len() as i64).min(budget.rows);
    }
}

/// Sorts candidates into those that may start and those that may not, and stops once `wanted` may.
fn judge(ready: Vec<Candidate>, keys: &mut Keys, wanted: i64) -> (Vec<Candidate>, Vec<Candidate>) {
    let mut admitted = Vec::new();
    let mut refused = Vec::new();
    for candidate in ready {
        if admitted.len() as i64 == wanted {
            break;
        }
        // No limit binds a job that has no key.
        let key = candidate.job.key.as_ref().and_then(|name| keys.get_mut(name));
        if key.is_none_or(|key| key.admit(candidate.job.id)) {
            admitted.push(candidate);
        } else {
            refused.push(candidate);
        }
    }
    (admitted, refused)
}
