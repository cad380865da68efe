//! Finishing a job: it is deleted, and its result is kept if it has a result TTL.

use super::{
    held_claims::{Change, Locked, guarded, with_held},
    is_valid, jobs_by, results, runs,
};
use crate::{
    Context, Event, EventKind, Executor, Name, Result,
    number::after,
    sql::{params, statement},
};

guarded! { ACK = with_held!("UPDATE"), "DELETE FROM quaystore_jobs
    {sqlite WHERE", is_valid!(":id", ":token"), "}
    {postgres USING held WHERE id = held.job_id RETURNING id}"
}

/// SQL that follows `FROM` and picks those of a run's claims that are valid and have had no heartbeat.
macro_rules! valid_in_run {
    () => {
        concat! { jobs_by!("due"), "WHERE queue = :queue AND due_at = :deadline AND id >= :first AND id < :first + :count
AND", is_valid!("id", ":token")
        }
    };
}

// It acks the whole run or none of it, so that we know which claims landed.
statement! { ACK_RUN(queue, first, count, token, deadline) = "
    DELETE FROM ", valid_in_run!(), "AND :count = (SELECT count(*) FROM ", valid_in_run!(), ")"
}

guarded! { KEEP_RESULT = "
    INSERT INTO quaystore_results (id, queue, expires_at, result)
    SELECT id, queue, ", after!(":now", "result_ttl_ms"), ", coalesce(:words, 'null')
    FROM quaystore_jobs WHERE result_ttl_ms IS NOT NULL AND", is_valid!(":id", ":token")
}

// Postgres only: both of the above in one statement.
guarded! { ACK_AND_KEEP_RESULT = with_held!("UPDATE"), ",
    acked AS (DELETE FROM quaystore_jobs USING held WHERE id = held.job_id RETURNING id, queue, result_ttl_ms, words),
    kept AS (
        INSERT INTO quaystore_results (id, queue, expires_at, result)
        SELECT id, queue, ", after!(":now", "result_ttl_ms"), ", coalesce(words, 'null')
        FROM acked WHERE result_ttl_ms IS NOT NULL)
    SELECT id FROM acked"
}

/// Acks claims, whose `words` are their results. Returns the ids that landed.
pub(super) async fn ack<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    acks: &[Change<'_>],
    locked: Locked,
) -> Result<Vec<i64>> {
    let mut acks = acks.to_vec();
    acks.sort_by_key(|ack| (ack.claim.id, ack.claim.token));
    acks.dedup_by_key(|ack| ack.claim);
    let with_results: Vec<_> = acks.iter().filter(|ack| ack.claim.keeps_result).copied().collect();
    let mut statement = &ACK;
    if !with_results.is_empty() {
        // Workers also do this when they sweep, but a program may only ever claim and ack.
        results::delete_lapsed(cx, queue).await?;
        if cx.on_postgres() {
            statement = &ACK_AND_KEEP_RESULT;
        } else {
            KEEP_RESULT.apply(cx, &with_results, locked).await?;
        }
    }
    let (mut landed, rest) = ack_runs(cx, queue, &acks).await?;
    landed.extend(statement.apply(cx, &rest, locked).await?);
    if !landed.is_empty() {
        cx.report(Event::new(EventKind::Acked, queue).count(landed.len() as u64));
    }
    Ok(landed)
}

/// Takes acks in order of id. Returns the ids that landed, and the acks that are still to be made.
async fn ack_runs<'a, E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    acks: &[Change<'a>],
) -> Result<(Vec<i64>, Vec<Change<'a>>)> {
    let mut landed = Vec::new();
    let (runs, mut rest) = runs::split(cx, acks, |ack| (ack.claim.id, (ack.claim.token, ack.claim.first_deadline)));
    for (Change { claim, .. }, run) in runs {
        let params = params![queue, claim.id, run.len() as i64, claim.token, claim.first_deadline];
        if cx.execute(&ACK_RUN, params).await? > 0 {
            landed.extend(run.iter().map(|ack| ack.claim.id));
        } else {
            rest.extend(run);
        }
    }
    Ok((landed, rest.into_iter().copied().collect()))
}
