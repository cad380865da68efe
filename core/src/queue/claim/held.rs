//! Moving the jobs of a full key out of the claims' way, and back.
//!
//! Every job is enqueued as `ready`, so enqueuers take no lock and need not know the settings. A claim that meets a
//! key at its limit moves that key's ready jobs to `held`, where no later claim reads them. Whatever might give the
//! key room again leaves a *key check*, through the triggers in `core/sql/*/key_checks.sql`. The next claim takes
//! the check, and frees as many of the key's jobs as then fit.
//!
//! A trigger inserts a check and never updates one, so a settling transaction never waits for a claim, nor a claim
//! for it. A check commits with the change that it announces, and a claim takes checks before it reads a key. So a
//! claim cannot take a check and miss the change.

use super::key_room::{Keys, read_keys, record_rates};
use crate::{
    Context, Executor, Name, Result,
    queue::controls::Controls,
    sql::{params, statement},
};

/// Stands for no head in `HOLD`. No job has this id.
const NO_HEAD: i64 = 0;

statement! {
    /// Holds the ready jobs of each key, except for its head.
    ///
    /// Given `key = ANY(…)`, Postgres would test every ready job's key against the whole list, and `(SELECT 'ready')`
    /// keeps it from the large index of ready jobs. There a lower id may also have committed since the head was
    /// read, so only what is behind the head is held.
    HOLD(queue, keys, heads)
    sqlite: "
        UPDATE quaystore_jobs INDEXED BY quaystore_jobs_key SET state = 'held'
        WHERE queue = :queue AND state = 'ready' AND key = :keys AND id <> :heads"
    postgres: "
        UPDATE quaystore_jobs SET state = 'held'
        WHERE id = ANY(ARRAY(
            SELECT id FROM unnest(:keys, :heads) AS list(key, head),
            LATERAL (
                SELECT id FROM quaystore_jobs k
                WHERE k.queue = :queue AND k.state = (SELECT 'ready') AND k.key = list.key
                    AND (head = 0 OR (coalesce(place, id), id) > (
                        SELECT coalesce(place, id), id FROM quaystore_jobs WHERE id = head))
                FOR NO KEY UPDATE SKIP LOCKED) k))"
}

statement! {
    TAKE_CHECKS(queue)
    sqlite: "
        DELETE FROM quaystore_key_checks INDEXED BY quaystore_key_checks_due
        WHERE queue = :queue AND due_at <= :now
        RETURNING key"
    postgres: "
        DELETE FROM quaystore_key_checks WHERE id = ANY(ARRAY(
            SELECT id FROM quaystore_key_checks WHERE queue = :queue AND due_at <= :now FOR UPDATE SKIP LOCKED))
        RETURNING key"
}

statement! {
    DROP_CHECKS(queue)
    sqlite: "DELETE FROM quaystore_key_checks INDEXED BY quaystore_key_checks_due WHERE queue = :queue"
    postgres: "
        DELETE FROM quaystore_key_checks WHERE id = ANY(ARRAY(
            SELECT id FROM quaystore_key_checks WHERE queue = :queue FOR UPDATE SKIP LOCKED))"
}

statement! {
    /// The held jobs among a key's best `free`. Its ready jobs compete for those places too.
    BEST_HELD(queue, key, free)
    both: "
        SELECT id FROM (
            SELECT * FROM (
                SELECT k.id, k.state, k.priority, k.run_at FROM quaystore_jobs k {sqlite INDEXED BY quaystore_jobs_key}
                WHERE k.queue = :queue AND k.state = 'held' AND k.key = :key
                ORDER BY k.priority DESC, k.run_at, k.id LIMIT :free) one_state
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

/// Holds the ready jobs of each key that had one refused, except for a head that may still start. Returns how many.
pub(super) async fn hold_refused<E: Executor>(cx: &mut Context<E>, queue: &Name, keys: &Keys) -> Result<u64> {
    let mut names = Vec::new();
    let mut heads = Vec::new();
    for (name, key) in keys.iter().filter(|(_, key)| key.refused) {
        let may_still_start = key.head.filter(|_| key.free > 0);
        names.push(Some(name.as_str()));
        heads.push(Some(may_still_start.unwrap_or(NO_HEAD)));
    }
    cx.execute_each(&HOLD, params![queue, &names, &heads]).await
}

/// Makes ready the held jobs that now fit, for every key that has a check due.
pub(super) async fn free_checked<E: Executor>(cx: &mut Context<E>, queue: &Name, controls: &Controls) -> Result<()> {
    let names = cx.query(&TAKE_CHECKS, params![queue]).await?.map(|row| row.text())?;
    let keys = read_keys(cx, queue, controls, names.iter().map(String::as_str).collect()).await?;
    let mut ids = Vec::new();
    for (name, key) in keys.iter().filter(|(_, key)| key.has_held && key.free > 0) {
        if controls.ordered {
            ids.push(key.head);
        } else {
            let best = cx.query(&BEST_HELD, params![queue, name.as_str(), key.free]).await?.ints()?;
            ids.extend(best.into_iter().map(Some));
        }
    }
    let freed = cx.execute_each(&FREE, params![&ids]).await?;
    if freed < ids.len() as u64 && cx.on_postgres() {
        cx.execute(&CHECK_SKIPPED_SOON, params![&ids]).await?;
    }
    record_rates(cx, queue, controls, &keys).await
}

/// Makes every held job ready, to be judged by new settings.
pub(crate) async fn free_all_held<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
    cx.execute(&FREE_ALL, params![queue]).await?;
    drop_checks(cx, queue).await
}

pub(super) async fn drop_checks<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
    cx.execute(&DROP_CHECKS, params![queue]).await.map(drop)
}
