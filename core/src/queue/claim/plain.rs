//! Picking jobs where no control goes by key: simply the next ready ones.

use super::start::{ClaimRequest, candidates, start};
use crate::{
    Context, Executor, Result,
    queue::job::Job,
    sql::{params, statement},
};

statement! {
    /// The whole of a plain claim in one round trip. If the queue has controls or a timer is due, it claims
    /// nothing and says why. It always gives at least one row.
    CLAIM_AT_ONCE(queue, limit, slots, worker, timers_ran)
    postgres: "
        WITH gate AS MATERIALIZED (
            SELECT
                EXISTS (
                    SELECT 1 FROM quaystore_queues
                    WHERE name = :queue AND (paused_until > :now OR ordered = 1
                        OR coalesce(max_running, max_running_per_key, rate_limit, key_rate_limit) IS NOT NULL)
                ) AS controlled,
                :timers_ran = 0 AND (
                    EXISTS (SELECT FROM quaystore_jobs WHERE queue = :queue AND state = 'running' AND due_at <= :now)
                    OR EXISTS (SELECT FROM quaystore_jobs WHERE queue = :queue AND state = 'waiting' AND due_at <= :now)
                    -- Hiding the state keeps the planner from searching the large index of ready jobs.
                    OR EXISTS (
                        SELECT FROM quaystore_jobs
                        WHERE queue = :queue AND state = (SELECT 'ready') AND expires_at <= :now)
                ) AS timers_due),
        -- The triggers leave key checks even on a queue with no controls, where nothing else would take them.
        stale_checks AS (
            DELETE FROM quaystore_key_checks WHERE id = ANY(ARRAY(
                SELECT id FROM quaystore_key_checks WHERE queue = :queue AND NOT (SELECT controlled FROM gate)
                FOR UPDATE SKIP LOCKED))),
        started AS (
            UPDATE quaystore_jobs SET {make_running}
            WHERE id = ANY(ARRAY(
                SELECT id FROM (
                    SELECT id, row_number() OVER () AS n, may_prefetch,
                        bool_and(may_prefetch) OVER (ROWS UNBOUNDED PRECEDING) AS all_may_prefetch
                    FROM (SELECT j.id, {may_prefetch} AS may_prefetch {next_ready}) locked
                    WHERE NOT (SELECT controlled OR timers_due FROM gate)) ranked
                WHERE n <= :slots OR all_may_prefetch))
            RETURNING {job_columns})
        SELECT controlled, timers_due, started.id IS NOT NULL, started.* FROM gate LEFT JOIN started ON true"
}

/// Claims a job for each slot. It prefetches more only as far as every job up to there may be prefetched.
pub(super) async fn claim<E: Executor>(cx: &mut Context<E>, request: ClaimRequest<'_>) -> Result<Vec<Job>> {
    let mut ready = candidates(cx, request.queue, request.slots + request.prefetch).await?;
    let prefetchable = ready.iter().take_while(|candidate| candidate.may_prefetch).count();
    ready.truncate(prefetchable.max(request.slots as usize));
    start(cx, ready.into_iter().map(|candidate| candidate.job).collect(), request).await
}

/// What came of [`claim_at_once`].
pub(super) enum AtOnce {
    Started(Vec<Job>),
    HasControls,
    TimersDue,
}

/// Does on Postgres, in one statement, what [`claim`] does.
pub(super) async fn claim_at_once<E: Executor>(
    cx: &mut Context<E>,
    request: ClaimRequest<'_>,
    timers_ran: bool,
) -> Result<AtOnce> {
    let params = params![request.queue, request.slots + request.prefetch, request.slots, request.worker, timers_ran];
    let mut jobs = Vec::new();
    for mut row in cx.query(&CLAIM_AT_ONCE, params).await?.iter() {
        let controlled = row.flag()?;
        let timers_due = row.flag()?;
        let has_job = row.flag()?;
        if controlled {
            return Ok(AtOnce::HasControls);
        }
        if timers_due {
            return Ok(AtOnce::TimersDue);
        }
        if has_job {
            jobs.push(Job::read(&mut row)?);
        }
    }
    Ok(AtOnce::Started(jobs))
}
