//! Moving the jobs of a full key out of the claims' way, and back.
//!
//! Every job is enqueued as `ready`, so enqueuers take no lock and need not know the settings. A claim that meets a
//! job whose key is at its limit moves that job to `held`, where no later claim reads it. Whatever might give the
//! key room again leaves a *key check*, through the triggers in `core/sql/*/key_checks.sql`. The next claim takes
//! the check, and frees as many of the key's jobs as then fit.
//!
//! A trigger inserts a check and never updates one, so a settling transaction never waits for a claim, nor a claim
//! for it. A check commits with the change that it announces, and a claim takes checks before it reads a key. So a
//! claim cannot take a check and miss the change.

use super::key_room::{read_keys, record_rates};
use crate::{
    Context, Executor, Name, Result,
    limits::{Budget, STEP_ROWS},
    number::MAX,
    queue::controls::Controls,
    rate,
    sql::{params, statement},
};

statement! {
    /// The claim has locked these rows, and judged them by what it read of their keys afterwards.
    HOLD(ids)
    both: "UPDATE quaystore_jobs SET state = 'held' WHERE id = {sqlite :ids}{postgres ANY(:ids)}"
}

statement! {
    DUE_CHECKS(queue, until, limit)
    sqlite: "
        SELECT id, key FROM quaystore_key_checks INDEXED BY quaystore_key_checks_due
        WHERE queue = :queue AND due_at <= :until LIMIT :limit"
}

statement! {
    DELETE_CHECKS(ids)
    sqlite: "DELETE FROM quaystore_key_checks WHERE id = :ids"
}

statement! {
    /// Both of the above in one round trip.
    TAKE_CHECKS(queue, until, limit)
    postgres: "
        DELETE FROM quaystore_key_checks WHERE id = ANY(ARRAY(
            SELECT id FROM quaystore_key_checks WHERE queue = :queue AND due_at <= :until
            LIMIT :limit FOR UPDATE SKIP LOCKED))
        RETURNING id, key"
}

statement! {
    ADD_CHECKS(queue, keys)
    both: "
        INSERT INTO quaystore_key_checks (queue, key, due_at)
        SELECT :queue, {sqlite :keys}{postgres unnest(:keys)}, 0"
}

statement! {
    DROP_ALL_CHECKS(queue)
    sqlite: "DELETE FROM quaystore_key_checks INDEXED BY quaystore_key_checks_due WHERE queue = :queue"
    postgres: "
        DELETE FROM quaystore_key_checks WHERE id = ANY(ARRAY(
            SELECT id FROM quaystore_key_checks WHERE queue = :queue FOR UPDATE SKIP LOCKED))"
}

statement! {
    /// The held jobs among a key's best `free`. Its ready jobs compete for those places too.
    BEST_HELD(queue, key, free, limit)
    both: "
        SELECT id FROM (
            SELECT * FROM (
                SELECT k.id, k.state, k.priority, k.run_at FROM quaystore_jobs k {sqlite INDEXED BY quaystore_jobs_key}
                WHERE k.queue = :queue AND k.state = 'held' AND k.key = :key
                ORDER BY k.priority DESC, k.run_at, k.id LIMIT :limit) one_state
            UNION ALL
            SELECT * FROM (
                SELECT k.id, k.state, k.priority, k.run_at FROM quaystore_jobs k {sqlite INDEXED BY quaystore_jobs_key}
                -- Hiding the state keeps Postgres from searching the large index of ready jobs for the key.
                WHERE k.queue = :queue AND k.state = {sqlite 'ready'}{postgres (SELECT 'ready')} AND k.key = :key
                ORDER BY k.priority DESC, k.run_at, k.id LIMIT :free) one_state
            ORDER BY priority DESC, run_at, id LIMIT :free) best
        WHERE state = 'held'"
}

statement! {
    SIZE_IF_HELD(id)
    sqlite: "SELECT octet_length(payload) FROM quaystore_jobs WHERE state = 'held' AND id = :id"
}

statement! {
    FREE(ids)
    sqlite: "UPDATE quaystore_jobs SET state = 'ready' WHERE state = 'held' AND id = :ids"
    postgres: "
        UPDATE quaystore_jobs SET state = 'ready'
        WHERE id = ANY(ARRAY(
            SELECT id FROM quaystore_jobs WHERE state = 'held' AND id = ANY(:ids) FOR NO KEY UPDATE SKIP LOCKED))"
}

statement! {
    /// `FREE` skips a row that another transaction has locked. That one may roll back, and so leave no check.
    CHECK_SKIPPED_SOON(ids)
    postgres: "
        INSERT INTO quaystore_key_checks (queue, key, due_at)
        SELECT queue, key, :now + 250 FROM quaystore_jobs WHERE state = 'held' AND id = ANY(:ids)"
}

