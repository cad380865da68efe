//! The store: opening, closing, and the way to everything else.

use std::{
    ffi::OsStr,
    sync::{Arc, Mutex},
    time::Duration,
};

use quaystore_core::{Name, stats::ReadStats, timing};

use crate::{
    Call, Queue, Result, Row, StoreBuilder, Stream, ToSql, Transaction,
    call::Via,
    clock,
    engine::{Engine, Sendable, Shared, Work, on_either, work},
    locked,
    stats::Stats,
    telemetry,
    worker::Remote,
};

/// A handle on one database. Clones share its connections.
///
/// When the last clone and the last handle made from it are dropped, its threads and tasks end.
/// [`Store::close`] also waits for that.
#[derive(Clone)]
pub struct Store(Arc<Inner>);

struct Inner {
    shared: Arc<Shared>,
    engine: Engine,
    workers: Mutex<Vec<Remote>>,
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.shared.closed.cancel();
        self.shared.go_deaf();
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store").finish_non_exhaustive()
    }
}

impl Store {
    /// Opens a SQLite file, `":memory:"`, or a `postgres://` URL, and installs or migrates
    /// quaystore's tables there. A path is a plain path, never a URI.
    ///
    /// Cancel-safe: a migration happens whole or not at all.
    pub async fn open(location: impl AsRef<OsStr>) -> Result<Self> {
        Self::builder().open(location).await
    }

    /// Starts on options for opening a store.
    pub fn builder() -> StoreBuilder {
        StoreBuilder::default()
    }

    pub(crate) async fn open_with(options: StoreBuilder, location: &OsStr) -> Result<Self> {
        let shared = Shared::new(options);
        let unless_opened = shared.closed.clone().drop_guard();
        let engine = Engine::open(location, &shared).await?;
        unless_opened.disarm();
        Ok(Self(Arc::new(Inner { shared, engine, workers: Mutex::default() })))
    }

    /// A handle on the queue `name`, whose payloads are `T`. Nothing needs registering.
    pub fn queue<T>(&self, name: &str) -> Result<Queue<T>> {
        Queue::new(self.via(), Name::new("queue name", name)?)
    }

    /// A handle on the outbox `name`: a queue apart from the others, with defaults that suit
    /// delivery to another system (5 attempts, claims of 60 s).
    pub fn outbox<T>(&self, name: &str) -> Result<Queue<T>> {
        Queue::new(self.via(), Name::outbox(name)?)
    }

    /// A handle on the stream `name`, whose payloads are `T`.
    pub fn stream<T>(&self, name: &str) -> Result<Stream<T>> {
        Stream::new(self.via(), name)
    }

    /// Begins a transaction for your own SQL and the store's writes. On SQLite it holds the write
    /// lock until it ends, so other writes wait, up to the lock timeout.
    ///
    /// Cancel-safe: a transaction that nobody received is rolled back.
    pub async fn begin(&self) -> Result<Transaction> {
        telemetry::timed("begin", Transaction::begin(self)).await
    }

    /// Runs one statement of your own in a transaction of its own, as [`Transaction::execute`] does.
    ///
    /// If dropped, it may have committed.
    pub async fn execute(&self, sql: &str, params: &[&dyn ToSql]) -> Result<u64> {
        let tx = self.begin().await?;
        let changed = tx.execute(sql, params).await;
        tx.end(changed).await
    }

    /// Runs several statements of your own in one transaction, as [`Transaction::execute_batch`] does.
    ///
    /// If dropped, they may have committed.
    pub async fn execute_batch(&self, sql: &str) -> Result<()> {
        let tx = self.begin().await?;
        let ran = tx.execute_batch(sql).await;
        tx.end(ran).await
    }

    /// Runs one query of your own in a transaction of its own, as [`Transaction::query`] does. One that
    /// only reads a SQLite file waits for no writer. It may run on any connection, so use `RETURNING` or a
    /// transaction in place of `last_insert_rowid()` and temporary tables.
    ///
    /// If dropped, it may have committed.
    pub async fn query(&self, sql: &str, params: &[&dyn ToSql]) -> Result<Vec<Row>> {
        #[cfg(feature = "sqlite")]
        #[allow(irrefutable_let_patterns, reason = "it is not, with both engines")]
        if let Engine::Sqlite(engine) = self.engine()
            && let Some(rows) = engine.read(crate::value::OwnSql::new(sql, params)?).await?
        {
            return Ok(rows);
        }
        let tx = self.begin().await?;
        let rows = tx.query(sql, params).await;
        tx.end(rows).await
    }

    /// Counts what is in the store. Its cost grows with the number of jobs.
    pub fn stats(&self) -> Call<Stats> {
        self.via().call(Ok(ReadStats))
    }

    /// Stops the store's workers, giving running handlers 30 s, and then closes it.
    /// See [`Store::close_within`].
    pub async fn close(&self) {
        self.close_within(clock::duration(timing::STOP_TIMEOUT_MS)).await;
    }

    /// Stops the store's workers as [`Worker::stop_within`](crate::Worker::stop_within) does, ends its
    /// listeners, subscriptions and runners, and closes its connections. Later calls fail as `Closed`.
    ///
    /// If dropped, the workers still stop, but the store may stay open.
    pub async fn close_within(&self, timeout: Duration) {
        futures_util::future::join_all(self.workers().iter().map(|worker| worker.stop(timeout))).await;
        self.shared().closed.cancel();
        self.shared().go_deaf();
        on_either!(Engine, self.engine(), engine => engine.close().await);
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.0.shared
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.0.engine
    }

    pub(crate) fn via(&self) -> Via<Self> {
        Via { shared: self.shared().clone(), on: self.clone() }
    }

    pub(crate) fn add_worker(&self, worker: Remote) {
        let mut workers = locked(&self.0.workers);
        workers.retain(Remote::is_alive);
        workers.push(worker);
    }

    pub(crate) fn workers(&self) -> Vec<Remote> {
        locked(&self.0.workers).iter().filter(|worker| worker.is_alive()).cloned().collect()
    }

    pub(crate) async fn run<O: Sendable>(&self, operation: O) -> Result<O::Output> {
        self.perform(work(operation, |output| output)).await
    }

    pub(crate) async fn perform<R: Send + 'static>(&self, work: Box<dyn Work<R>>) -> Result<R> {
        telemetry::timed(work.name(), async {
            let (output, events) = on_either!(Engine, self.engine(), engine => engine.perform(work).await)?;
            telemetry::committed(events);
            Ok(output)
        })
        .await
    }
}
