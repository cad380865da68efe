//! Calling a user's handler, and turning whatever it does into an outcome.

use std::{
    any::Any,
    error::Error,
    fmt,
    panic::AssertUnwindSafe,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Instant,
};

use futures_util::FutureExt;
use quaystore_core::{
    ErrorText,
    queue::{KeepAlive, Outcome},
};
use serde::{Serialize, de::DeserializeOwned};
use tracing::Instrument;

use crate::{
    Job, Queue, Result,
    queue::{Claimed, Handling},
    renewal,
    telemetry::{self, TARGET},
};

pub(super) type BoxError = Box<dyn Error + Send + Sync>;

/// A result that any error converts into. End a handler that uses `?` with `HandlerResult::Ok(())`.
pub type HandlerResult<T = ()> = Result<T, BoxError>;

/// An error that no retry can mend. A handler that returns one, or an error whose
/// [`source`](Error::source) chain holds one, makes its job dead at once.
#[derive(Debug)]
pub struct PermanentError(Permanent);

/// The mark is a source of its own because `anyhow`, once boxed, shows only the sources of what it holds.
#[derive(Debug)]
struct Permanent(BoxError);

impl PermanentError {
    /// Marks an error, or a message, as permanent.
    pub fn new(error: impl Into<BoxError>) -> Self {
        Self(Permanent(error.into()))
    }
}

impl fmt::Display for PermanentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Error for PermanentError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.0)
    }
}

impl fmt::Display for Permanent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Error for Permanent {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source()
    }
}

fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source()).take(16)
}

/// An error's message, followed by those of its causes that it does not repeat.
pub(crate) fn describe(error: &(dyn Error + 'static)) -> ErrorText {
    let text = chain(error)
        .map(ToString::to_string)
        .reduce(|all, next| if all.contains(&next) { all } else { format!("{all}: {next}") });
    ErrorText::new(&text.unwrap_or_default())
}

fn after_error(error: &(dyn Error + 'static)) -> Outcome {
    let text = Some(describe(error));
    if chain(error).any(<dyn Error>::is::<Permanent>) { Outcome::Fail(text) } else { Outcome::Retry(text, None) }
}

pub(super) fn after_panic(panic: &(dyn Any + Send)) -> Outcome {
    let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    Outcome::Retry(Some(ErrorText::new(&format!("the handler panicked: {}", message.unwrap_or("no message")))), None)
}

/// Runs a handler, and gives what is to become of its job unless it has settled the job itself.
pub(super) async fn handle<T, F, R, E>(
    (claimed, job): (Claimed, Job<T>),
    queue: &str,
    handler: impl FnOnce(Job<T>) -> F,
) -> Option<Outcome>
where
    F: Future<Output = Result<R, E>>,
    R: Serialize,
    E: Into<BoxError>,
{
    let (id, attempts, started) = (job.id(), job.attempts(), Instant::now());
    let attempt = async {
        match handler(job).await {
            Ok(value) => Outcome::done(claimed.result(&value)),
            Err(error) => after_error(&*error.into()),
        }
    };
    let span = tracing::info_span!(target: TARGET, "job", queue, id, attempts);
    let outcome = AssertUnwindSafe(attempt).catch_unwind().instrument(span).await;
    let outcome = outcome.unwrap_or_else(|panic| after_panic(&*panic));
    let outcome = claimed.handling.is_none_or(|handling| !handling.settled.load(SeqCst)).then_some(outcome);
    let detail = outcome.as_ref().map_or("settled", Outcome::name);
    tracing::debug!(target: TARGET, event = "handled", name = queue, id, duration_ms = telemetry::elapsed_ms(started), detail);
    outcome
}

impl<T: DeserializeOwned> Queue<T> {
    /// Claims one job and runs `handler` on it as a worker would: with heartbeats, an ack on success
    /// and a retry on failure. Gives whether there was a job.
    ///
    /// Not cancel-safe: the job of a dropped call waits out its visibility timeout.
    pub async fn run_once<F, R, E>(&self, handler: impl FnOnce(Job<T>) -> F) -> Result<bool>
    where
        F: Future<Output = Result<R, E>>,
        R: Serialize,
        E: Into<BoxError>,
    {
        let asked_at = tokio::time::Instant::now();
        let Some(job) = self.claim_one().await? else { return Ok(false) };
        let (lease, handling) = (job.visibility_timeout(), Arc::new(Handling::default()));
        let (claimed, job) = job.handled(handling.clone());
        let keep_alive = || self.via.clone().call(Ok(KeepAlive(claimed.claim)));
        let heartbeats = async {
            renewal::until_lost(lease, asked_at, keep_alive).await;
            handling.lose();
            std::future::pending().await
        };
        let outcome = tokio::select! {
            outcome = handle((claimed.clone(), job), &self.rules.name, handler) => outcome,
            never = heartbeats => never,
        };
        // Settling a job that was acked in a transaction would be reported as stale work.
        if let Some(outcome) = outcome
            && (!handling.maybe_settled.load(SeqCst) || keep_alive().await?)
        {
            claimed.settle(outcome).await?;
        }
        Ok(true)
    }
}
