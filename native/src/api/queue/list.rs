//! Paging through jobs.

use quaystore_core::{Name, queue as rules};

use super::{handle::Queue, info::JobInfo};
use crate::{
    JobState,
    api::{
        call::{Call, Route},
        call_builder::finishes_as_call,
        store::Store,
    },
};

impl<T, On: Clone> Queue<T, On> {
    /// Reads a page of jobs in order of id, without claiming them.
    pub fn list(&self) -> ListJobs<On> {
        ListJobs { route: self.route.clone(), queue: self.stored_name(), state: None, after: None, limit: None }
    }
}

/// A page of jobs about to be read. Narrow it, then await it; it is a [`Call`] in all else.
#[derive(Debug)]
#[must_use = "nothing is read until this is awaited or run"]
pub struct ListJobs<On = Store> {
    route: Route<On>,
    queue: Name,
    state: Option<JobState>,
    after: Option<i64>,
    limit: Option<i64>,
}

impl<On> ListJobs<On> {
    /// Only jobs in this state.
    pub fn state(self, state: JobState) -> Self {
        Self { state: Some(state), ..self }
    }

    /// Only jobs with a higher id. Pass the last id of one page to get the next.
    pub fn after(self, id: i64) -> Self {
        Self { after: Some(id), ..self }
    }

    /// At most this many. The default is 100, and the most is 10,000.
    pub fn limit(self, limit: u32) -> Self {
        Self { limit: Some(limit.into()), ..self }
    }

    fn into_call(self) -> Call<Vec<JobInfo>, On> {
        let Self { route, queue, state, after, limit } = self;
        route
            .call_mapped(Ok(rules::List { queue, state, after, limit }), |jobs| jobs.into_iter().map(JobInfo).collect())
    }
}

finishes_as_call!(ListJobs -> Vec<JobInfo>);
