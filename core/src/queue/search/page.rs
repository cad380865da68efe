//! Reading a page of the jobs that match a filter.

use serde::Serialize;

use super::{
    cursor::{Cursor, Order},
    filter::Filter,
    matching::Matcher,
    records::{JobRecord, read_records},
};
use crate::{
    Access, Context, Error, Executor, Name, Operation, Result, number, queue::lifecycle::StoredState, sort,
    sql::as_list,
};

/// Reads the next jobs that match a filter.
pub struct Search {
    queue: Name,
    filter: Filter,
    order: Order,
    cursor: Option<Cursor>,
    limit: usize,
}

/// What one [`Search`] found.
#[derive(Debug, Serialize)]
pub struct Page {
    /// The jobs, in order. There may be fewer than were asked for, or none, and yet more to come.
    pub jobs: Vec<JobRecord>,
    /// Where to go on, unless every job has been looked at.
    pub cursor: Option<String>,
}

impl Search {
    /// By default it reads up to 100 jobs, newest first or in the order of the filter's cursor.
    pub fn new(queue: Name, filter: Filter, order: Option<Order>, limit: Option<i64>) -> Result<Self> {
        filter.check()?;
        let cursor = filter.cursor.as_deref().map(Cursor::parse).transpose()?;
        if cursor.zip(order).is_some_and(|(cursor, order)| cursor.order != order) {
            return Err(Error::invalid("the cursor is from a search in the other order; start again without it"));
        }
        let limit = number::count(number::positive("the limit", limit.unwrap_or(100))?) as usize;
        Ok(Self { queue, filter, order: order.unwrap_or(Order::Newest), cursor, limit })
    }
}

impl Operation for Search {
    type Output = Page;
    const NAME: &'static str = "search";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Page> {
        let Self { queue, filter, .. } = self;
        let cursor = match self.cursor {
            Some(cursor) => cursor,
            None => Cursor::first(cx, self.order).await?,
        };
        let states = filter.narrow(StoredState::ALL);
        let in_history = filter.takes_history();
        let matcher = Matcher { queue, filter, states, in_history, takes_expired: false, cursor };
        let mut step = matcher.next(cx).await?;
        if step.ids.len() > self.limit {
            step.ids.truncate(self.limit);
            step.stopped_at = step.ids.last().copied();
        }

        let records = read_records(cx, &as_list(&step.ids)).await?;
        let mut jobs: Vec<_> = records.into_iter().map(|(_, record)| record).collect();
        // On Postgres a job may have moved on since it matched.
        jobs.retain(|record| filter.takes(record.status));
        sort::by_key(&mut jobs, |record| cursor.rank(record.job.id));
        Ok(Page { jobs, cursor: step.stopped_at.map(|id| cursor.after(id)) })
    }
}
