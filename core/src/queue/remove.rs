//! An operator's ways out of a state: cancel, purge, sweep and redrive.

use super::{
    JobState, Locked, controls, job::shown_state, jobs_by, live_with_key, results, timers, timers::due_in_state,
};
use crate::{
    Context, Executor, Name, Operation, Result, Topic, rate,
    sql::{Param, Statement, each_of, in_list, params, statement, where_unlocked},
};

statement!(CANCEL(queue, id) = "DELETE FROM quaystore_jobs WHERE id = :id AND queue = :queue AND state <> 'dead'");

statement! {
    PURGE_PENDING(queue) = "DELETE FROM quaystore_jobs WHERE queue = :queue AND state IN ('ready', 'waiting', 'held')"
}
statement! { PURGE_PROCESSING(queue) = "DELETE FROM ", jobs_by!("due"),
    "WHERE queue = :queue AND state = 'running' AND due_at IS NOT NULL"
}
statement!(PURGE_DEAD(queue) = "DELETE FROM ", jobs_by!("dead"), "WHERE queue = :queue AND died_at IS NOT NULL");

statement! { PURGE_SOME(queue, ids, state) = "
    DELETE FROM quaystore_jobs WHERE id ", each_of!(":ids"), "AND queue = :queue AND ", shown_state!(), " = :state"
}

// A job that blocks its line stays until someone redrives or purges it.
statement! { DELETE_OLD_DEAD(queue) = "
    DELETE FROM ", jobs_by!("due"), where_unlocked!("jobs" for "UPDATE", due_in_state!("dead"), "
        AND (key IS NULL OR NOT EXISTS (SELECT 1 FROM quaystore_queues WHERE name = :queue AND dead_blocks = 1))")
}

// An id that no job will get, which sorts after every job so far and before all to come.
statement! { BACK_OF_THE_LINE() = "
    {sqlite UPDATE sqlite_sequence SET seq = seq + 1 WHERE name = 'quaystore_jobs' RETURNING seq}
    {postgres SELECT nextval(format('%I.job_ids', :channel))}"
}

/// SQL that revives those of some dead jobs whose dedupe keys are free, the oldest for each key.
macro_rules! revive {
    ($($dead:expr),+) => {
        concat!("
        UPDATE quaystore_jobs SET state = 'ready', due_at = NULL, died_at = NULL, expires_at = NULL, attempts = 0,
            run_at = :now,
            place = CASE WHEN EXISTS (SELECT 1 FROM quaystore_queues WHERE name = :queue AND dead_blocks = 1)
                         THEN place ELSE :back END
        WHERE state = 'dead' AND id IN (
            SELECT min(j.id) FROM ", $($dead),+, "
                AND NOT EXISTS (SELECT 1 FROM ", live_with_key!("j.queue", "j.dedupe_key"), ")
            GROUP BY j.dedupe_key, CASE WHEN j.dedupe_key IS NULL THEN j.id END)
        RETURNING id")
    };
}

statement! {
    REDRIVE_ALL(queue, back) = revive!(jobs_by!("dead" as "j"), "WHERE j.queue = :queue AND j.died_at IS NOT NULL")
}
statement! {
    REDRIVE_SOME(queue, back, ids) =
    revive!("quaystore_jobs j WHERE j.queue = :queue AND j.state = 'dead' AND j.id ", in_list!(":ids"))
}

/// Deletes jobs, and wakes their holders and whoever waits for their results or their places.
async fn delete<E: Executor>(
    cx: &mut Context<E>,
    statement: &'static Statement,
    queue: &Name,
    params: &[Param<'_>],
) -> Result<u64> {
    let count = cx.execute_each(statement, params).await?;
    if count > 0 {
        cx.wake(Topic::Queue(queue.clone()));
    }
    Ok(count)
}

/// Deletes a pending or processing job, and returns whether there was one.
pub struct Cancel {
    /// The job's queue.
    pub queue: Name,
    /// The job's id.
    pub id: i64,
}

impl Operation for Cancel {
    type Output = bool;
    const NAME: &'static str = "cancel";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<bool> {
        Ok(delete(cx, &CANCEL, &self.queue, params![&self.queue, self.id]).await? > 0)
    }
}

/// Deletes a queue's jobs in one state, all or some, and returns how many.
pub struct Purge {
    /// The queue.
    pub queue: Name,
    /// The state.
    pub state: JobState,
    /// Which jobs, or `None` for all.
    pub ids: Option<Vec<i64>>,
}

impl Operation for Purge {
    type Output = u64;
    const NAME: &'static str = "purge";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<u64> {
        if let Some(ids) = &self.ids {
            let ids: Vec<_> = ids.iter().copied().map(Some).collect();
            return delete(cx, &PURGE_SOME, &self.queue, params![&self.queue, &ids, self.state as i64]).await;
        }
        let statement = match self.state {
            JobState::Pending => &PURGE_PENDING,
            JobState::Processing => &PURGE_PROCESSING,
            JobState::Dead => &PURGE_DEAD,
        };
        delete(cx, statement, &self.queue, params![&self.queue]).await
    }
}

/// Makes a queue's expired jobs dead, and returns how many. It also deletes what has outlived its
/// use: dead jobs past their retention, lapsed results and old rate entries.
pub struct Sweep(pub Name);

impl Operation for Sweep {
    type Output = u64;
    const NAME: &'static str = "sweep";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<u64> {
        let queue = &self.0;
        cx.executor.begin().await?;
        let expired = timers::bury_expired(cx, queue, true).await?;
        delete(cx, &DELETE_OLD_DEAD, queue, params![queue]).await?;
        results::delete_lapsed(cx, queue).await?;
        // A claim that is under way has an earlier time, and still needs these rows to tell when to look again.
        if controls::take_turn(cx, queue, Locked::Skip).await? {
            rate::delete_lapsed(cx, queue).await?;
        }
        Ok(expired)
    }
}

/// Returns dead jobs to pending with a fresh budget and no expiry, and returns their ids in order.
pub struct Redrive {
    /// The queue.
    pub queue: Name,
    /// Which jobs, or `None` for all.
    pub ids: Option<Vec<i64>>,
}

impl Operation for Redrive {
    type Output = Vec<i64>;
    const NAME: &'static str = "redrive";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Vec<i64>> {
        let Some(back) = cx.query(&BACK_OF_THE_LINE, &[]).await?.ints()?.pop() else {
            return Ok(Vec::new());
        };
        let statement = if self.ids.is_some() { &REDRIVE_SOME } else { &REDRIVE_ALL };
        let ids: Vec<_> = self.ids.iter().flatten().copied().map(Some).collect();
        let mut revived = cx.query(statement, params![&self.queue, back, &ids]).await?.ints()?;
        revived.sort_unstable();
        if !revived.is_empty() {
            cx.wake(Topic::Queue(self.queue.clone()));
        }
        Ok(revived)
    }
}
