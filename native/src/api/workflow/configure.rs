//! A workflow's stored settings.

use std::time::Duration;

use super::handle::Workflow;
use crate::{Configure, Rate};

impl<I, O> Workflow<I, O> {
    /// Changes the settings that are stored with the workflow and that every process obeys. What you do not mention
    /// stays as it is, and `None` clears a setting.
    pub fn configure(&self) -> ConfigureWorkflow {
        ConfigureWorkflow(self.queue.configure())
    }
}

/// Changes to a workflow's stored settings. Await it to make them; it is a [`Call`](crate::Call) in all else.
///
/// They bind its runs as a queue's bind its jobs. A limit counts the runs that are not waiting.
#[derive(Debug)]
#[must_use = "settings change only when this is awaited"]
pub struct ConfigureWorkflow(Configure);

impl ConfigureWorkflow {
    /// The most runs that workers have at once.
    pub fn max_running(self, limit: impl Into<Option<u32>>) -> Self {
        Self(self.0.max_running(limit))
    }

    /// The most runs of one key that workers have at once.
    pub fn max_running_per_key(self, limit: impl Into<Option<u32>>) -> Self {
        Self(self.0.max_running_per_key(limit))
    }

    /// Whether each key's runs go one at a time, in the order of their starts.
    pub fn ordered(self, ordered: bool) -> Self {
        Self(self.0.ordered(ordered))
    }

    /// How many runs may begin or resume in any window, over all workers.
    pub fn rate(self, rate: impl Into<Option<Rate>>) -> Self {
        Self(self.0.rate(rate))
    }

    /// How many runs of one key may begin or resume in any window.
    pub fn rate_per_key(self, rate: impl Into<Option<Rate>>) -> Self {
        Self(self.0.rate_per_key(rate))
    }

    /// Whether keys take turns, so that one key's backlog does not delay another's runs.
    pub fn fair(self, fair: bool) -> Self {
        Self(self.0.fair(fair))
    }

    /// The stored [`WorkflowOptions::visibility_timeout`](crate::WorkflowOptions::visibility_timeout).
    pub fn visibility_timeout(self, timeout: impl Into<Option<Duration>>) -> Self {
        Self(self.0.visibility_timeout(timeout))
    }

    /// The stored [`WorkflowOptions::backoff_base`](crate::WorkflowOptions::backoff_base).
    pub fn backoff_base(self, delay: impl Into<Option<Duration>>) -> Self {
        Self(self.0.backoff_base(delay))
    }

    /// The stored [`WorkflowOptions::backoff_max`](crate::WorkflowOptions::backoff_max).
    pub fn backoff_max(self, delay: impl Into<Option<Duration>>) -> Self {
        Self(self.0.backoff_max(delay))
    }
}

impl IntoFuture for ConfigureWorkflow {
    type Output = <Configure as IntoFuture>::Output;
    type IntoFuture = <Configure as IntoFuture>::IntoFuture;

    fn into_future(self) -> Self::IntoFuture {
        self.0.into_future()
    }
}
