//! The ids of the next step of jobs to look at.
//!
//! Dead jobs have an index in order of id. For others, the indexes give all the ids at once if they are few.
//! Otherwise we walk the table, past the jobs of other queues.

use super::cursor::{Cursor, Order};
use crate::{
    Context, Executor, Name, Result,
    limits::STEP_ROWS,
    queue::{inspect::some_ids, lifecycle::StoredState},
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
        Order::Newest => (if is_only_dead { &OLDER_DEAD } else { &OLDER }, cursor.below),
        Order::Oldest => (if is_only_dead { &NEWER_DEAD } else { &NEWER }, cursor.above),
    };
    let mut walked = cx.query(statement, params![queue, from]).await?.map(|row| Ok((row.int()?, row.flag()?)))?;
    walked.retain(|(id, _)| cursor.covers(*id));
    let stopped_at = walked.get(STEP_ROWS as usize - 1).map(|(id, _)| *id);
    let ids = walked.into_iter().filter(|(_, is_of_queue)| *is_of_queue).map(|(id, _)| id).collect();
    Ok(Step { ids, stopped_at })
}
