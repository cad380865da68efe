//! Workers whose handler takes many jobs at once.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use quaystore_core::{
    Name,
    worker::{Bundling, Ending},
};
use serde::de::DeserializeOwned;
use tracing::Instrument;

use super::{
    builder::{Worker, WorkerBuilder},
    driver::{Finish, Member, Start},
    handler::{BoxError, after_error, after_panic, report_handled},
};
use crate::{
    Store,
    api::queue::{Claimed, Job},
    runtime::{causes, clock, telemetry::TARGET},
};

impl<T> WorkerBuilder<T> {
    /// Goes on to a worker whose handler gets up to `size` jobs at once, from 1 to 10,000. Its
    /// `concurrency` and `timeout` are then those of the handler's calls, and it prefetches nothing.
    pub fn batches(self, size: u32) -> BatchWorkerBuilder<T> {
        BatchWorkerBuilder { worker: self, size: size.max(1), wait: Duration::ZERO }
    }
}

/// The options of a worker whose handler takes many jobs at once.
#[derive(Debug)]
#[must_use = "no worker runs until `spawn` is called"]
pub struct BatchWorkerBuilder<T> {
    worker: WorkerBuilder<T>,
    size: u32,
    wait: Duration,
}

impl<T: DeserializeOwned + Send + 'static> BatchWorkerBuilder<T> {
    /// How long the first job of a batch waits for others. By default the handler gets what is ready.
    pub fn wait(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// Starts the worker, which runs each call of the handler as a task on the current Tokio runtime.
    ///
    /// The handler may settle single jobs itself. `Ok` acks the rest. `Err` or a panic retries them, and
    /// a [`PermanentError`](crate::PermanentError) makes them dead.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime, as `tokio::spawn` does.
    pub fn spawn<H, F, E>(self, handler: H) -> Worker
    where
        H: Fn(Vec<Job<T>>) -> F + Send + Sync + 'static,
        F: Future<Output = Result<(), E>> + Send + 'static,
        E: Into<BoxError>,
    {
        let queue = &self.worker.queue;
        let shared = Arc::new((handler, queue.route.on.clone(), queue.stored_name()));
        let start = Box::new(move |members, finish| {
            let shared = shared.clone();
            async move { handle(members, finish, &shared.1, &shared.2, &shared.0).await }.boxed()
        });
        let bundling = Bundling::new(Some(self.size.into()), Some(clock::millis(self.wait)));
        self.worker.launch(Start::Bundle(start), bundling.map(Some))
    }
}

/// Runs the handler on those jobs that decode, and tells `finish` how each job ended.
async fn handle<T, F, E>(
    members: Vec<Member>,
    finish: Finish,
    store: &Store,
    queue: &Name,
    handler: impl FnOnce(Vec<Job<T>>) -> F,
) where
    T: DeserializeOwned,
    F: Future<Output = Result<(), E>>,
    E: Into<BoxError>,
{
    let mut jobs = Vec::new();
    let mut called = Vec::new();
    for Member { ticket, row, claim, handling } in members {
        match catch_unwind(AssertUnwindSafe(|| Claimed::new(store, queue.clone(), claim).decode::<T>(row))) {
            Ok(Ok(job)) => {
                let (claimed, job) = job.handled(handling.clone());
                jobs.push(job);
                called.push((ticket, claimed, handling));
            }
            Ok(Err(error)) => {
                handling.failed_with(&error);
                finish(ticket, Ending::Permanent(causes::describe(&error)));
            }
            Err(panic) => finish(ticket, after_panic(&*panic, &handling)),
        }
    }
    if jobs.is_empty() {
        return;
    }

    let started = Instant::now();
    let span = tracing::info_span!(target: TARGET, "jobs", queue = &**queue, count = jobs.len());
    let attempt = async { handler(jobs).await.map_err(Into::<BoxError>::into) };
    let ended = AssertUnwindSafe(attempt).catch_unwind().instrument(span).await;
    for (ticket, claimed, handling) in called {
        claimed.flush_progress().await;
        let ending = match &ended {
            Ok(Ok(())) => Ending::Returned(claimed.result(&())),
            // An error's `Display` can panic too.
            Ok(Err(error)) => catch_unwind(AssertUnwindSafe(|| after_error(&**error, &handling)))
                .unwrap_or_else(|panic| after_panic(&*panic, &handling)),
            Err(panic) => after_panic(&**panic, &handling),
        };
        report_handled(queue, claimed.claim.id, started, &ending, &handling);
        finish(ticket, ending);
    }
}
