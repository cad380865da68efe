//! Workers: starting one, and telling it to drain or stop.

mod driver;
mod handler;

use std::{sync::Arc, time::Duration};

use driver::{Command, Driver};
use futures_util::FutureExt;
use handler::BoxError;
pub(crate) use handler::describe;
pub use handler::{HandlerResult, PermanentError};
use quaystore_core::{Name, timing, worker::Planner};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};

use crate::{Job, Queue, Result, clock, queue::Claimed, telemetry};

impl<T> Queue<T> {
    /// Starts on a worker for this queue.
    pub fn worker(&self) -> WorkerBuilder<T> {
        WorkerBuilder { queue: self.clone(), concurrency: 1, name: None, auto_start: true }
    }
}

/// A worker's options.
#[derive(Debug)]
#[must_use = "no worker runs until `spawn` is called"]
pub struct WorkerBuilder<T> {
    queue: Queue<T>,
    concurrency: u32,
    name: Option<Name>,
    auto_start: bool,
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

    /// Starts the worker, which runs each handler as a task on the current Tokio runtime.
    ///
    /// `Ok` acks the job, with its value as the result. `Err` or a panic retries it, and a
    /// [`PermanentError`] makes it dead. A handler may also settle the job itself.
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
        let (store, queue) = (self.queue.via.on.clone(), self.queue.stored_name());
        let (commands, inbox) = mpsc::unbounded_channel();
        let remote = Remote { queue: queue.clone(), commands };
        let safety_poll_ms = clock::millis(store.shared().options.safety_poll);
        let handler = Arc::new((handler, store.clone(), queue.clone()));
        let start = Box::new(move |row, claim, handling| {
            let handler = handler.clone();
            let running = async move {
                let (handler, store, queue) = &*handler;
                match Claimed::new(store, queue.clone(), claim).decode::<T>(row) {
                    Ok(job) => handler::handle(job.handled(handling), queue, handler).await,
                    Err(failure) => Some(failure),
                }
            };
            running.boxed()
        });
        match Planner::new(queue.clone(), self.name, self.concurrency.into(), safety_poll_ms) {
            Ok(planner) => {
                store.add_worker(remote.clone());
                tokio::spawn(Driver::new(store, queue, planner, start, self.auto_start).run(inbox));
            }
            Err(error) => telemetry::survived("work", &error),
        }
        Worker(remote)
    }
}

/// A running worker. Dropping it stops it as [`Worker::stop`] does, without waiting.
#[derive(Debug)]
#[must_use = "a worker stops when it is dropped"]
pub struct Worker(Remote);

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

/// The way to a worker's task. It does not keep the store open.
#[derive(Clone, Debug)]
pub(crate) struct Remote {
    pub(crate) queue: Name,
    commands: mpsc::UnboundedSender<Command>,
}

impl Remote {
    pub(crate) fn is_alive(&self) -> bool {
        !self.commands.is_closed()
    }

    fn ask_to_stop(&self, timeout: Duration) {
        let _ = self.commands.send(Command::Stop { by: Instant::now() + clock::bounded(timeout) });
    }

    pub(crate) async fn stop(&self, timeout: Duration) {
        self.ask_to_stop(timeout);
        self.commands.closed().await;
    }

    /// Runs the worker until nothing is ready or `until`, and gives how many jobs it finished.
    pub(crate) async fn drain(&self, until: Instant) -> u64 {
        let (reply, ran) = oneshot::channel();
        let _ = self.commands.send(Command::Drain { until, reply });
        ran.await.unwrap_or(0)
    }
}
