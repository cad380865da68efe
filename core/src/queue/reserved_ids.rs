//! Ids that one SQLite connection has set aside for its next jobs.
//!
//! SQLite keeps the highest id on a page of its own, which is one of the three that an enqueue writes. So a connection
//! that enqueues job after job, with nobody in between, moves that counter ahead once and uses the ids that it passed.
//!
//! Ids must still rise in the order of enqueues. Whoever else takes an id moves the counter again, and that ends the
//! reservation. So does a rollback of the reservation, which takes its random mark away.

use crate::{
    Context, Executor, ReservedIds, Result,
    number::MAX,
    sql::{Param, params, statement},
};

/// How many jobs in a row a connection must have enqueued before it reserves. Programs that enqueue less leave no gaps.
const SHORTEST_STREAK: i64 = 32;
const MOST_RESERVED: i64 = 1_000;

statement! {
    MOVE_COUNTER(count)
    sqlite: "UPDATE sqlite_sequence SET seq = seq + :count WHERE name = 'quaystore_jobs'"
}

statement! {
    MARK(mark)
    sqlite: "INSERT OR REPLACE INTO quaystore_upkeep (task, place) VALUES ('reserved ids', :mark)"
}

statement! {
    /// `enqueue::INSERT_ONE` with a reserved id. It inserts nothing if the reservation has ended.
    INSERT_WITH_ID(
        queue, payload, delay_ms, run_at, priority, expires_in_ms, key, dedupe_key, replace, job_attempts,
        max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms, id, last, mark,
    )
    sqlite: "
        INSERT INTO quaystore_jobs (id, {new_job_columns})
        SELECT :id, {new_job_values({request_for_one(:payload)})}
        WHERE (SELECT seq FROM sqlite_sequence WHERE name = 'quaystore_jobs') = :last
            AND (SELECT place FROM quaystore_upkeep WHERE task = 'reserved ids') = :mark"
}

/// Inserts a job with the next reserved id, if there is one that is still ours. `job` has the values of an enqueue.
pub(super) async fn insert<E: Executor>(cx: &mut Context<E>, job: &[Param<'_>]) -> Result<Option<i64>> {
    let Some(ids) = recall(cx).filter(|ids| ids.used < ids.last) else { return Ok(None) };
    let id = ids.used + 1;
    let params = [job, params![id, ids.last, ids.mark]].concat();
    if cx.execute(&INSERT_WITH_ID, &params).await? == 0 {
        remember(cx, ReservedIds::default());
        return Ok(None);
    }
    remember(cx, ReservedIds { used: id, streak: ids.streak + 1, ..ids });
    Ok(Some(id))
}

/// Follows the insert of a job that got `id` from the counter. If the streak is long enough, it reserves the next ids.
pub(super) async fn after_insert<E: Executor>(cx: &mut Context<E>, id: i64) -> Result<()> {
    let Some(before) = recall(cx) else { return Ok(()) };
    let streak = if id == before.used + 1 { before.streak + 1 } else { 1 };
    let mut ids = ReservedIds { used: id, last: id, mark: 0, streak };
    if streak >= SHORTEST_STREAK {
        let count = streak.min(MOST_RESERVED);
        ids.last += count;
        ids.mark = cx.random.i64(0..=MAX);
        cx.execute(&MOVE_COUNTER, params![count]).await?;
        cx.execute(&MARK, params![ids.mark]).await?;
    }
    remember(cx, ids);
    Ok(())
}

fn recall<E: Executor>(cx: &Context<E>) -> Option<ReservedIds> {
    // The mark is in a table that this version adds.
    cx.executor.reserved_ids().filter(|_| cx.inputs.has_additions).map(|ids| ids.get())
}

fn remember<E: Executor>(cx: &Context<E>, ids: ReservedIds) {
    if let Some(cell) = cx.executor.reserved_ids() {
        cell.set(ids);
    }
}
