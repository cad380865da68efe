//! Workers: starting one, and telling it to drain or stop.

use std::{error::Error, sync::Arc, time::Duration};

use futures_util::FutureExt;
use quaystore_core::{
    Name,
    number::MAX,
    timing,
    worker::{Bundling, Ending, Options, Planner},
};
use serde::{Serialize, de::DeserializeOwned};
use tokio_util::sync::CancellationToken;

use super::{
    driver::{Driver, Handlers, Start},
    handler::{self, BoxError},
};
use crate::{
    Result,
    api::queue::{Claimed, Handling, Job, JobInfo, OnError, Queue},
    runtime::{causes, clock, telemetry, worker_handle::WorkerHandle},
};

impl<T> Queue<T> {
    /// Starts on a worker for this queue.
    pub fn worker(&self) -> WorkerBuilder<T> {
        WorkerBuilder {
            queue: self.clone(),
            concurrency: 1,
            name: None,
            auto_start: true,
            timeout: None,
            prefetch: None,
            on_error: None,
            stopping: CancellationToken::new(),
        }
    }
}

/// A worker's options.
#[derive(Debug)]
#[must_use = "no worker runs until `spawn` is called"]
pub struct WorkerBuilder<T> {
    pub(super) queue: Queue<T>,
    concurrency: u32,
    name: Option<Name>,
    auto_start: bool,
    timeout: Option<Duration>,
    prefetch: Option<u32>,
    on_error: Option<OnError>,
    stopping: CancellationToken,
}

impl<T: DeserializeOwned + Send + 'static> WorkerBuilder<T> {
    /// How many handlers run at once, from 1 (the default) to 10,000. Other values are brought into
    /// that range.
    pub fn concurrency(self, concurrency: u32) -> Self {
        Self { concurrency: concurrency.max(1), ..self }
    }

    /// A name for the jobs it claims to show.
    pub fn name(self, name: &str) -> Result<Self> {
        Ok(Self { name: Some(Name::label("worker name", name)?), ..self })
    }

    /// With `false`, it claims only during [`Store::run_due`](crate::Store::run_due).
    pub fn auto_start(self, auto_start: bool) -> Self {
        Self { auto_start, ..self }
    }

    /// How long a handler may run. Then it is [signalled](Job::cancelled), its future is dropped, the attempt
    /// fails, and its slot is free. By default there is no limit. Zero counts as one millisecond.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// The most jobs to claim before there are slots for them, up to the default of 1,000. Zero turns that off.
    pub fn prefetch(self, most: u32) -> Self {
        Self { prefetch: Some(most), ..self }
    }

    /// Calls `on_error` for each attempt that fails, with the handler's own error and the job. A panic, a timeout,
    /// a payload that does not decode and a result that cannot be stored each come as an error too.
    pub fn on_error(
        self,
        on_error: impl Fn(&(dyn Error + Send + Sync + 'static), &JobInfo) + Send + Sync + 'static,
    ) -> Self {
        Self { on_error: Some(OnError(Arc::new(on_error))), ..self }
    }

    /// Starts the worker, which runs each handler as a task on the current Tokio runtime.
    ///
    /// `Ok` acks the job, with its value as the result. `Err` or a panic retries it, and a
    /// [`PermanentError`](crate::PermanentError) makes it dead. A handler may also settle the job itself.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime, as `tokio::spawn` does.
    pub fn spawn<H, F, R, E>(self, handler: H) -> Worker
    where
        H: Fn(Job<T>) -> F + Send + Sync + 'static,
        F: Future<Output = Result<R, E>> + Send + 'static,
        R: Serialize,
        E: Into<BoxError>,
    {
        let handler = Arc::new((handler, self.queue.route.on.clone(), self.queue.stored_name()));
        let start = Box::new(move |row, claim, handling: Arc<Handling>| {
            let handler = handler.clone();
            let running = async move {
                let (handler, store, queue) = &*handler;
                match Claimed::new(store, queue.clone(), claim).decode::<T>(row) {
                    Ok(job) => handler::handle(job, &handling, queue, handler).await,
                    Err(error) => {
                        handling.failed_with(&error);
                        Ending::Permanent(causes::describe(&error))
                    }
                }
            };
            running.boxed()
        });
        self.launch(Start::One(start), Ok(None))
    }

    /// It is cancelled when the worker is asked to stop.
    pub(crate) fn stopping(&self) -> CancellationToken {
        self.stopping.clone()
    }

    pub(super) fn launch(self, start: Start, bundling: Result<Option<Bundling>>) -> Worker {
        let store = self.queue.route.on.clone();
        let queue = self.queue.stored_name();
        let (handle, commands) = WorkerHandle::new(queue.clone(), self.stopping);
        let safety_poll_ms = clock::millis(store.state().options.safety_poll);
        let timeout_ms = self.timeout.map(|timeout| clock::millis(timeout).max(1));
        let options = Options {
            timeout_ms,
            prefetch: self.prefetch.map(i64::from),
            threads: Some(tokio::runtime::Handle::current().metrics().num_workers()),
            holder: None,
            suspect_turn: store.state().suspect_turn.clone(),
            bundling: None,
            monitor_id: store.state().options.monitoring.then(|| fastrand::i64(1..MAX)),
        };
        let planner = Planner::new(queue.clone(), self.name, self.concurrency.into(), safety_poll_ms);
        match planner.and_then(|planner| planner.with(Options { bundling: bundling?, ..options })) {
            Ok(planner) => {
                store.add_worker(handle.clone());
                let handlers = Handlers { start, on_error: self.on_error, timeout_ms };
                tokio::spawn(Driver::new(store, queue, planner, handlers, self.auto_start).run(commands));
            }
            Err(error) => telemetry::survived("work", &error),
        }
        Worker(handle)
    }
}

/// A running worker. Dropping it stops it as [`Worker::stop`] does, without waiting.
#[derive(Debug)]
#[must_use = "a worker stops when it is dropped"]
pub struct Worker(WorkerHandle);

impl Worker {
    /// Stops the worker, giving running handlers 30 s. See [`Worker::stop_within`].
    pub async fn stop(self) {
        self.stop_within(clock::duration(timing::STOP_TIMEOUT_MS)).await;
    }

    /// Claims no more, gives back the jobs that have not started, and waits for running handlers.
    /// After `timeout` it signals those that are left and gives their jobs back. It returns within
    /// 250 ms of that, even if the database or a handler hangs.
    ///
    /// Cancel-safe: the worker stops all the same.
    pub async fn stop_within(self, timeout: Duration) {
        self.0.stop(timeout).await;
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.0.ask_to_stop(clock::duration(timing::STOP_TIMEOUT_MS));
    }
}
