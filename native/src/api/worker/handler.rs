//! Calling a user's handler, and turning whatever it does into an ending.

use std::{any::Any, error::Error, fmt, panic::AssertUnwindSafe, sync::Arc, time::Instant};

use futures_util::FutureExt;
use quaystore_core::{
    queue::KeepAlive,
    worker::{Ending, Settled},
};
use serde::{Serialize, de::DeserializeOwned};
use tracing::Instrument;

use crate::{
    Result,
    api::{
        queue::{Handling, Job, Queue},
        renewal,
    },
    runtime::{
        causes,
        telemetry::{self, TARGET},
    },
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

/// How a handler or a step's body ends with this error.
pub(crate) fn ending_of(error: &(dyn Error + 'static)) -> Ending {
    let text = causes::describe(error);
    let is_permanent = causes::chain(error).any(<dyn Error>::is::<Permanent>);
    if is_permanent { Ending::Permanent(text) } else { Ending::Threw(text) }
}

pub(super) fn after_error(error: &(dyn Error + Send + Sync + 'static), handling: &Handling) -> Ending {
    handling.failed_with(error);
    ending_of(error)
}

pub(super) fn after_panic(panic: &(dyn Any + Send), handling: &Handling) -> Ending {
    after_error(&*panic_error("the handler", panic), handling)
}

/// The error for a panic in `what`.
pub(crate) fn panic_error(what: &str, panic: &(dyn Any + Send)) -> BoxError {
    let message = if let Some(message) = panic.downcast_ref::<String>() {
        message.clone()
    } else if let Some(message) = panic.downcast_ref::<&str>() {
        (*message).to_owned()
    } else if let Some(error) = panic.downcast_ref::<BoxError>() {
        causes::describe(&**error).as_str().to_owned()
    } else {
        "no message".to_owned()
    };
    format!("{what} panicked: {message}").into()
}

/// Runs a handler, and gives how it ended.
pub(super) async fn handle<T, F, R, E>(
    job: Job<T>,
    handling: &Arc<Handling>,
    queue: &str,
    handler: impl FnOnce(Job<T>) -> F,
) -> Ending
where
    F: Future<Output = Result<R, E>>,
    R: Serialize,
    E: Into<BoxError>,
{
    let (claimed, job) = job.handled(handling.clone());
    let id = job.id();
    let attempts = job.attempts();
    let started = Instant::now();
    let attempt = async {
        match handler(job).await {
            Ok(value) => Ending::Returned(claimed.result(&value).inspect_err(|error| handling.failed_with(error))),
            Err(error) => after_error(&*error.into(), handling),
        }
    };
    let span = tracing::info_span!(target: TARGET, "job", queue, id, attempts);
    let ending = AssertUnwindSafe(attempt).catch_unwind().instrument(span).await;
    let ending = ending.unwrap_or_else(|panic| after_panic(&*panic, handling));
    claimed.flush_progress().await;
    report_handled(queue, id, started, &ending, handling);
    ending
}

pub(super) fn report_handled(queue: &str, id: i64, started: Instant, ending: &Ending, handling: &Handling) {
    let settled = handling.settled();
    tracing::debug!(
        target: TARGET,
        event = "handled",
        name = queue,
        id,
        duration_ms = telemetry::elapsed_ms(started),
        detail = ending.clone().outcome(settled).map_or("settled", |outcome| outcome.name()),
    );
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
        let lease = job.visibility_timeout();
        let handling = Arc::new(Handling::new(None));
        let (claimed, job) = job.handled(handling.clone());
        let keep_alive = || self.route.clone().call(Ok(KeepAlive(claimed.claim)));
        let heartbeats = async {
            let closed = &self.route.state.closed;
            match closed.run_until_cancelled(renewal::until_lost(lease, asked_at, keep_alive)).await {
                Some(()) => handling.lose(),
                None => handling.abandon(),
            }
            std::future::pending().await
        };
        let ending = tokio::select! {
            ending = handle(job, &handling, &self.rules.name, handler) => ending,
            never = heartbeats => never,
        };
        let settled = handling.settled();
        // Settling a job that was acked in a transaction would be reported as stale work.
        if let Some(outcome) = ending.outcome(settled)
            && (settled == Settled::No || keep_alive().await?)
        {
            let warning = settled.warning_if_landed(&outcome, &self.rules.name, claimed.claim.id);
            if claimed.settle(outcome).await? {
                telemetry::report(warning);
            }
        }
        Ok(true)
    }
}
