//! Finding jobs by what they hold.

use quaystore_core::{Name, queue as rules};

use super::{handle::Queue, record::JobRecord};
use crate::{
    JobStatus, Result,
    api::{
        call::{Call, Route},
        call_builder::finishes_as_call,
        store::Store,
    },
};

/// Which jobs a [search](Queue::search) finds, or a call such as [`Queue::redrive_where`] acts on.
/// A job matches if it meets every condition.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct JobFilter {
    /// Without the key, which is checked only when the filter is used.
    rules: rules::Filter,
    key: Option<String>,
}

impl JobFilter {
    /// A filter with no conditions yet. Only a search takes it like that.
    pub fn new() -> Self {
        Self::default()
    }

    /// A filter that is meant to match every job.
    pub fn all() -> Self {
        Self { rules: rules::Filter { all: true, ..Default::default() }, key: None }
    }

    /// Jobs with this status. Call it again to take another as well.
    pub fn status(mut self, status: JobStatus) -> Self {
        self.rules.statuses.get_or_insert_default().push(status);
        self
    }

    /// Jobs with this key.
    pub fn key(self, key: &str) -> Self {
        Self { key: Some(key.to_owned()), ..self }
    }

    /// Jobs whose last error contains this text. Case counts.
    pub fn error(mut self, text: &str) -> Self {
        self.rules.error = Some(text.to_owned());
        self
    }

    /// Jobs whose payload's JSON text, as it is stored, contains this text. Case counts.
    pub fn payload(mut self, text: &str) -> Self {
        self.rules.payload = Some(text.to_owned());
        self
    }

    /// Goes on from where the call that gave this cursor stopped. `None` is the start.
    pub fn cursor(mut self, cursor: impl Into<Option<String>>) -> Self {
        self.rules.cursor = cursor.into();
        self
    }

    pub(super) fn checked(&self) -> Result<rules::Filter> {
        let key = self.key.as_deref().map(|key| Name::label("key", key)).transpose()?;
        Ok(rules::Filter { key, ..self.rules.clone() })
    }
}

impl<T, On: Clone> Queue<T, On> {
    /// Reads the next jobs that match, newest first. One call looks at a bounded number of jobs, so a
    /// page may be short or empty, and yet not the last: go on for as long as it has a cursor.
    pub fn search(&self, filter: &JobFilter) -> SearchJobs<On> {
        let filter = filter.clone();
        SearchJobs { route: self.route.clone(), queue: self.stored_name(), filter, order: None, limit: None }
    }
}

/// A search about to be made. Set its options, then await it; it is a [`Call`] in all else.
#[derive(Debug)]
#[must_use = "nothing is read until this is awaited or run"]
pub struct SearchJobs<On = Store> {
    route: Route<On>,
    queue: Name,
    filter: JobFilter,
    order: Option<rules::Order>,
    limit: Option<i64>,
}

impl<On> SearchJobs<On> {
    /// Goes from the lowest id up.
    pub fn oldest_first(self) -> Self {
        Self { order: Some(rules::Order::Oldest), ..self }
    }

    /// At most this many. The default is 100.
    pub fn limit(self, limit: u32) -> Self {
        Self { limit: Some(limit.into()), ..self }
    }

    fn into_call(self) -> Call<JobPage, On> {
        let Self { route, queue, filter, order, limit } = self;
        let search = filter.checked().and_then(|filter| rules::Search::new(queue, filter, order, limit));
        route.call_mapped(search, |page| JobPage {
            jobs: page.jobs.into_iter().map(JobRecord::new).collect(),
            cursor: page.cursor,
        })
    }
}

finishes_as_call!(SearchJobs -> JobPage);

/// What one call of [`Queue::search`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobPage {
    /// The jobs, in order.
    pub jobs: Vec<JobRecord>,
    /// Where to [go on](JobFilter::cursor), unless every job has been looked at.
    pub cursor: Option<String>,
}
