//! What time does to jobs: delays end, claims lapse, and jobs expire.
//!
//! A claim applies these before it picks, so nothing has to run in the background. Each job is
//! moved once, and a job that has become ready stays ready if the clock then steps back.

use super::{die, jobs_by};
use crate::{
    Context, Event, EventKind, Executor, Name, Result, Topic,
    number::never,
    sql::{each_of, params, statement, where_unlocked},
};

/// SQL for the condition on a queue's jobs whose time in a state is up.
macro_rules! due_in_state {
    ($state:literal) => {
        concat!(" queue = :queue AND state = '", $state, "' AND due_at <= :now ")
    };
}

/// SQL for the condition on a queue's expired ready jobs.
macro_rules! expired_ready {
    () => {
        concat!(" queue = :queue AND state = ", $crate::queue::ready_unseen!(), " AND expires_at <= :now ")
    };
}

pub(super) use {due_in_state, expired_ready};

statement! { BURY_LAPSED(queue) = "
    UPDATE ", jobs_by!("due"), "SET", die!(":now", "'max attempts exceeded'"),
    where_unlocked!("jobs" for "UPDATE", due_in_state!("running"), "AND attempts >= max_attempts"), "RETURNING id"
}

statement! { TAKE_BACK_LAPSED(queue) = "
    UPDATE ", jobs_by!("due"), "SET state = 'ready', due_at = NULL, run_at = run_at",
    where_unlocked!("jobs" for "UPDATE", due_in_state!("running"), "AND attempts < max_attempts"), "RETURNING id"
}

statement! { END_DELAYS(queue) = "
    UPDATE ", jobs_by!("due"), "SET state = 'ready', due_at = NULL",
    where_unlocked!("jobs" for "NO KEY UPDATE", due_in_state!("waiting"))
}

// Out of the claims' way, and still pending until a sweep.
statement! { SET_ASIDE_EXPIRED(queue) = "
    UPDATE ", jobs_by!("expiry"), "SET state = 'waiting', run_at = run_at, due_at = ", never!(),
    where_unlocked!("jobs" for "NO KEY UPDATE", expired_ready!())
}

statement! { BURY_EXPIRED(queue, states) = "
    UPDATE ", jobs_by!("expiry"), "SET", die!(":now", "'expired'"),
    where_unlocked!("jobs" for "UPDATE", "queue = :queue AND expires_at <= :now AND state ", each_of!(":states"))
}

statement! { BURY_EXPIRED_FOLLOW_UPS(queue) = "
    UPDATE ", jobs_by!("expiry"), "SET", die!(":now", "'expired'"),
    where_unlocked!("jobs" for "UPDATE",
    "queue = :queue AND state = 'waiting' AND expires_at <= :now AND follow_up = 1")
}

/// Comes before any job goes back to pending, or a follow-up that can never run would supersede it.
pub(super) async fn bury_expired_follow_ups<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
    cx.execute(&BURY_EXPIRED_FOLLOW_UPS, params![queue]).await.map(drop)
}

/// Takes back the jobs whose claims have lapsed. Those with no attempts left go dead.
pub(super) async fn end_lapsed_claims<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
    bury_expired_follow_ups(cx, queue).await?;
    for (statement, kind) in [(&BURY_LAPSED, EventKind::Died), (&TAKE_BACK_LAPSED, EventKind::Reclaimed)] {
        for id in cx.query(statement, params![queue]).await?.ints()? {
            cx.report(Event::new(kind, queue).id(id).detail("lapsed"));
            cx.wake(Topic::Queue(queue.clone()));
        }
    }
    Ok(())
}

/// Makes ready the jobs whose delays have ended.
pub(super) async fn end_delays<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
    cx.execute(&END_DELAYS, params![queue]).await.map(drop)
}

/// Takes expired jobs out of the ready index, so that no later claim has to step over them.
pub(super) async fn set_aside_expired<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
    cx.execute(&SET_ASIDE_EXPIRED, params![queue]).await.map(drop)
}

/// Makes expired pending jobs dead, and running ones if asked. Returns how many.
pub(super) async fn bury_expired<E: Executor>(cx: &mut Context<E>, queue: &Name, running_too: bool) -> Result<u64> {
    let states = ["ready", "waiting", "held", "running"].map(Some);
    let count = cx.execute_each(&BURY_EXPIRED, params![queue, &states[..if running_too { 4 } else { 3 }]]).await?;
    if count > 0 {
        cx.report(Event::new(EventKind::Died, queue).count(count).detail("expired"));
        cx.wake(Topic::Queue(queue.clone()));
    }
    Ok(count)
}
