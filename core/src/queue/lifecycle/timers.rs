//! What time does to jobs: delays end, claims lapse, and jobs expire.
//!
//! A claim applies these before it picks jobs. It makes expired jobs dead where they would hold up their keys, and
//! otherwise sets them aside until a sweep. A job that has become ready stays ready if the clock then steps back.

use super::{
    state::StoredState,
    transition::{End, Transition, announce},
};
use crate::{
    Context, Executor, Name, Result,
    sql::{params, statement},
};

// On Postgres each of these passes over rows that others have locked, so that no claim waits for them.

statement! {
    BURY_LAPSED(queue)
    sqlite: "
        UPDATE quaystore_jobs INDEXED BY quaystore_jobs_due SET {make_dead(:now, 'max attempts exceeded')}
        WHERE queue = :queue AND state = 'running' AND due_at <= :now AND attempts >= max_attempts
        RETURNING id"
    postgres: "
        UPDATE quaystore_jobs SET {make_dead(:now, 'max attempts exceeded')}
        WHERE id = ANY(ARRAY(
            SELECT id FROM quaystore_jobs
            WHERE queue = :queue AND state = 'running' AND due_at <= :now AND attempts >= max_attempts
            FOR UPDATE SKIP LOCKED))
        RETURNING id"
}

statement! {
    /// `run_at = run_at` fires SQLite's triggers, which watch that column and not `state`.
    TAKE_BACK_LAPSED(queue)
    sqlite: "
        UPDATE quaystore_jobs INDEXED BY quaystore_jobs_due SET state = 'ready', due_at = NULL, run_at = run_at
        WHERE queue = :queue AND state = 'running' AND due_at <= :now AND attempts < max_attempts
        RETURNING id"
    postgres: "
        UPDATE quaystore_jobs SET state = 'ready', due_at = NULL, run_at = run_at
        WHERE id = ANY(ARRAY(
            SELECT id FROM quaystore_jobs
            WHERE queue = :queue AND state = 'running' AND due_at <= :now AND attempts < max_attempts
            FOR UPDATE SKIP LOCKED))
        RETURNING id"
}

statement! {
    END_DELAYS(queue)
    sqlite: "
        UPDATE quaystore_jobs INDEXED BY quaystore_jobs_due SET state = 'ready', due_at = NULL
        WHERE queue = :queue AND state = 'waiting' AND due_at <= :now"
    postgres: "
        UPDATE quaystore_jobs SET state = 'ready', due_at = NULL
        WHERE id = ANY(ARRAY(
            SELECT id FROM quaystore_jobs WHERE queue = :queue AND state = 'waiting' AND due_at <= :now
            FOR NO KEY UPDATE SKIP LOCKED))"
}

statement! {
    /// The jobs are then out of the claims' way, and still pending until a sweep. `run_at = run_at` fires SQLite's
    /// triggers. `(SELECT 'ready')` keeps Postgres from searching the large index of ready jobs.
    SET_ASIDE_EXPIRED(queue)
    sqlite: "
        UPDATE quaystore_jobs INDEXED BY quaystore_jobs_expiry SET state = 'waiting', run_at = run_at, due_at = :never
        WHERE queue = :queue AND state = 'ready' AND expires_at <= :now"
    postgres: "
        UPDATE quaystore_jobs SET state = 'waiting', run_at = run_at, due_at = :never
        WHERE id = ANY(ARRAY(
            SELECT id FROM quaystore_jobs WHERE queue = :queue AND state = (SELECT 'ready') AND expires_at <= :now
            FOR NO KEY UPDATE SKIP LOCKED))"
}

statement! {
    BURY_EXPIRED(queue, states)
    sqlite: "
        UPDATE quaystore_jobs INDEXED BY quaystore_jobs_expiry SET {make_dead(:now, 'expired')}
        WHERE queue = :queue AND expires_at <= :now AND state = :states"
    postgres: "
        UPDATE quaystore_jobs SET {make_dead(:now, 'expired')}
        WHERE id = ANY(ARRAY(
            SELECT id FROM quaystore_jobs WHERE queue = :queue AND expires_at <= :now AND state = ANY(:states)
            FOR UPDATE SKIP LOCKED))"
}

statement! {
    BURY_EXPIRED_FOLLOW_UPS(queue)
    sqlite: "
        UPDATE quaystore_jobs INDEXED BY quaystore_jobs_expiry SET {make_dead(:now, 'expired')}
        WHERE queue = :queue AND state = 'waiting' AND expires_at <= :now AND follow_up = 1"
    postgres: "
        UPDATE quaystore_jobs SET {make_dead(:now, 'expired')}
        WHERE id = ANY(ARRAY(
            SELECT id FROM quaystore_jobs
            WHERE queue = :queue AND state = 'waiting' AND expires_at <= :now AND follow_up = 1
            FOR UPDATE SKIP LOCKED))"
}

/// Comes before any job goes back to pending, or a follow-up that can never run would supersede it.
pub(crate) async fn bury_expired_follow_ups<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
    cx.execute(&BURY_EXPIRED_FOLLOW_UPS, params![queue]).await.map(drop)
}

/// Takes back the jobs whose claims have lapsed. Those with no attempts left go dead.
pub(crate) async fn end_lapsed_claims<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
    bury_expired_follow_ups(cx, queue).await?;
    for id in cx.query(&BURY_LAPSED, params![queue]).await?.ints()? {
        announce(cx, queue, Transition::Ended(End::Lapsed { id }));
    }
    for id in cx.query(&TAKE_BACK_LAPSED, params![queue]).await?.ints()? {
        announce(cx, queue, Transition::Reclaimed { id });
    }
    Ok(())
}

/// Makes ready the jobs whose delays have ended.
pub(crate) async fn end_delays<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
    cx.execute(&END_DELAYS, params![queue]).await.map(drop)
}

/// Takes expired jobs out of the ready index, so that no later claim has to step over them.
pub(crate) async fn set_aside_expired<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
    cx.execute(&SET_ASIDE_EXPIRED, params![queue]).await.map(drop)
}

/// Makes the expired jobs in `states` dead, and returns how many.
pub(crate) async fn bury_expired<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    states: &[StoredState],
) -> Result<u64> {
    debug_assert!(!states.contains(&StoredState::Dead));
    let states: Vec<_> = states.iter().map(|state| Some(state.as_str())).collect();
    let count = cx.execute_each(&BURY_EXPIRED, params![queue, &states]).await?;
    if count > 0 {
        announce(cx, queue, Transition::Ended(End::Expired { count }));
    }
    Ok(count)
}
