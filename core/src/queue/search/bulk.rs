//! Counting or changing a step of the jobs that match a filter.
//!
//! These go oldest first, so that redriven jobs of one key join its line in the order that they had.

use serde::Serialize;

use super::{
    candidates::Step,
    cursor::{Cursor, Order},
    filter::Filter,
    matching::Matcher,
};
use crate::{
    Access, Context, Executor, Name, Operation, Result,
    queue::lifecycle::{Move, Redrive, Reschedule, StoredState, remove},
    sort,
    sql::{as_list, params, statement},
};

statement! {
    LOCK_MATCHES(ids)
    postgres: "SELECT id FROM quaystore_jobs WHERE id = ANY(:ids) ORDER BY id FOR UPDATE"
}

statement! {
    /// `|| ''` makes the planner find the jobs by their ids.
    THOSE_OF_QUEUE(queue, ids)
    both: "
        SELECT id FROM quaystore_jobs WHERE id = {sqlite :ids}{postgres ANY(:ids)} AND queue || '' = :queue
        {added UNION ALL
            SELECT id FROM quaystore_history WHERE id = {sqlite :ids}{postgres ANY(:ids)} AND queue || '' = :queue}"
}

/// What to do with the jobs that match.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// Only count them.
    Count,
    /// Return the dead ones to pending.
    Redrive,
    /// Delete those that are not dead.
    Cancel,
    /// Delete them all, from the history too.
    Purge,
    /// Move the pending ones.
    Move(Move),
}

impl Action {
    fn applies_to(self) -> &'static [StoredState] {
        match self {
            Self::Count | Self::Purge => StoredState::ALL,
            Self::Redrive => &[StoredState::Dead],
            Self::Cancel => StoredState::LIVE,
            Self::Move(_) => StoredState::PENDING,
        }
    }
}

/// What one call did to the jobs that match a filter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Matched {
    /// How many jobs this call counted or changed. It may be 0 with more to come.
    pub count: u64,
    /// Where to go on, unless every job has been looked at.
    pub cursor: Option<String>,
}

/// Acts on the next jobs that match a filter.
pub struct Where {
    queue: Name,
    filter: Filter,
    cursor: Option<Cursor>,
    action: Action,
    /// If there are any, only these jobs can match.
    ids: Option<Vec<i64>>,
}

impl Where {
    /// Refuses a filter with no conditions, unless it says that it means all jobs.
    pub fn new(queue: Name, filter: Filter, action: Action) -> Result<Self> {
        filter.check()?;
        filter.check_is_meant()?;
        let cursor = filter.cursor.as_deref().map(Cursor::parse).transpose()?;
        Ok(Self { queue, filter, cursor, action, ids: None })
    }

    pub(crate) fn among(self, ids: Option<Vec<i64>>) -> Self {
        Self { ids, ..self }
    }

    /// The next jobs that match and that the action applies to, and the cursor for those after them.
    async fn next_step<E: Executor>(&self, cx: &mut Context<E>, locks: bool) -> Result<(Vec<i64>, Option<String>)> {
        let Self { queue, filter, .. } = self;
        let cursor = match self.cursor {
            Some(cursor) => cursor,
            None => Cursor::first(cx, Order::Oldest).await?,
        };
        let in_history = matches!(self.action, Action::Count | Action::Purge) && filter.takes_history();
        let takes_expired = matches!(self.action, Action::Purge);
        let states = filter.narrow(self.action.applies_to());
        let matcher = Matcher { queue, filter, states, in_history, takes_expired, cursor };
        let mut step = match &self.ids {
            None => matcher.next(cx).await?,
            Some(given) => {
                let mut ids = cx.query_each(&THOSE_OF_QUEUE, params![queue, &as_list(given)]).await?.ints()?;
                ids.retain(|id| cursor.covers(*id));
                sort::ascending(&mut ids);
                ids.dedup();
                matcher.keep_matches(cx, Step { ids, stopped_at: None }).await?
            }
        };
        // A job may be claimed between the match and the change. So lock the matches, and see that they still are.
        if locks && cx.on_postgres() && !step.ids.is_empty() {
            cx.executor.begin().await?;
            cx.query(&LOCK_MATCHES, params![&as_list(&step.ids)]).await?;
            step = matcher.keep_matches(cx, step).await?;
        }
        Ok((step.ids, step.stopped_at.map(|id| cursor.after(id))))
    }

    /// The jobs that the next step would act on, and the cursor after them. It locks and changes nothing.
    pub(crate) async fn preview<E: Executor>(&self, cx: &mut Context<E>) -> Result<(Vec<i64>, Option<String>)> {
        self.next_step(cx, false).await
    }

    async fn act<E: Executor>(&self, cx: &mut Context<E>, ids: Vec<i64>) -> Result<u64> {
        let queue = self.queue.clone();
        Ok(match self.action {
            _ if ids.is_empty() => 0,
            Action::Count => ids.len() as u64,
            Action::Redrive => Redrive { queue, ids: Some(ids) }.run(cx).await?.len() as u64,
            Action::Cancel => remove::cancel_locked(cx, &queue, &as_list(&ids)).await?,
            Action::Purge => remove::purge_locked(cx, &queue, &as_list(&ids)).await?,
            Action::Move(to) => Reschedule { queue, ids, to }.run(cx).await?.len() as u64,
        })
    }
}

impl Operation for Where {
    type Output = Matched;
    const NAME: &'static str = "countWhere";
    const JOINS: bool = false;

    fn name(&self) -> &'static str {
        match self.action {
            Action::Count => Self::NAME,
            Action::Redrive => "redriveWhere",
            Action::Cancel => "cancelWhere",
            Action::Purge => "purgeWhere",
            Action::Move(Move::NOW) => "runNowWhere",
            Action::Move(_) => "rescheduleWhere",
        }
    }

    fn access(&self) -> Access {
        if matches!(self.action, Action::Count) { Access::Read } else { Access::Write }
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Matched> {
        let (ids, cursor) = self.next_step(cx, self.access() == Access::Write).await?;
        Ok(Matched { count: self.act(cx, ids).await?, cursor })
    }
}
