//! Schedules that start runs.

use serde::Serialize;

use super::handle::Workflow;
use crate::{Missed, NewSchedule, api::store::Store};

impl Store {
    /// As [`Store::schedule`], but each boundary starts a run of `workflow`.
    pub fn schedule_workflow<I: Serialize, O>(
        &self,
        name: &str,
        spec: &str,
        workflow: &Workflow<I, O>,
        input: &I,
    ) -> NewWorkflowSchedule {
        NewWorkflowSchedule(self.schedule(name, spec, &workflow.queue, input))
    }
}

/// A schedule of runs, about to be registered. Set its options, then await it; it is a [`Call`](crate::Call) in all else.
#[derive(Debug)]
#[must_use = "nothing is scheduled until this is awaited"]
pub struct NewWorkflowSchedule(NewSchedule);

impl NewWorkflowSchedule {
    /// The IANA zone that cron is read in. The default is UTC.
    pub fn time_zone(self, zone: &str) -> Self {
        Self(self.0.time_zone(zone))
    }

    /// What to do about boundaries that pass while no runner runs.
    pub fn missed(self, missed: Missed) -> Self {
        Self(self.0.missed(missed))
    }

    /// Its runs' priority.
    pub fn priority(self, priority: i64) -> Self {
        Self(self.0.priority(priority))
    }

    /// Its runs' key.
    pub fn key(self, key: &str) -> Self {
        Self(self.0.key(key))
    }

    /// Its runs' dedupe key. While a run with it has not ended, a boundary starts no other.
    pub fn dedupe_key(self, key: &str) -> Self {
        Self(self.0.dedupe_key(key))
    }
}

impl IntoFuture for NewWorkflowSchedule {
    type Output = <NewSchedule as IntoFuture>::Output;
    type IntoFuture = <NewSchedule as IntoFuture>::IntoFuture;

    fn into_future(self) -> Self::IntoFuture {
        self.0.into_future()
    }
}
