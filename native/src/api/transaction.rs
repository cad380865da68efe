//! Transactions that hold the caller's SQL and the store's writes.

use std::{sync::Arc, time::Instant};

use super::store::Store;
use crate::{
    Error, Result, Row, ToSql,
    backend::{OpenTransaction, Work},
    runtime::{StoreState, telemetry, value::CallerSql},
};

impl Store {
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
        if let Some(rows) = self.backend().try_read(sql, params).await? {
            return Ok(rows);
        }
        let tx = self.begin().await?;
        let rows = tx.query(sql, params).await;
        tx.end(rows).await
    }
}

/// An open transaction. Everything done through it, and through handles made
/// [`within`](crate::Queue::within) it, commits together. Dropping it rolls it back in the background.
///
/// Placeholders are `$1`, `$2` and so on, on both engines. After a failed statement Postgres allows
/// nothing but a rollback, while SQLite mostly lets the transaction go on.
#[must_use = "a transaction that is dropped rolls back"]
pub struct Transaction {
    open: OpenTransaction,
    timer: Timer,
    store: Store,
}

/// Reports how long a transaction lasted, however it ends.
struct Timer {
    began: Instant,
    committed: bool,
}

impl Drop for Timer {
    fn drop(&mut self) {
        let duration_ms = telemetry::elapsed_ms(self.began);
        let detail = if self.committed { "committed" } else { "rolledBack" };
        tracing::debug!(target: telemetry::TARGET, event = "transaction", duration_ms, detail);
    }
}

impl Transaction {
    async fn begin(store: &Store) -> Result<Self> {
        store.check_format().await?;
        let open = store.backend().begin().await?;
        Ok(Self { open, timer: Timer { began: Instant::now(), committed: false }, store: store.clone() })
    }

    /// Runs one statement, and returns how many rows it changed.
    ///
    /// If dropped, it may have run.
    pub async fn execute(&self, sql: &str, params: &[&dyn ToSql]) -> Result<u64> {
        self.open.execute(CallerSql::new(sql, params)?).await
    }

    /// Runs several statements that take no values, such as a schema.
    ///
    /// If dropped, they may have run.
    pub async fn execute_batch(&self, sql: &str) -> Result<()> {
        self.open.execute_batch(CallerSql::new(sql, &[])?).await
    }

    /// Runs one statement, and returns its rows.
    ///
    /// If dropped, it may have run.
    pub async fn query(&self, sql: &str, params: &[&dyn ToSql]) -> Result<Vec<Row>> {
        self.open.query(CallerSql::new(sql, params)?).await
    }

    /// Commits. It is an error if the database has rolled the transaction back.
    ///
    /// If dropped, it may have committed.
    pub async fn commit(mut self) -> Result<()> {
        telemetry::report(self.open.commit().await?);
        self.timer.committed = true;
        Ok(())
    }

    /// Rolls back, and waits until the locks are free.
    ///
    /// Cancel-safe: it rolls back all the same.
    pub async fn rollback(self) -> Result<()> {
        self.open.rollback().await
    }

    /// Commits if `result` is a success, and otherwise rolls back.
    async fn end<T>(self, result: Result<T>) -> Result<T> {
        if result.is_ok() {
            self.commit().await?;
        } else {
            // The first error is the one that explains.
            let _ = self.rollback().await;
        }
        result
    }

    pub(crate) async fn perform<R: Send + 'static>(&self, of: &Arc<StoreState>, work: Box<dyn Work<R>>) -> Result<R> {
        if !Arc::ptr_eq(of, self.store.state()) {
            return Err(Error::invalid("the transaction belongs to another store; begin one on the handle's own"));
        }
        telemetry::timed(work.name(), self.open.perform(work)).await
    }
}

impl std::fmt::Debug for Transaction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Transaction").finish_non_exhaustive()
    }
}
