//! Moving jobs, and acting on all that a filter matches.

use std::time::{Duration, SystemTime};

use quaystore_core::queue::{self as rules, Action, Move};

use super::{handle::Queue, search::JobFilter};
use crate::{Matched, Result, api::call::Call, runtime::clock};

/// Where [`Queue::reschedule`] moves jobs. What is not set stays as it is.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RescheduleOptions {
    delay_ms: Option<i64>,
    run_at: Option<i64>,
    priority: Option<i64>,
}

impl RescheduleOptions {
    /// Options with nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    /// How long from now until the jobs are ready. It wins over [`run_at`](Self::run_at).
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay_ms: Some(clock::millis(delay)), ..self }
    }

    /// When the jobs are ready.
    pub fn run_at(self, time: SystemTime) -> Self {
        Self { run_at: Some(clock::epoch_ms(time)), ..self }
    }

    /// Higher runs first.
    pub fn priority(self, priority: i64) -> Self {
        Self { priority: Some(priority), ..self }
    }

    fn checked(&self) -> Result<Move> {
        Move::new(self.delay_ms, self.run_at, self.priority)
    }
}

impl<T, On: Clone> Queue<T, On> {
    /// Ends the delay or backoff of these jobs. Gives the ids of those that are pending and have not
    /// expired. The queue's controls still apply.
    pub fn run_now(&self, ids: impl IntoIterator<Item = i64>) -> Call<Vec<i64>, On> {
        self.move_jobs(ids.into_iter().collect(), Ok(Move::NOW))
    }

    /// Gives these jobs another ready time or priority. Gives the ids of those that are pending and
    /// have not expired.
    pub fn reschedule(&self, ids: impl IntoIterator<Item = i64>, options: RescheduleOptions) -> Call<Vec<i64>, On> {
        self.move_jobs(ids.into_iter().collect(), options.checked())
    }

    fn move_jobs(&self, ids: Vec<i64>, to: Result<Move>) -> Call<Vec<i64>, On> {
        self.route.clone().call(to.map(|to| rules::Reschedule { queue: self.stored_name(), ids, to }))
    }
}

/// Each of these looks at a bounded number of jobs, oldest first, and commits. Go on for as long as it
/// gives a [cursor](JobFilter::cursor). A filter with no conditions is refused, except [`JobFilter::all`].
impl<T> Queue<T> {
    /// Counts the next jobs that match.
    pub fn count_where(&self, filter: &JobFilter) -> Call<Matched> {
        self.act_on(filter, Ok(Action::Count))
    }

    /// [Redrives](Self::redrive) the next dead jobs that match.
    pub fn redrive_where(&self, filter: &JobFilter) -> Call<Matched> {
        self.act_on(filter, Ok(Action::Redrive))
    }

    /// [Cancels](Self::cancel) the next pending or processing jobs that match.
    pub fn cancel_where(&self, filter: &JobFilter) -> Call<Matched> {
        self.act_on(filter, Ok(Action::Cancel))
    }

    /// Deletes the next jobs that match, dead ones too.
    pub fn purge_where(&self, filter: &JobFilter) -> Call<Matched> {
        self.act_on(filter, Ok(Action::Purge))
    }

    /// [Ends the delay or backoff](Self::run_now) of the next pending jobs that match.
    pub fn run_now_where(&self, filter: &JobFilter) -> Call<Matched> {
        self.act_on(filter, Ok(Action::Move(Move::NOW)))
    }

    /// [Reschedules](Self::reschedule) the next pending jobs that match.
    pub fn reschedule_where(&self, filter: &JobFilter, options: RescheduleOptions) -> Call<Matched> {
        self.act_on(filter, options.checked().map(Action::Move))
    }

    fn act_on(&self, filter: &JobFilter, action: Result<Action>) -> Call<Matched> {
        let operation = action.and_then(|action| rules::Where::new(self.stored_name(), filter.checked()?, action));
        self.route.clone().call(operation)
    }
}
