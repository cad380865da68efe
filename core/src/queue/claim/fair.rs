//! Picking jobs on a queue whose keys take turns.
//!
//! Keys go round in the order of their names, and the queue remembers whose turn it was last. The index of keys gives
//! each next key's best job in one seek, so neither the number of keys nor a key's backlog adds to the cost. Jobs with
//! no key count as the key [`NO_KEY`], and have an [index of their own](super::keyless).
//!
//! A round is for the jobs that were ready when it began. Otherwise new keys whose names keep rising, as order numbers
//! do, would never let it end. A key whose next job is newer is a *latecomer*, and has its turn in the next round.
//!
//! No job is moved or held, so workers of version 0.1 go on as ever. On Postgres the queue's row is locked.

use super::keyless;
use crate::{
    Context, Executor, Name, Result,
    limits::STEP_ROWS,
    queue::job::Job,
    sort,
    sql::{params, statement},
};

/// No real key is empty, so this one comes first in each round.
const NO_KEY: &str = "";

// Hiding the state keeps Postgres from searching the large index of ready jobs for a key.

statement! {
    ROUND(queue)
    both: "SELECT last_key, round_began_at, round_newest_id FROM quaystore_queue_extras WHERE queue = :queue"
}

statement! {
    /// A round begins with a key that does not come after the one before it.
    NOTE_TURNS(queue, first_key, last_key, went_round)
    both: "
        UPDATE quaystore_queue_extras SET last_key = :last_key,
            round_began_at = CASE WHEN :went_round = 0 AND last_key < :first_key THEN round_began_at ELSE :now END,
            round_newest_id = CASE WHEN :went_round = 0 AND last_key < :first_key THEN round_newest_id
                ELSE (SELECT max(id) FROM quaystore_jobs) END
        WHERE queue = :queue"
}

statement! {
    /// The next keys that have a job ready, and the best job of each.
    NEXT_KEYS(queue, after, limit)
    sqlite: "
        WITH RECURSIVE turns(key, id, run_at) AS (
            SELECT :after, NULL, NULL
            UNION ALL
            SELECT j.key, j.id, j.run_at FROM turns CROSS JOIN quaystore_jobs j
            WHERE j.id = (
                SELECT k.id FROM quaystore_jobs k INDEXED BY quaystore_jobs_key
                WHERE k.queue = :queue AND k.state = 'ready' AND k.key > turns.key
                ORDER BY k.key, k.priority DESC, k.run_at, k.id LIMIT 1)
            LIMIT :limit + 1)
        SELECT key, id, run_at FROM turns WHERE id IS NOT NULL"
    postgres: "
        WITH RECURSIVE turns(key, id, run_at, n) AS (
            SELECT :after COLLATE \"C\", CAST(NULL AS bigint), CAST(NULL AS bigint), 0
            UNION ALL
            SELECT next.key, next.id, next.run_at, n + 1 FROM turns,
            LATERAL (
                SELECT k.key, k.id, k.run_at FROM quaystore_jobs k
                WHERE k.queue = :queue AND k.state = (SELECT 'ready') AND k.key > turns.key
                ORDER BY k.key, k.priority DESC, k.run_at, k.id LIMIT 1 FOR UPDATE SKIP LOCKED) next
            WHERE n < :limit)
        SELECT key, id, run_at FROM turns WHERE n > 0 ORDER BY n"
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
        SELECT :places, id, run_at FROM (
            SELECT id, run_at, state FROM quaystore_jobs INDEXED BY quaystore_jobs_line
            WHERE queue = :queue AND key = :keys AND died_at IS NULL ORDER BY coalesce(place, id), id LIMIT 1)
        WHERE state = 'ready'"
    postgres: "
        SELECT list.place, head.id, head.run_at FROM unnest(:keys, :places) AS list(key, place),
        LATERAL (
            SELECT k.id, k.run_at, k.state FROM quaystore_jobs k
            WHERE k.queue = :queue AND k.key = list.key AND k.died_at IS NULL
            ORDER BY coalesce(k.place, k.id), k.id LIMIT 1) head
        WHERE head.state = 'ready'"
}

/// One key's best ready jobs, in order.
struct Lane {
    key: String,
    ids: Vec<i64>,
    /// When the first became ready.
    run_at: i64,
}

