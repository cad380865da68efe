//! What time does to jobs: delays end, claims lapse, and jobs expire.
//!
//! A claim applies these before it picks jobs. It makes expired jobs dead where they would hold up their keys, and
//! otherwise sets them aside until a sweep. A job that has become ready stays ready if the clock then steps back.
//!
//! Each function does one step: it picks and locks a bounded number of jobs, and then changes those. On Postgres it
//! passes over rows that others have locked, so that no claim waits for them.

use super::{
    follow_ups::MayBeSuperseded,
    runs,
    state::StoredState,
    transition::{End, Transition, announce},
};
use crate::{
    Context, Executor, Name, Result,
    queue::record::failures,
    sql::{params, statement},
};

statement! {
    LAPSED(queue)
    both: "
        SELECT id, octet_length(payload) FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_due}
        WHERE queue = :queue AND state = 'running' AND due_at <= :now
        LIMIT :step_rows {postgres FOR UPDATE SKIP LOCKED}"
}

statement! {
    BURY_LAPSED(ids)
    both: "
        UPDATE quaystore_jobs SET {make_dead(:now, 'max attempts exceeded')}
        WHERE id = {sqlite :ids}{postgres ANY(:ids)} AND attempts >= max_attempts
        RETURNING id"
}

statement! {
    /// `run_at = run_at` fires SQLite's triggers, which watch that column and not `state`.
    TAKE_BACK_LAPSED(ids)
    both: "
        UPDATE quaystore_jobs SET state = 'ready', due_at = NULL, run_at = run_at
        WHERE id = {sqlite :ids}{postgres ANY(:ids)} AND attempts < max_attempts
        RETURNING id"
}

statement! {
    DELAY_OVER(queue)
    both: "
        SELECT id, octet_length(payload) FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_due}
        WHERE queue = :queue AND state = 'waiting' AND due_at <= :now
        LIMIT :step_rows {postgres FOR NO KEY UPDATE SKIP LOCKED}"
}

statement! {
    END_DELAYS(ids)
    both: "UPDATE quaystore_jobs SET state = 'ready', due_at = NULL WHERE id = {sqlite :ids}{postgres ANY(:ids)}"
}

statement! {
    EXPIRED(queue, states)
    both: "
        SELECT id, octet_length(payload) FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_expiry}
        WHERE queue = :queue AND state = {sqlite :states}{postgres ANY(:states)} AND expires_at <= :now
        LIMIT :step_rows {postgres FOR UPDATE SKIP LOCKED}"
}

statement! {
    /// The jobs are then out of the claims' way, and still pending until a sweep.
    /// `run_at = run_at` fires SQLite's triggers.
    SET_ASIDE_EXPIRED(ids)
    both: "
        UPDATE quaystore_jobs SET state = 'waiting', run_at = run_at, due_at = :never
        WHERE id = {sqlite :ids}{postgres ANY(:ids)}"
}

statement! {
    BURY_EXPIRED(ids)
    both: "UPDATE quaystore_jobs SET {make_dead(:now, 'expired')} WHERE id = {sqlite :ids}{postgres ANY(:ids)}"
}

/// Takes back jobs whose claims have lapsed. Those with no attempts left go dead.
pub(crate) async fn end_lapsed_claims<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
    let mut ids = cx.pick_step(&LAPSED, params![queue]).await?;
    runs::keep_those_free_to_fail(cx, queue, &mut ids).await?;
    failures::record_lapses(cx, &ids).await?;
    let may_be_superseded = MayBeSuperseded::among(cx, queue, &ids).await?;
    let buried = cx.query_each(&BURY_LAPSED, params![&ids]).await?.ints()?;
    runs::fail_with_their_jobs(cx, queue, &buried).await?;
    for id in buried {
        announce(cx, queue, Transition::Ended(End::Lapsed { id }));
    }
    let taken_back = cx.query_each(&TAKE_BACK_LAPSED, params![&ids]).await?.ints()?;
    let superseded = may_be_superseded.gone(cx, queue).await?;
    for id in taken_back {
        let transition = match superseded.binary_search(&id) {
            Ok(_) => Transition::Ended(End::Superseded { id, has_failed: true }),
            Err(_) => Transition::Reclaimed { id },
        };
        announce(cx, queue, transition);
    }
    Ok(())
}

/// Makes ready jobs whose delays have ended.
pub(crate) async fn end_delays<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
    let ids = cx.pick_step(&DELAY_OVER, params![queue]).await?;
    cx.execute_each(&END_DELAYS, params![&ids]).await.map(drop)
}

/// Takes expired jobs out of the ready index, so that no later claim has to step over them.
pub(crate) async fn set_aside_expired<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
    let ids = pick_expired(cx, queue, &[StoredState::Ready]).await?;
    cx.execute_each(&SET_ASIDE_EXPIRED, params![&ids]).await.map(drop)
}

/// Makes expired jobs in `states` dead, and returns how many.
pub(crate) async fn bury_expired<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    states: &[StoredState],
) -> Result<u64> {
    let ids = pick_expired(cx, queue, states).await?;
    let count = cx.execute_each(&BURY_EXPIRED, params![&ids]).await?;
    if count > 0 {
        announce(cx, queue, Transition::Ended(End::Expired { count }));
    }
    Ok(count)
}

async fn pick_expired<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    states: &[StoredState],
) -> Result<Vec<Option<i64>>> {
    debug_assert!(!states.contains(&StoredState::Dead));
    let states: Vec<_> = states.iter().map(|state| Some(state.as_str())).collect();
    cx.pick_step(&EXPIRED, params![queue, &states]).await
}
