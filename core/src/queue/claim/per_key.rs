//! Picking jobs on a queue with per-key order, concurrency or rate.
//!
//! Each round reads the next ready jobs and their keys' room. It starts the jobs that fit, and holds the rest of
//! each key that had one refused. So the next round, and every later claim, reads past that key.

use super::{
    held::hold_refused,
    key_room::{Keys, read_keys, record_rates},
    start::{ClaimRequest, candidates, start},
};
use crate::{
    Context, Executor, Result,
    queue::{controls::Controls, job::Job},
};

/// Claims up to `request.slots` jobs that their keys' limits allow.
pub(super) async fn claim<E: Executor>(
    cx: &mut Context<E>,
    request: ClaimRequest<'_>,
    controls: &Controls,
) -> Result<Vec<Job>> {
    debug_assert_eq!(request.prefetch, 0);
    let queue = request.queue;
    let mut jobs = Vec::new();
    loop {
        let wanted = request.slots - jobs.len() as i64;
        let mut ready: Vec<_> =
            candidates(cx, queue, wanted).await?.into_iter().map(|candidate| candidate.job).collect();
        let found = ready.len() as i64;

        let names = ready.iter().filter_map(|job| job.key.as_deref()).collect();
        let mut keys = read_keys(cx, queue, controls, names).await?;
        ready.retain(|job| admit(&mut keys, job));
        let admitted = ready.len() as i64;

        jobs.extend(start(cx, ready, request).await?);
        let held = hold_refused(cx, queue, &keys).await?;
        record_rates(cx, queue, controls, &keys).await?;

        let has_seen_every_job = found < wanted;
        let is_full = admitted == wanted;
        // A round starts or holds every candidate, unless plain SQL has stored a key that is not valid text.
        let is_stuck = admitted == 0 && held == 0;
        if has_seen_every_job || is_full || is_stuck {
            return Ok(jobs);
        }
    }
}

/// No limit binds a job that has no key.
fn admit(keys: &mut Keys, job: &Job) -> bool {
    let key = job.key.as_ref().and_then(|name| keys.get_mut(name));
    key.is_none_or(|key| key.admit(job.id))
}
