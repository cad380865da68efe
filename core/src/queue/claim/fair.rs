//! Picking jobs on a queue whose keys take turns.
//!
//! Keys go round in the order of their names, and the queue remembers whose turn it was last. The index of keys gives
//! each next key's best job in one seek, so neither the number of keys nor a key's backlog adds to the cost. Jobs with
//! no key count as the key [`NO_KEY`], and have an [index of their own](super::keyless).
//!
//! No job is moved or held, so workers of version 0.1 go on as ever. On Postgres the queue's row is locked.

use super::keyless;
use crate::{
    Context, Executor, Name, Result,
    queue::job::Job,
    sql::{params, statement},
};

/// No real key is empty, so this one comes first in each round.
const NO_KEY: &str = "";

// Hiding the state keeps Postgres from searching the large index of ready jobs for a key.

statement! {
    LAST_KEY(queue)
    both: "SELECT last_key FROM quaystore_queue_extras WHERE queue = :queue"
}

statement! {
    SAVE_LAST_KEY(queue, key)
    both: "UPDATE quaystore_queue_extras SET last_key = :key WHERE queue = :queue"
}

statement! {
    /// The next keys that have a job ready, up to the key `until` if there is one, and the best job of each.
    NEXT_KEYS(queue, after, until, limit)
    sqlite: "
        WITH RECURSIVE turns(key, id) AS (
            SELECT :after, NULL
            UNION ALL
            SELECT j.key, j.id FROM turns CROSS JOIN quaystore_jobs j
            WHERE j.id = (
                    SELECT k.id FROM quaystore_jobs k INDEXED BY quaystore_jobs_key
                    WHERE k.queue = :queue AND k.state = 'ready' AND k.key > turns.key
                    ORDER BY k.key, k.priority DESC, k.run_at, k.id LIMIT 1)
                AND coalesce(j.key <= :until, true)
            LIMIT :limit + 1)
        SELECT key, id FROM turns WHERE id IS NOT NULL"
    postgres: "
        WITH RECURSIVE turns(key, id, n) AS (
            SELECT :after COLLATE \"C\", CAST(NULL AS bigint), 0
            UNION ALL
            SELECT next.key, next.id, n + 1 FROM turns,
            LATERAL (
                SELECT k.key, k.id FROM quaystore_jobs k
                WHERE k.queue = :queue AND k.state = (SELECT 'ready') AND k.key > turns.key
                ORDER BY k.key, k.priority DESC, k.run_at, k.id LIMIT 1 FOR UPDATE SKIP LOCKED) next
            WHERE n < :limit AND coalesce(next.key <= :until, true))
        SELECT key, id FROM turns WHERE n > 0 ORDER BY n"
}

statement! {
    /// The best `depth` jobs of each key, in order. `places` comes back with them, to tell whose they are.
    BEST_OF_KEYS(queue, keys, places, depth)
    sqlite: "
        SELECT :places, id FROM quaystore_jobs INDEXED BY quaystore_jobs_key
        WHERE queue = :queue AND state = 'ready' AND key = :keys ORDER BY priority DESC, run_at, id LIMIT :depth"
    postgres: "
        SELECT list.place, best.id FROM unnest(:keys, :places) AS list(key, place),
        LATERAL (
            SELECT k.id, k.priority, k.run_at FROM quaystore_jobs k
            WHERE k.queue = :queue AND k.state = (SELECT 'ready') AND k.key = list.key
            ORDER BY k.priority DESC, k.run_at, k.id LIMIT :depth FOR UPDATE SKIP LOCKED) best"
}

statement! {
    /// The head of each key's line, if it is ready.
    READY_HEADS(queue, keys, places)
    sqlite: "
        SELECT :places, id FROM (
            SELECT id, state FROM quaystore_jobs INDEXED BY quaystore_jobs_line
            WHERE queue = :queue AND key = :keys AND died_at IS NULL ORDER BY coalesce(place, id), id LIMIT 1)
        WHERE state = 'ready'"
    postgres: "
        SELECT list.place, head.id FROM unnest(:keys, :places) AS list(key, place),
        LATERAL (
            SELECT k.id, k.state FROM quaystore_jobs k
            WHERE k.queue = :queue AND k.key = list.key AND k.died_at IS NULL
            ORDER BY coalesce(k.place, k.id), k.id LIMIT 1) head
        WHERE head.state = 'ready'"
}

/// One key's best ready jobs, in order.
struct Lane {
    key: String,
    ids: Vec<i64>,
}