statement! {
    FREE_ALL(queue)
    both: "
        UPDATE quaystore_jobs {sqlite INDEXED BY quaystore_jobs_key} SET state = 'ready'
        WHERE queue = :queue AND state = 'held' AND key IS NOT NULL"
}

pub(super) async fn hold<E: Executor>(cx: &mut Context<E>, ids: &[Option<i64>]) -> Result<()> {
    cx.execute_each(&HOLD, params![ids]).await.map(drop)
}

/// Deletes up to `limit` of the checks that are due by `until`, and gives their keys.
async fn take_checks<E: Executor>(cx: &mut Context<E>, queue: &Name, until: i64, limit: i64) -> Result<Vec<String>> {
    let statement = if cx.on_postgres() { &TAKE_CHECKS } else { &DUE_CHECKS };
    let checks =
        cx.query(statement, params![queue, until, limit]).await?.map(|row| Ok((row.maybe_int()?, row.text()?)))?;
    let (ids, names): (Vec<_>, Vec<_>) = checks.into_iter().unzip();
    if !cx.on_postgres() {
        cx.execute_each(&DELETE_CHECKS, params![&ids]).await?;
    }
    Ok(names)
}

/// How many payload bytes are written to free a job. `None` says that it is not held, as a key's head may not be.
async fn bytes_to_free<E: Executor>(cx: &mut Context<E>, id: i64) -> Result<Option<i64>> {
    // Postgres does not write a payload again when its row changes. One head for each check fits a step's rows.
    if cx.on_postgres() {
        return Ok(Some(0));
    }
    Ok(cx.query(&SIZE_IF_HELD, params![id]).await?.ints()?.pop())
}

/// Makes ready the held jobs that now fit, for a step of the keys that have checks due.
pub(super) async fn free_checked<E: Executor>(cx: &mut Context<E>, queue: &Name, controls: &Controls) -> Result<()> {
    let now = cx.now().await?;
    let names = take_checks(cx, queue, now, STEP_ROWS).await?;
    let keys = read_keys(cx, queue, controls, names.iter().map(String::as_str).collect()).await?;
    let mut budget = Budget::STEP;
    let mut ids = Vec::new();
    let mut unfinished = Vec::new();
    for (name, key) in keys.iter().filter(|(_, key)| key.has_held && key.free > 0) {
        if budget.is_spent() {
            unfinished.push(Some(name.as_str()));
            continue;
        }
        let best = if controls.ordered {
            Vec::from_iter(key.head)
        } else {
            cx.query(&BEST_HELD, params![queue, name.as_str(), key.free, key.free.min(budget.rows)]).await?.ints()?
        };
        for id in best {
            let Some(bytes) = bytes_to_free(cx, id).await? else { continue };
            if !budget.take(bytes) {
                break;
            }
            ids.push(Some(id));
        }
        // An ordered key has only its head to free.
        if budget.is_spent() && !controls.ordered {
            unfinished.push(Some(name.as_str()));
        }
    }
    let freed = cx.execute_each(&FREE, params![&ids]).await?;
    if freed < ids.len() as u64 && cx.on_postgres() {
        cx.execute(&CHECK_SKIPPED_SOON, params![&ids]).await?;
    }
    // With nothing freed, the next step would meet the same locked rows. The claim goes on without them.
    let has_more_to_free = !unfinished.is_empty() && freed > 0;
    cx.effects.cut_short |= has_more_to_free || (names.len() as i64 == STEP_ROWS && unfinished.is_empty());
    cx.execute_each(&ADD_CHECKS, params![queue, &unfinished]).await?;
    record_rates(cx, queue, controls, &keys, &[]).await
}

/// Forgets starts that were logged on a clock that was far ahead, and has their keys checked.
pub(super) async fn forget_future_starts<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    controls: &Controls,
) -> Result<()> {
    let names = rate::delete_future(cx, queue, controls.longest_window_ms()).await?;
    let names: Vec<_> = names.iter().map(|name| Some(name.as_str())).filter(|name| *name != rate::QUEUE_WIDE).collect();
    cx.execute_each(&ADD_CHECKS, params![queue, &names]).await.map(drop)
}

/// Makes every held job ready, to be judged by new settings. Its cost grows with their number.
pub(crate) async fn free_all_held<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
    cx.execute(&FREE_ALL, params![queue]).await?;
    cx.execute(&DROP_ALL_CHECKS, params![queue]).await.map(drop)
}

/// Deletes checks of a queue that has no use for them: a step more than the `started` jobs will leave when they end.
pub(super) async fn drop_checks<E: Executor>(cx: &mut Context<E>, queue: &Name, started: i64) -> Result<()> {
    take_checks(cx, queue, MAX, STEP_ROWS + started).await.map(drop)
}
