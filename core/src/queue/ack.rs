//! Finishing a job: it is deleted, and its result is kept if it has a result TTL.

use super::{
    held_claims::{Change, Locked, guarded, with_held},
    is_valid, results,
};
use crate::{Context, Event, EventKind, Executor, Name, Result, number::after};

guarded! { ACK = with_held!("UPDATE"), "DELETE FROM quaystore_jobs
    {sqlite WHERE", is_valid!(":id", ":token"), "}
    {postgres USING held WHERE id = held.job_id RETURNING id}"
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
    let landed = statement.apply(cx, acks, locked).await?;
    if !landed.is_empty() {
        cx.report(Event::new(EventKind::Acked, queue).count(landed.len() as u64));
    }
    Ok(landed)
}
