//! A handle's options, and a queue's stored settings.

use std::time::Duration;

use quaystore_core::{Name, number::MAX, queue as rules, rate::Rate};

use super::handle::Queue;
use crate::{
    OnDead, Result,
    api::{
        call::{Call, Route},
        rate,
        store::Store,
    },
    runtime::clock::millis,
};

/// `u32::MAX` stands for no limit.
pub(crate) fn budget(attempts: u32) -> i64 {
    if attempts == u32::MAX { MAX } else { attempts.into() }
}

/// What a handle stamps on the jobs it enqueues. An option that is not set here comes from
/// [`Queue::configure`], or else is the default.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct QueueOptions(rules::QueueOptions);

impl QueueOptions {
    /// Options with nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    /// How long a claim lasts without a heartbeat, and so how long a crashed worker's jobs wait.
    /// The default is 300 s, and 60 s for an outbox.
    pub fn visibility_timeout(self, timeout: Duration) -> Self {
        Self(rules::QueueOptions { visibility_ms: Some(millis(timeout)), ..self.0 })
    }

    /// How many claims a job gets; `u32::MAX` for no limit. The default is 3, and 5 for an outbox.
    pub fn max_attempts(self, attempts: u32) -> Self {
        Self(rules::QueueOptions { max_attempts: Some(budget(attempts)), ..self.0 })
    }

    /// The longest delay before the first retry, which doubles for each later one. The default is 5 s.
    pub fn backoff_base(self, delay: Duration) -> Self {
        Self(rules::QueueOptions { backoff_base_ms: Some(millis(delay)), ..self.0 })
    }

    /// The longest delay before any retry. The default is 1 hour.
    pub fn backoff_max(self, delay: Duration) -> Self {
        Self(rules::QueueOptions { backoff_max_ms: Some(millis(delay)), ..self.0 })
    }

    /// How long an acked job's result is kept for [`Queue::wait_for`]. By default none is.
    pub fn result_ttl(self, ttl: Duration) -> Self {
        Self(rules::QueueOptions { result_ttl_ms: Some(millis(ttl)), ..self.0 })
    }

    /// How long a dead job is kept. The default is for ever.
    pub fn dead_retention(self, retention: Duration) -> Self {
        Self(rules::QueueOptions { dead_retention_ms: Some(millis(retention)), ..self.0 })
    }
}

impl<T, On: Clone> Queue<T, On> {
    /// A handle that stamps `options` on the jobs it enqueues.
    pub fn with_options(mut self, options: QueueOptions) -> Result<Self> {
        self.rules = rules::Queue::new(self.rules.name, options.0)?;
        Ok(self)
    }
}

impl<T> Queue<T> {
    /// Changes the settings that are stored with the queue and that every process obeys. What you do
    /// not mention stays as it is, and `None` clears a setting.
    pub fn configure(&self) -> Configure {
        Configure { route: self.route.clone(), queue: self.stored_name(), changes: Ok(rules::Settings::default()) }
    }
}

/// Changes to a queue's stored settings. Await it to make them; it is a [`Call`] in all else.
#[derive(Debug)]
#[must_use = "settings change only when this is awaited"]
pub struct Configure {
    route: Route<Store>,
    queue: Name,
    changes: Result<rules::Settings>,
}

impl Configure {
    fn with(mut self, change: impl FnOnce(&mut rules::Settings)) -> Self {
        self.changes.iter_mut().next().map(change);
        self
    }

    fn with_rate(self, rate: Option<crate::Rate>, change: fn(&mut rules::Settings, Option<Rate>)) -> Self {
        match rate.map(rate::checked).transpose() {
            Ok(rate) => self.with(|settings| change(settings, rate)),
            Err(error) => Self { changes: Err(error), ..self },
        }
    }

    /// The most jobs that run at once, over all workers.
    pub fn max_running(self, limit: impl Into<Option<u32>>) -> Self {
        self.with(|settings| settings.max_running = Some(limit.into().map(i64::from)))
    }

    /// The most jobs of one key that run at once.
    pub fn max_running_per_key(self, limit: impl Into<Option<u32>>) -> Self {
        self.with(|settings| settings.max_running_per_key = Some(limit.into().map(i64::from)))
    }

    /// Whether each key's jobs run one at a time, lowest id first.
    pub fn ordered(self, ordered: bool) -> Self {
        self.with(|settings| settings.ordered = Some(ordered))
    }

    /// What a dead job does to its key's line.
    pub fn on_dead(self, on_dead: OnDead) -> Self {
        self.with(|settings| settings.on_dead = Some(on_dead))
    }

    /// How many claims may start in any window, over all workers.
    pub fn rate(self, rate: impl Into<Option<crate::Rate>>) -> Self {
        self.with_rate(rate.into(), |settings, rate| settings.rate = Some(rate))
    }

    /// How many claims of one key may start in any window.
    pub fn rate_per_key(self, rate: impl Into<Option<crate::Rate>>) -> Self {
        self.with_rate(rate.into(), |settings, rate| settings.rate_per_key = Some(rate))
    }

    /// Whether keys take turns, so that one key's backlog does not delay another's jobs.
    pub fn fair(self, fair: bool) -> Self {
        self.with(|settings| settings.fair = Some(fair))
    }

    /// How long jobs that end from now on are kept, for [`Store::job`] and [`Queue::search`]. By default none is.
    pub fn history(self, length: impl Into<Option<Duration>>) -> Self {
        self.with(|settings| settings.history_ms = Some(length.into().map(millis)))
    }

    /// The stored [`QueueOptions::visibility_timeout`].
    pub fn visibility_timeout(self, timeout: impl Into<Option<Duration>>) -> Self {
        self.with(|settings| settings.visibility_ms = Some(timeout.into().map(millis)))
    }

    /// The stored [`QueueOptions::max_attempts`].
    pub fn max_attempts(self, attempts: impl Into<Option<u32>>) -> Self {
        self.with(|settings| settings.max_attempts = Some(attempts.into().map(budget)))
    }

    /// The stored [`QueueOptions::backoff_base`].
    pub fn backoff_base(self, delay: impl Into<Option<Duration>>) -> Self {
        self.with(|settings| settings.backoff_base_ms = Some(delay.into().map(millis)))
    }

    /// The stored [`QueueOptions::backoff_max`].
    pub fn backoff_max(self, delay: impl Into<Option<Duration>>) -> Self {
        self.with(|settings| settings.backoff_max_ms = Some(delay.into().map(millis)))
    }

    /// The stored [`QueueOptions::result_ttl`].
    pub fn result_ttl(self, ttl: impl Into<Option<Duration>>) -> Self {
        self.with(|settings| settings.result_ttl_ms = Some(ttl.into().map(millis)))
    }

    /// The stored [`QueueOptions::dead_retention`].
    pub fn dead_retention(self, retention: impl Into<Option<Duration>>) -> Self {
        self.with(|settings| settings.dead_retention_ms = Some(retention.into().map(millis)))
    }
}

impl IntoFuture for Configure {
    type Output = Result<()>;
    type IntoFuture = <Call<()> as IntoFuture>::IntoFuture;

    fn into_future(self) -> Self::IntoFuture {
        self.route.call(self.changes.and_then(|changes| rules::Configure::new(self.queue, changes))).into_future()
    }
}
