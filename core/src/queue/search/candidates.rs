//! The ids of the next step of jobs to look at.
//!
//! Dead jobs have an index in order of id. For others, the indexes give all the ids at once if they are few.
//! Otherwise we walk the table, past the jobs of other queues. The history has indexes in order of id.

use super::cursor::{Cursor, Order};
use crate::{
    Context, Executor, Name, Result,
    limits::STEP_ROWS,
    queue::{inspect::some_ids, lifecycle::StoredState},
    sort,
    sql::{params, statement},
};

statement! {
    IDS_OF_KEY(queue, key, states)
    both: "
        SELECT id FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_key}
        WHERE queue = :queue AND state = {sqlite :states}{postgres ANY(:states)} AND key = :key
        LIMIT :step_rows"
}

// Each of these four gives ids, and whether each is the queue's.

statement! {
    OLDER(queue, id)
    both: "
        SELECT id, CASE queue WHEN :queue THEN 1 ELSE 0 END FROM quaystore_jobs
        WHERE id < :id ORDER BY id DESC LIMIT :step_rows"
}

statement! {
    NEWER(queue, id)
    both: "
        SELECT id, CASE queue WHEN :queue THEN 1 ELSE 0 END FROM quaystore_jobs
        WHERE id > :id ORDER BY id LIMIT :step_rows"
}

statement! {
    OLDER_DEAD(queue, id)
    both: "
        SELECT id, 1 FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_dead}
        WHERE queue = :queue AND died_at IS NOT NULL AND id < :id ORDER BY id DESC LIMIT :step_rows"
}

statement! {
    NEWER_DEAD(queue, id)
    both: "
        SELECT id, 1 FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_dead}
        WHERE queue = :queue AND died_at IS NOT NULL AND id > :id ORDER BY id LIMIT :step_rows"
}

// Only one half of each of these two gives rows. Postgres's indexes are on `id + 0`.

statement! {
    OLDER_IN_HISTORY(queue, key, id)
    both: "
        SELECT id FROM (
            SELECT id FROM quaystore_history {sqlite INDEXED BY quaystore_history_queue}
            WHERE :key IS NULL AND queue = :queue AND id {postgres + 0} < :id
            ORDER BY id {postgres + 0} DESC LIMIT :step_rows) of_any_key
        UNION ALL
        SELECT id FROM (
            SELECT id FROM quaystore_history {sqlite INDEXED BY quaystore_history_key}
            WHERE key = :key AND queue = :queue AND id {postgres + 0} < :id
            ORDER BY id {postgres + 0} DESC LIMIT :step_rows) of_one_key"
}

statement! {
    NEWER_IN_HISTORY(queue, key, id)
    both: "
        SELECT id FROM (
            SELECT id FROM quaystore_history {sqlite INDEXED BY quaystore_history_queue}
            WHERE :key IS NULL AND queue = :queue AND id {postgres + 0} > :id
            ORDER BY id {postgres + 0} LIMIT :step_rows) of_any_key
        UNION ALL
        SELECT id FROM (
            SELECT id FROM quaystore_history {sqlite INDEXED BY quaystore_history_key}
            WHERE key = :key AND queue = :queue AND id {postgres + 0} > :id
            ORDER BY id {postgres + 0} LIMIT :step_rows) of_one_key"
}

/// Some ids, and how far the search for them went.
pub(super) struct Step {
    pub(super) ids: Vec<i64>,
    /// The last id that was looked at, unless there is nothing beyond it.
    pub(super) stopped_at: Option<i64>,
}

/// Gives, in no order, ids that include every job of the step which is in one of `states` and has the `key`.
pub(super) async fn next<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    key: Option<&Name>,
    states: &[StoredState],
    cursor: Cursor,
) -> Result<Step> {
    if states.is_empty() {
        return Ok(Step { ids: Vec::new(), stopped_at: None });
    }
    let is_only_dead = states == [StoredState::Dead];
    let from_indexes = match key {
        Some(key) => {
            let states: Vec<_> = states.iter().map(|state| Some(state.as_str())).collect();
            Some(cx.query_each(&IDS_OF_KEY, params![queue, key, &states]).await?.ints()?)
        }
        None if is_only_dead => None,
        None => Some(some_ids(cx, queue, states, STEP_ROWS).await?),
    };
    if let Some(mut ids) = from_indexes.filter(|ids| (ids.len() as i64) < STEP_ROWS) {
        ids.retain(|id| cursor.covers(*id));
        return Ok(Step { ids, stopped_at: None });
    }

    let (statement, from) = match cursor.order {
        Order::Newest if is_only_dead => (&OLDER_DEAD, cursor.below),
        Order::Oldest if is_only_dead => (&NEWER_DEAD, cursor.above),
        Order::Newest => (&OLDER, cursor.below),
        Order::Oldest => (&NEWER, cursor.above),
    };
    let mut walked = cx.query(statement, params![queue, from]).await?.map(|row| Ok((row.int()?, row.flag()?)))?;
    walked.retain(|(id, _)| cursor.covers(*id));
    let stopped_at = walked.get(STEP_ROWS as usize - 1).map(|(id, _)| *id);
    let ids = walked.into_iter().filter(|(_, is_of_queue)| *is_of_queue).map(|(id, _)| id).collect();
    Ok(Step { ids, stopped_at })
}

/// Adds the history's next ids to a step of the jobs table, and ends it where the nearer of the two stops.
/// A job only ever moves to the history, so one that is acked in between is not missed.
pub(super) async fn add_history<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    key: &Option<Name>,
    cursor: Cursor,
    Step { mut ids, stopped_at }: Step,
) -> Result<Step> {
    let (statement, from) = match cursor.order {
        Order::Newest => (&OLDER_IN_HISTORY, cursor.below),
        Order::Oldest => (&NEWER_IN_HISTORY, cursor.above),
    };
    let mut ended = cx.query(statement, params![queue, key, from]).await?.ints()?;
    ended.retain(|id| cursor.covers(*id));
    let is_full = ended.len() as i64 == STEP_ROWS;
    let history_stopped_at = ended.iter().copied().max_by_key(|id| cursor.rank(*id)).filter(|_| is_full);
    let stopped_at = stopped_at.into_iter().chain(history_stopped_at).min_by_key(|id| cursor.rank(*id));
    ids.extend(ended);
    ids.retain(|id| stopped_at.is_none_or(|last| cursor.rank(*id) <= cursor.rank(last)));
    sort::ascending(&mut ids);
    ids.dedup();
    Ok(Step { ids, stopped_at })
}
