//! Finishing a job: it is deleted, and its result is kept if it has a result TTL.

use super::{
    claim_guard::{self, ClaimId, Guarded},
    results,
    transition::{End, Transition, announce},
};
use crate::{
    Context, Error, Executor, Name, Result,
    limits::{Budget, STEP_BYTES, STEP_ROWS},
    queue::id_ranges::{self, IdRange},
    sort,
    sql::{Locked, params, statement},
};

statement! {
    ACK(id, token, no_ms, result)
    sqlite: "DELETE FROM quaystore_jobs WHERE {claim_is_valid(:id, :token)}"
    postgres: "
        WITH valid AS MATERIALIZED ({lock_valid_claims(UPDATE, no_ms, result)})
        DELETE FROM quaystore_jobs USING valid WHERE id = valid.job_id RETURNING id, token"
}

statement! {
    /// Acks claims that were made together and have had no heartbeat. It acks the whole range or none of it,
    /// so that we know which claims landed.
    ACK_RANGE(queue, first, count, token, deadline)
    sqlite: "
        DELETE FROM quaystore_jobs INDEXED BY quaystore_jobs_due
        WHERE queue = :queue AND due_at = :deadline AND id >= :first AND id < :first + :count
            AND {claim_is_valid(id, :token)}
            AND :count = (
                SELECT count(*) FROM quaystore_jobs INDEXED BY quaystore_jobs_due
                WHERE queue = :queue AND due_at = :deadline AND id >= :first AND id < :first + :count
                    AND {claim_is_valid(id, :token)})"
}

statement! {
    KEEP_RESULT(id, token, no_ms, result)
    sqlite: "
        INSERT INTO quaystore_results (id, queue, expires_at, result)
        SELECT id, queue, {add_ms(:now, result_ttl_ms)}, coalesce(:result, 'null')
        FROM quaystore_jobs WHERE result_ttl_ms IS NOT NULL AND {claim_is_valid(:id, :token)}"
}

statement! {
    /// `KEEP_RESULT` and `ACK` in one statement, so that they need no transaction.
    ACK_AND_KEEP_RESULT(id, token, no_ms, result)
    postgres: "
        WITH valid AS MATERIALIZED ({lock_valid_claims(UPDATE, no_ms, result)}),
        acked AS (
            DELETE FROM quaystore_jobs USING valid WHERE id = valid.job_id
            RETURNING id, token, queue, result_ttl_ms, result),
        kept AS (
            INSERT INTO quaystore_results (id, queue, expires_at, result)
            SELECT id, queue, {add_ms(:now, result_ttl_ms)}, coalesce(result, 'null')
            FROM acked WHERE result_ttl_ms IS NOT NULL)
        SELECT id, token FROM acked"
}

/// Acks the valid claims among `acks`, and returns them.
pub(super) async fn ack<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    acks: &[Guarded<'_>],
    locked: Locked,
) -> Result<Vec<ClaimId>> {
    let mut acks = acks.to_vec();
    sort::by_key(&mut acks, |ack| (ack.claim.id, ack.claim.token));
    acks.dedup_by_key(|ack| ack.claim);
    let with_results: Vec<_> = acks.iter().filter(|ack| ack.claim.keeps_result).copied().collect();
    let mut statement = &ACK;
    if !with_results.is_empty() {
        // Workers also do this when they sweep, but a program may only ever claim and ack.
        // Each ack deletes at least as much as it adds, so that lapsed results cannot pile up.
        let bytes: usize = with_results.iter().filter_map(|ack| ack.change.text()).map(str::len).sum();
        let budget = Budget { rows: STEP_ROWS + with_results.len() as i64, bytes: STEP_BYTES + bytes as i64 };
        results::delete_lapsed(cx, queue, budget).await?;
        if cx.on_postgres() {
            statement = &ACK_AND_KEEP_RESULT;
        } else {
            claim_guard::apply(cx, &KEEP_RESULT, &with_results, locked).await?;
        }
    }
    let (mut landed, rest) = ack_ranges(cx, queue, &acks).await?;
    landed.extend(claim_guard::apply(cx, statement, &rest, locked).await.map_err(Error::in_ack)?);
    if !landed.is_empty() {
        let awaited = acks.iter().any(|ack| ack.claim.awaited);
        announce(cx, queue, Transition::Ended(End::Acked { count: landed.len() as u64, awaited }));
    }
    Ok(landed)
}

/// Returns the claims that landed, and the acks that are still to be made.
async fn ack_ranges<'a, E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    acks: &[Guarded<'a>],
) -> Result<(Vec<ClaimId>, Vec<Guarded<'a>>)> {
    debug_assert!(acks.is_sorted_by_key(|ack| ack.claim.id));
    let mut landed = Vec::new();
    let (ranges, mut rest) =
        id_ranges::split(cx, acks, |ack| (ack.claim.id, (ack.claim.token, ack.claim.first_deadline)));
    for IdRange { first, items } in ranges {
        let params = params![queue, first.claim.id, items.len() as i64, first.claim.token, first.claim.first_deadline];
        if cx.execute(&ACK_RANGE, params).await? > 0 {
            landed.extend(items.iter().map(|ack| ack.claim.claim_id()));
        } else {
            rest.extend(items);
        }
    }
    Ok((landed, rest.into_iter().copied().collect()))
}
