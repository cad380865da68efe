//! Picking jobs where no control goes by key: simply the next ready ones.

use std::cmp::Reverse;

use super::start::{ClaimRequest, Picking, Started, Suspects, candidates, start};
use crate::{
    Context, Executor, Result,
    queue::job::Job,
    sort,
    sql::{params, statement},
};

statement! {
    /// The whole of a plain claim in one round trip. If the queue has controls or a timer is due, it claims
    /// nothing and says why. It always gives at least one row.
    CLAIM_AT_ONCE(queue, limit, slots, worker, timers_ran, max_bytes, minds_suspects, takes_suspect)
    postgres: "
        WITH gate AS MATERIALIZED (
            SELECT
                EXISTS (
                    SELECT 1 FROM quaystore_queues
                    WHERE name = :queue AND (paused_until > :now OR ordered = 1
                        OR coalesce(max_running, max_running_per_key, rate_limit, key_rate_limit) IS NOT NULL)
                ) {added OR EXISTS (SELECT FROM quaystore_queue_extras WHERE queue = :queue AND fair = 1)}
                AS controlled,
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
                LIMIT :step_rows + :limit FOR UPDATE SKIP LOCKED))),
        ranked AS MATERIALIZED (
            SELECT id, row_number() OVER so_far AS n,
                bool_and(may_prefetch) OVER so_far AS all_may_prefetch,
                bool_or(is_suspect) OVER so_far AS any_is_suspect,
                sum(bytes) OVER so_far - bytes AS bytes_before
            FROM (
                SELECT j.id, {may_prefetch} AS may_prefetch, :minds_suspects = 1 AND {is_suspect} AS is_suspect,
                    octet_length(j.payload) AS bytes
                {next_ready}) locked
            WHERE NOT (SELECT controlled OR timers_due FROM gate)
            WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)),
        started AS (
            UPDATE quaystore_jobs SET {make_running}
            WHERE id = ANY(ARRAY(
                SELECT id FROM ranked
                WHERE (n <= :slots OR all_may_prefetch) AND bytes_before < :max_bytes
                    AND (NOT any_is_suspect OR n = 1 AND :takes_suspect = 1)))
            RETURNING {job_columns}, payload)
        SELECT controlled, timers_due, (SELECT any_is_suspect FROM ranked LIMIT 1), started.id IS NOT NULL, started.*
        FROM gate LEFT JOIN started ON true"
}

/// Claims the next ready jobs.
pub(super) async fn claim<E: Executor>(
    cx: &mut Context<E>,
    request: ClaimRequest<'_>,
    picking: Picking,
) -> Result<Started> {
    let ready = candidates(cx, request.queue, picking, request.slots + request.prefetch, request.max_bytes()).await?;
    start(cx, ready, request).await
}

/// What came of [`claim_at_once`].
pub(super) enum AtOnce {
    Started(Started),
    HasControls,
    TimersDue,
}

/// Does on Postgres, in one statement, what [`claim`] does.
pub(super) async fn claim_at_once<E: Executor>(
    cx: &mut Context<E>,
    request: ClaimRequest<'_>,
    timers_ran: bool,
) -> Result<AtOnce> {
    let params = params![
        request.queue,
        request.slots + request.prefetch,
        request.slots,
        request.worker,
        timers_ran,
        request.max_bytes(),
        request.suspects != Suspects::Ignore,
        request.suspects == Suspects::Take
    ];
    let mut started = Started::default();
    for mut row in cx.query(&CLAIM_AT_ONCE, params).await?.iter() {
        let controlled = row.flag()?;
        let timers_due = row.flag()?;
        started.met_suspect = row.flag()?;
        let has_job = row.flag()?;
        if controlled {
            return Ok(AtOnce::HasControls);
        }
        if timers_due {
            return Ok(AtOnce::TimersDue);
        }
        if has_job {
            started.jobs.push(Job::read(&mut row)?);
        }
    }
    sort::by_key(&mut started.jobs, |job| (Reverse(job.priority), job.run_at, job.id));
    Ok(AtOnce::Started(started))
}
