//! The store: its backend, its workers, and closing it.

use std::{
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use quaystore_core::{Effects, Progress, schema::ReadFormat, timing};
use tokio::time::Instant;

use crate::{
    Result,
    backend::{Backend, Resumed, Sendable, Work, work},
    runtime::{StoreState, clock, locked, telemetry, worker_handle::WorkerHandle},
};

/// A handle on one database. Clones share its connections.
///
/// When the last clone and the last handle made from it are dropped, its threads and tasks end.
/// [`Store::close`] also waits for that.
#[derive(Clone)]
pub struct Store(Arc<Inner>);

struct Inner {
    state: Arc<StoreState>,
    backend: Backend,
    workers: Mutex<Vec<WorkerHandle>>,
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.state.closed.cancel();
        self.state.end_listening();
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store").finish_non_exhaustive()
    }
}

impl Store {
    pub(crate) async fn open_with(
        state: Arc<StoreState>,
        opening: impl Future<Output = Result<Backend>>,
    ) -> Result<Self> {
        let unless_opened = state.closed.clone().drop_guard();
        let backend = opening.await?;
        unless_opened.disarm();
        Ok(Self(Arc::new(Inner { state, backend, workers: Mutex::default() })))
    }

    /// Stops the store's workers, giving running handlers 30 s, and then closes it.
    /// See [`Store::close_within`].
    pub async fn close(&self) {
        self.close_within(clock::duration(timing::STOP_TIMEOUT_MS)).await;
    }

    /// Stops the store's workers as [`Worker::stop_within`](crate::Worker::stop_within) does, ends its
    /// listeners, subscriptions and runners, and closes its connections. Later calls fail as `Closed`.
    ///
    /// Before that it signals the bodies of [`Store::with_lock`], and gives them up to 5 s of what is left of
    /// `timeout` to return and release their locks.
    ///
    /// If dropped, the workers still stop, but the store may stay open.
    pub async fn close_within(&self, timeout: Duration) {
        let by = Instant::now() + clock::bounded(timeout);
        futures_util::future::join_all(self.own_workers().iter().map(|worker| worker.stop(timeout))).await;
        self.state().closing.cancel();
        let left = by - Instant::now() + clock::duration(timing::STOP_GRACE_MS);
        let patience = left.min(clock::duration(timing::LOCK_BODY_GRACE_MS));
        let _ = tokio::time::timeout(patience, self.state().lock_bodies.closed()).await;
        self.state().closed.cancel();
        self.state().end_listening();
        self.backend().close().await;
    }

    /// Copies one snapshot of a SQLite database to a new file, your own tables included, while this store and
    /// others go on working. The copy gets its name only once it is whole, and nothing is overwritten.
    ///
    /// Cancel-safe: the copy stops, and is removed. Closing the store does the same.
    pub async fn backup(&self, path: impl AsRef<Path>) -> Result<()> {
        telemetry::timed("backup", self.backend().back_up(path.as_ref(), self.state())).await
    }

    /// For the command: whether the database has this version's additions.
    #[cfg(feature = "cli")]
    #[doc(hidden)]
    pub fn has_additions(&self) -> bool {
        self.state().options.format.has_additions()
    }

    pub(crate) fn state(&self) -> &Arc<StoreState> {
        &self.0.state
    }

    pub(crate) fn backend(&self) -> &Backend {
        &self.0.backend
    }

    pub(crate) fn add_worker(&self, worker: WorkerHandle) {
        let mut workers = locked(&self.0.workers);
        workers.retain(WorkerHandle::is_alive);
        workers.push(worker);
    }

    pub(crate) fn own_workers(&self) -> Vec<WorkerHandle> {
        locked(&self.0.workers).iter().filter(|worker| worker.is_alive()).cloned().collect()
    }

    pub(crate) async fn run<O: Sendable>(&self, operation: O) -> Result<O::Output> {
        self.perform(work(operation, |output| output)).await
    }

    pub(crate) async fn perform<R: Send + 'static>(&self, work: Box<dyn Work<R>>) -> Result<R> {
        telemetry::timed(work.name(), async {
            self.check_format().await?;
            if !work.repeats() {
                return Ok(self.commit(work).await?.0);
            }
            let work: Arc<dyn Work<R>> = work.into();
            let mut progress = Progress::default();
            loop {
                let (output, effects) = self.commit(Box::new(Resumed(work.clone(), progress))).await?;
                if !effects.cut_short {
                    return Ok(output);
                }
                progress = effects.progress;
            }
        })
        .await
    }

    async fn commit<R: Send + 'static>(&self, work: Box<dyn Work<R>>) -> Result<(R, Effects)> {
        let (output, mut effects) = self.backend().perform(work).await?;
        telemetry::report(effects.events.drain(..));
        Ok((output, effects))
    }

    /// Now and then, makes sure that no newer version has migrated the database, and looks for the additions.
    pub(crate) async fn check_format(&self) -> Result<()> {
        let options = &self.state().options;
        let now_ms = options.host_time_ms();
        if options.format.is_due(now_ms) {
            let (format, _) = self.commit(work(ReadFormat, |format| format)).await?;
            options.format.saw(format, now_ms);
        }
        Ok(())
    }
}
