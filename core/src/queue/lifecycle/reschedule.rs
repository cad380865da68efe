//! Giving pending jobs another ready time or priority.
//!
//! A held job becomes ready or waiting like any other, and the next claim that meets it judges it afresh.

use super::transition::{Transition, announce};
use crate::{
    Context, Error, Executor, Name, Operation, Result,
    number::{exact, saturate},
    sort,
    sql::{params, statement},
};

statement! {
    /// A follow-up goes on waiting for the job ahead of it, and an expired job is left for a sweep.
    /// With a NULL `run_at` the job keeps its own, unless that is after `latest`.
    /// A ready time before the last claim is what marks a suspect, so no other job is given one.
    MOVE(queue, ids, run_at, latest, priority)
    both: "
        UPDATE quaystore_jobs SET
            priority = coalesce(:priority, priority),
            run_at = CASE WHEN :run_at < claimed_at AND claimed_at <= run_at THEN claimed_at
                WHEN run_at > :latest THEN :latest ELSE coalesce(:run_at, run_at) END,
            state = CASE WHEN follow_up = 1 OR coalesce(:run_at, :latest, run_at) > :now THEN 'waiting' ELSE 'ready' END,
            due_at = CASE WHEN follow_up = 1 THEN :never
                WHEN coalesce(:run_at, :latest, run_at) > :now THEN coalesce(:run_at, run_at) END
        WHERE id = {sqlite :ids}{postgres ANY(:ids)} AND queue = :queue
            AND {shown_state} = 0 AND coalesce(expires_at, :never) > :now
        RETURNING id"
}

statement! {
    /// The triggers do not watch the priority, and a ready job that loses some may fall behind a held one.
    CHECK_KEYS(ids)
    both: "
        INSERT INTO quaystore_key_checks (queue, key, due_at)
        SELECT j.queue, j.key, 0 FROM quaystore_jobs j
        WHERE j.id = {sqlite :ids}{postgres ANY(:ids)} AND j.key IS NOT NULL
            {sqlite AND EXISTS (
                SELECT 1 FROM quaystore_jobs k INDEXED BY quaystore_jobs_key
                WHERE k.queue = j.queue AND k.state = 'held' AND k.key = j.key)}"
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ReadyTime {
    Unchanged,
    /// A job that is ready already keeps its place.
    NoLaterThanNow,
    After {
        delay_ms: i64,
    },
    At(i64),
}

/// Where to move jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    ready: ReadyTime,
    priority: Option<i64>,
}

impl Move {
    /// Ends their delays and backoffs.
    pub const NOW: Self = Self { ready: ReadyTime::NoLaterThanNow, priority: None };

    /// What is `None` stays as it is. As for an enqueue, the delay wins over `run_at`.
    pub fn new(delay_ms: Option<i64>, run_at: Option<i64>, priority: Option<i64>) -> Result<Self> {
        let ready = match (delay_ms, run_at) {
            (Some(delay_ms), _) => ReadyTime::After { delay_ms: saturate(delay_ms) },
            (None, Some(at)) => ReadyTime::At(saturate(at)),
            (None, None) if priority.is_some() => ReadyTime::Unchanged,
            (None, None) => {
                return Err(Error::invalid("there is nothing to change; give a delay, a time or a priority"));
            }
        };
        Ok(Self { ready, priority: priority.map(|priority| exact("the priority", priority)).transpose()? })
    }
}

/// Moves those of some jobs that are pending and have not expired, and returns their ids in order.
pub struct Reschedule {
    /// The queue.
    pub queue: Name,
    /// Which jobs.
    pub ids: Vec<i64>,
    /// Where to.
    pub to: Move,
}

impl Operation for Reschedule {
    type Output = Vec<i64>;
    const NAME: &'static str = "reschedule";

    fn name(&self) -> &'static str {
        if self.to == Move::NOW { "runNow" } else { Self::NAME }
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Vec<i64>> {
        cx.executor.begin().await?;
        let now = cx.now().await?;
        let (run_at, latest) = match self.to.ready {
            ReadyTime::Unchanged => (None, None),
            ReadyTime::NoLaterThanNow => (None, Some(now)),
            ReadyTime::After { delay_ms } => (Some(saturate(now + delay_ms)), None),
            ReadyTime::At(at) => (Some(at), None),
        };
        let ids: Vec<_> = self.ids.iter().copied().map(Some).collect();
        let params = params![&self.queue, &ids, run_at, latest, self.to.priority];
        let mut moved = cx.query_each(&MOVE, params).await?.ints()?;
        sort::ascending(&mut moved);
        moved.dedup();
        if self.to.priority.is_some() {
            let ids: Vec<_> = moved.iter().copied().map(Some).collect();
            cx.execute_each(&CHECK_KEYS, params![&ids]).await?;
        }
        if !moved.is_empty() {
            announce(cx, &self.queue, Transition::Moved);
        }
        Ok(moved)
    }
}
