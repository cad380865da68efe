//! Finishing a job: it is deleted, and its result is kept if it has a result TTL.
//!
//! Most acks leave the record nothing to do. Postgres finds that out in the statement that acks, which does nothing
//! otherwise, unless it is told that the ack `is_recorded`. SQLite has no round trips to save, and asks first.

use super::{
    claim_guard::{self, Claim, ClaimId, Guarded, job_ids},
    results,
    transition::{End, Transition, announce},
};
use crate::{
    Context, Error, Executor, Name, Result,
    limits::{Budget, STEP_BYTES, STEP_ROWS},
    queue::{
        id_ranges::{self, IdRange},
        record::history::{Ended, Keeping},
    },
    sort,
    sql::{Locked, Statement, params, statement},
};

statement! {
    ACK(id, token, no_ms, result, queue, is_recorded)
    sqlite: "DELETE FROM quaystore_jobs WHERE {claim_is_valid(:id, :token)}"
    postgres: "
        WITH valid AS MATERIALIZED ({lock_valid_claims(UPDATE, no_ms, result)} WHERE {record_needs_nothing})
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
    /// Copies those of such a range that are valid. Each of them is then acked, with the range or by itself.
    COPY_RANGE(queue, first, count, token, deadline, history_ms)
    sqlite: "
        {copy_to_history('done', :now, :history_ms, last_error)} INDEXED BY quaystore_jobs_due
        WHERE queue = :queue AND due_at = :deadline AND id >= :first AND id < :first + :count
            AND {claim_is_valid(id, :token)}
        ON CONFLICT DO NOTHING"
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
    ACK_AND_KEEP_RESULT(id, token, no_ms, result, queue, is_recorded)
    postgres: "
        WITH valid AS MATERIALIZED ({lock_valid_claims(UPDATE, no_ms, result)} WHERE {record_needs_nothing}),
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
    let mut landed = Vec::new();
    if cx.on_postgres() {
        let unless_recorded = params![queue, false];
        landed = claim_guard::apply_with(cx, statement, &acks, unless_recorded, locked).await.map_err(Error::in_ack)?;
    }
    if !cx.on_postgres() || (landed.is_empty() && cx.inputs.has_additions) {
        landed = ack_and_record(cx, queue, statement, &acks, locked).await?;
    }
    if !landed.is_empty() {
        let awaited = acks.iter().any(|ack| ack.claim.awaited);
        announce(cx, queue, Transition::Ended(End::Acked { count: landed.len() as u64, awaited }));
    }
    Ok(landed)
}

async fn ack_and_record<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    statement: &'static Statement,
    acks: &[Guarded<'_>],
    locked: Locked,
) -> Result<Vec<ClaimId>> {
    let keeping = Keeping::read(cx, queue, &job_ids(acks)).await?;
    let (mut landed, mut rest) = ack_ranges(cx, queue, acks, keeping).await?;
    if keeping.history_ms.is_some() {
        claim_guard::keep_valid(cx, &mut rest, locked).await.map_err(Error::in_ack)?;
        keeping.copy(cx, &job_ids(&rest), Ended::Done).await?;
    }
    let recorded = params![queue, true];
    landed.extend(claim_guard::apply_with(cx, statement, &rest, recorded, locked).await.map_err(Error::in_ack)?);
    let ids: Vec<_> = landed.iter().map(|(id, _)| Some(*id)).collect();
    keeping.clean_up(cx, queue, &ids).await?;
    Ok(landed)
}

/// Returns the claims that landed, and the acks that are still to be made.
async fn ack_ranges<'a, E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    acks: &[Guarded<'a>],
    keeping: Keeping,
) -> Result<(Vec<ClaimId>, Vec<Guarded<'a>>)> {
    debug_assert!(acks.is_sorted_by_key(|ack| ack.claim.id));
    let mut landed = Vec::new();
    let (ranges, mut rest) =
        id_ranges::split(cx, acks, |ack| (ack.claim.id, (ack.claim.token, ack.claim.first_deadline)));
    for IdRange { first, items } in ranges {
        let Claim { id, token, first_deadline, .. } = first.claim;
        let params = params![queue, id, items.len() as i64, token, first_deadline, keeping.history_ms];
        if keeping.history_ms.is_some() {
            cx.execute(&COPY_RANGE, params).await?;
        }
        if cx.execute(&ACK_RANGE, params).await? > 0 {
            landed.extend(items.iter().map(|ack| ack.claim.claim_id()));
        } else {
            rest.extend(items);
        }
    }
    Ok((landed, rest.into_iter().copied().collect()))
}
