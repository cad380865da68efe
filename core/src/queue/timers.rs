//! What time does to jobs: delays end, claims lapse, and jobs expire.
//!
//! A claim applies these before it picks, so nothing has to run in the background. Each job is
//! moved once, and a job that has become ready stays ready if the clock then steps back.

use super::{die, jobs_by, ready_unseen};
use crate::{
    Context, Event, EventKind, Executor, Name, Result, Topic,
    number::never,
    sql::{among_unlocked, params, statement},
};

/// SQL that picks a queue's jobs whose time in a state is up.
macro_rules! due_in_state {
    ($state:literal) => {
        concat!(
            "SELECT id FROM ",
            $crate::queue::jobs_by!("due"),
            "WHERE queue = :queue AND state = '",
            $state,
            "' AND due_at <= :now "
        )
    };
}

/// SQL that picks a queue's expired ready jobs.
macro_rules! expired_ready {
    () => {
        concat!(
            "SELECT id FROM ",
            $crate::queue::jobs_by!("expiry"),
            "WHERE queue = :queue AND state = ",
            $crate::queue::ready_unseen!(),
            " AND expires_at <= :now "
        )
    };
}

pub(super) use {due_in_state, expired_ready};

statement!(
    BURY_LAPSED(queue) = "UPDATE quaystore_jobs SET",
    die!(":now", "'max attempts exceeded'"),
    "WHERE id ",
    among_unlocked!("UPDATE", due_in_state!("running"), "AND attempts >= max_attempts"),
    " RETURNING id"
);

statement!(
    TAKE_BACK_LAPSED(queue) = "UPDATE quaystore_jobs SET state = 'ready', due_at = NULL
     WHERE id ",
    among_unlocked!("UPDATE", due_in_state!("running"), "AND attempts < max_attempts"),
    " RETURNING id"
);

statement!(
    END_DELAYS(queue) = "UPDATE quaystore_jobs SET state = 'ready', due_at = NULL
     WHERE id ",
    among_unlocked!("NO KEY UPDATE", due_in_state!("waiting"))
);

// Out of the claims' way, and still pending until a sweep.
statement!(
    SET_ASIDE_EXPIRED(queue) = "UPDATE quaystore_jobs SET state = 'waiting', due_at = ",
    never!(),
    "
     WHERE id ",
    among_unlocked!("NO KEY UPDATE", expired_ready!())
);

statement!(
    BURY_EXPIRED(queue, running_too) = "UPDATE quaystore_jobs SET",
    die!(":now", "'expired'"),
    "WHERE id ",
    among_unlocked!(
        "UPDATE",
        "SELECT id FROM ",
        jobs_by!("expiry"),
        "WHERE queue = :queue AND expires_at <= :now
            AND state IN (",
        ready_unseen!(),
        ", 'waiting', 'held', CASE :running_too WHEN 1 THEN 'running' END)"
    )
);

/// Takes back the jobs whose claims have lapsed. Those with no attempts left go dead.
pub(super) async fn end_lapsed_claims<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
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
    let count = cx.execute(&BURY_EXPIRED, params![queue, running_too]).await?;
    if count > 0 {
        cx.report(Event::new(EventKind::Died, queue).count(count).detail("expired"));
        cx.wake(Topic::Queue(queue.clone()));
    }
    Ok(count)
}