/// The ids of the next `limit` ready jobs, in the order of their turns.
pub(super) async fn next_in_turn<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    is_ordered: bool,
    limit: i64,
) -> Result<Vec<i64>> {
    let mut lanes = next_lanes(cx, queue, limit).await?;
    let mut depth = 1;
    loop {
        let missing = limit - lanes.iter().map(|lane| lane.ids.len() as i64).sum::<i64>();
        let may_have_more = lanes.iter().filter(|lane| lane.ids.len() as i64 == depth).count() as i64;
        if missing <= 0 || may_have_more == 0 {
            break;
        }
        // Doubling at least keeps the rounds few, however the jobs are spread.
        let deeper = (depth + (missing + may_have_more - 1) / may_have_more).max(2 * depth);
        deepen(cx, queue, &mut lanes, depth, deeper).await?;
        depth = deeper;
    }
    if is_ordered {
        put_heads_first(cx, queue, &mut lanes).await?;
    }

    let mut ids = Vec::new();
    for round in 0.. {
        lanes.retain(|lane| lane.ids.len() > round);
        if lanes.is_empty() {
            break;
        }
        ids.extend(lanes.iter().map(|lane| lane.ids[round]));
    }
    ids.truncate(limit as usize);
    Ok(ids)
}

/// Up to `limit` keys, from the one whose turn is next, and each with its best job.
async fn next_lanes<E: Executor>(cx: &mut Context<E>, queue: &Name, limit: i64) -> Result<Vec<Lane>> {
    let last_key = cx.query(&LAST_KEY, params![queue]).await?.map(|row| row.maybe_text())?.pop().flatten();
    let mut lanes = Vec::new();
    if let Some(last_key) = &last_key {
        lanes = keys_between(cx, queue, last_key, None, limit).await?;
    }
    if (lanes.len() as i64) < limit {
        let ids = keyless::best(cx, queue, 1).await?;
        lanes.extend((!ids.is_empty()).then(|| Lane { key: NO_KEY.to_owned(), ids }));
    }
    let left = limit - lanes.len() as i64;
    if left > 0 && last_key.as_deref() != Some(NO_KEY) {
        lanes.extend(keys_between(cx, queue, NO_KEY, last_key.as_deref(), left).await?);
    }
    Ok(lanes)
}

async fn keys_between<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    after: &str,
    until: Option<&str>,
    limit: i64,
) -> Result<Vec<Lane>> {
    let rows = cx.query(&NEXT_KEYS, params![queue, after, until, limit]).await?;
    rows.map(|row| Ok(Lane { key: row.text()?, ids: vec![row.int()?] }))
}

/// The keys and the places of the lanes that have a key and at least `depth` jobs.
fn keyed(lanes: &[Lane], depth: i64) -> (Vec<Option<&str>>, Vec<Option<i64>>) {
    let chosen = lanes.iter().zip(0..).filter(|(lane, _)| lane.key != NO_KEY && lane.ids.len() as i64 >= depth);
    chosen.map(|(lane, place)| (Some(lane.key.as_str()), Some(place))).unzip()
}

/// Reads `deeper` jobs for each lane that had all of `depth`.
async fn deepen<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    lanes: &mut [Lane],
    depth: i64,
    deeper: i64,
) -> Result<()> {
    let (keys, places) = keyed(lanes, depth);
    let mut rows = cx.query_each(&BEST_OF_KEYS, params![queue, &keys, &places, deeper]).await?;
    for lane in lanes.iter_mut().filter(|lane| lane.ids.len() as i64 == depth) {
        lane.ids = if lane.key == NO_KEY { keyless::best(cx, queue, deeper).await? } else { Vec::new() };
    }
    for mut row in rows.iter() {
        if let Some(lane) = lanes.get_mut(row.int()? as usize) {
            lane.ids.push(row.int()?);
        }
    }
    Ok(())
}

/// Only a key's head may start, and after a retry it is not that key's best job. The key would miss its turns.
async fn put_heads_first<E: Executor>(cx: &mut Context<E>, queue: &Name, lanes: &mut [Lane]) -> Result<()> {
    let (keys, places) = keyed(lanes, 0);
    for mut row in cx.query_each(&READY_HEADS, params![queue, &keys, &places]).await?.iter() {
        if let Some(lane) = lanes.get_mut(row.int()? as usize) {
            let head = row.int()?;
            lane.ids.retain(|id| *id != head);
            lane.ids.insert(0, head);
        }
    }
    Ok(())
}

/// Remembers that the last of the `started` jobs' keys has had its turn.
pub(super) async fn note_turns<E: Executor>(cx: &mut Context<E>, queue: &Name, started: &[Job]) -> Result<()> {
    if let Some(last) = started.last() {
        cx.execute(&SAVE_LAST_KEY, params![queue, last.key.as_deref().unwrap_or(NO_KEY)]).await?;
    }
    Ok(())
}
