//! Finding runs by their status.

use quaystore_core::{Name, workflow as rules};

use super::{handle::Workflow, info::RunInfo};
use crate::{
    Result, RunStatus,
    api::{
        call::{Call, Route},
        store::Store,
    },
};

impl<I, O> Workflow<I, O> {
    /// Finds runs, newest first. A page may be short or empty and yet not the last, so go on while it has a cursor.
    pub fn search(&self) -> SearchRuns {
        let route = self.queue.route.clone();
        SearchRuns { route, queue: self.queue.stored_name(), statuses: None, cursor: None, limit: None }
    }
}

/// A search about to be made. Set its options, then await it; it is a [`Call`] in all else.
#[derive(Debug)]
#[must_use = "nothing is searched until this is awaited"]
pub struct SearchRuns {
    route: Route<Store>,
    queue: Name,
    statuses: Option<Vec<RunStatus>>,
    cursor: Option<String>,
    limit: Option<i64>,
}

impl SearchRuns {
    /// Only runs with this status. Call it again to take others too.
    pub fn status(mut self, status: RunStatus) -> Self {
        self.statuses.get_or_insert_default().push(status);
        self
    }

    /// Goes on from the cursor of the page before.
    pub fn cursor(self, cursor: impl Into<Option<String>>) -> Self {
        Self { cursor: cursor.into(), ..self }
    }

    /// The most runs to give. The default is 100.
    pub fn limit(self, limit: u32) -> Self {
        Self { limit: Some(limit.into()), ..self }
    }
}

impl IntoFuture for SearchRuns {
    type Output = Result<RunPage>;
    type IntoFuture = <Call<RunPage> as IntoFuture>::IntoFuture;

    fn into_future(self) -> Self::IntoFuture {
        let search = rules::SearchRuns::new(self.queue, self.statuses, self.cursor.as_deref(), self.limit);
        let call = self.route.call_mapped(search, |page| RunPage {
            runs: page.runs.into_iter().map(RunInfo).collect(),
            cursor: page.cursor,
        });
        call.into_future()
    }
}

/// Some of the runs that match.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunPage {
    /// The runs.
    pub runs: Vec<RunInfo>,
    /// Where to [go on](SearchRuns::cursor), unless every run has been looked at.
    pub cursor: Option<String>,
}