/// The ids of the next `limit` ready jobs, in the order of their turns.
pub(super) async fn next_in_turn<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    is_ordered: bool,
    limit: i64,
) -> Result<Vec<i64>> {
    let mut ids = rest_of_round(cx, queue, is_ordered, limit).await?;
    if (ids.len() as i64) < limit {
        let mut lanes = first_lanes(cx, queue, limit, i64::from(!ids.is_empty())).await?;
        if is_ordered {
            put_heads_first(cx, queue, &mut lanes).await?;
        }
        let mut taken = ids.clone();
        sort::ascending(&mut taken);
        lanes.iter_mut().for_each(|lane| lane.ids.retain(|id| taken.binary_search(id).is_err()));
        for round in 0..limit as usize {
            lanes.retain(|lane| lane.ids.len() > round);
            ids.extend(lanes.iter().map(|lane| lane.ids[round]));
        }
    }
    ids.truncate(limit as usize);
    Ok(ids)
}

/// The next job of each key that has yet to have its turn. It passes over a step of latecomers at most.
async fn rest_of_round<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    is_ordered: bool,
    limit: i64,
) -> Result<Vec<i64>> {
    let mut ids = Vec::new();
    let mut rows = cx.query(&ROUND, params![queue]).await?;
    let mut row = rows.one()?;
    let Some(mut after) = row.maybe_text()? else { return Ok(ids) };
    let began_at = row.int()?;
    let newest_id = row.int()?;
    let mut passed_over = 0;
    while (ids.len() as i64) < limit {
        let page = limit - ids.len() as i64 + passed_over;
        let mut lanes = keys_after(cx, queue, &after, page).await?;
        if is_ordered {
            put_heads_first(cx, queue, &mut lanes).await?;
        }
        let is_last_page = (lanes.len() as i64) < page;
        for lane in lanes {
            let is_latecomer = lane.ids[0] > newest_id || lane.run_at > began_at;
            if is_latecomer && passed_over < STEP_ROWS {
                passed_over += 1;
            } else {
                ids.push(lane.ids[0]);
            }
            after = lane.key;
        }
        if is_last_page {
            break;
        }
    }
    Ok(ids)
}

/// The keys that a round begins with, and enough of their jobs to make `limit` if there are that many. Each has
/// `spare` more, for those that the round before has taken.
async fn first_lanes<E: Executor>(cx: &mut Context<E>, queue: &Name, limit: i64, spare: i64) -> Result<Vec<Lane>> {
    let mut lanes = vec![Lane { key: NO_KEY.to_owned(), ids: keyless::best(cx, queue, 1).await?, run_at: 0 }];
    lanes.extend(keys_after(cx, queue, NO_KEY, limit).await?);
    let mut depth = 1;
    loop {
        let missing = limit - lanes.iter().map(|lane| (lane.ids.len() as i64).min(depth - spare)).sum::<i64>();
        let may_have_more = lanes.iter().filter(|lane| lane.ids.len() as i64 == depth).count() as i64;
        if missing <= 0 || may_have_more == 0 {
            return Ok(lanes);
        }
        // Doubling at least keeps the rounds few, however the jobs are spread.
        let deeper = (depth + (missing + may_have_more - 1) / may_have_more).max(2 * depth);
        deepen(cx, queue, &mut lanes, depth, deeper).await?;
        depth = deeper;
    }
}

async fn keys_after<E: Executor>(cx: &mut Context<E>, queue: &Name, after: &str, limit: i64) -> Result<Vec<Lane>> {
    let rows = cx.query(&NEXT_KEYS, params![queue, after, limit]).await?;
    rows.map(|row| Ok(Lane { key: row.text()?, ids: vec![row.int()?], run_at: row.int()? }))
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
            lane.run_at = row.int()?;
        }
    }
    Ok(())
}

/// Remembers that the `started` jobs' keys have had their turns.
pub(super) async fn note_turns<E: Executor>(cx: &mut Context<E>, queue: &Name, started: &[Job]) -> Result<()> {
    let keys: Vec<_> = started.iter().map(|job| job.key.as_deref().unwrap_or(NO_KEY)).collect();
    if let (Some(&first), Some(&last)) = (keys.first(), keys.last()) {
        let went_round = !keys.is_sorted_by(|key, next| key < next);
        cx.execute(&NOTE_TURNS, params![queue, first, last, went_round]).await?;
    }
    Ok(())
}
