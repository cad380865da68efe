//! Transactions that hold the caller's SQL and the store's writes.

use std::{sync::Arc, time::Instant};

#[cfg(feature = "postgres")]
use crate::postgres;
#[cfg(feature = "sqlite")]
use crate::sqlite;
use crate::{
    Error, Result, Row, Store, ToSql,
    engine::{Engine, Shared, Work, on_either},
    telemetry,
    value::OwnSql,
};

/// An open transaction. Everything done through it, and through handles made
/// [`within`](crate::Queue::within) it, commits together. Dropping it rolls it back in the background.
///
/// Placeholders are `$1`, `$2` and so on, on both engines. After a failed statement Postgres allows
/// nothing but a rollback, while SQLite mostly lets the transaction go on.
#[must_use = "a transaction that is dropped rolls back"]
pub struct Transaction {
    open: Open,
    timer: Timer,
    store: Store,
}

#[allow(clippy::large_enum_variant, reason = "there is one for each open transaction")]
pub(crate) enum Open {
    #[cfg(feature = "sqlite")]
    Sqlite(sqlite::Transaction),
    #[cfg(feature = "postgres")]
    Postgres(postgres::Transaction),
}

/// Reports how long a transaction lasted, however it ends.
struct Timer {
    began: Instant,
    committed: bool,
}

impl Drop for Timer {
    fn drop(&mut self) {
        let (duration_ms, detail) =
            (telemetry::elapsed_ms(self.began), if self.committed { "committed" } else { "rolledBack" });
        tracing::debug!(target: telemetry::TARGET, event = "transaction", duration_ms, detail);
    }
}

impl Transaction {
    pub(crate) async fn begin(store: &Store) -> Result<Self> {
        let open = on_either!(Engine, store.engine(), engine => engine.begin().await)?;
        Ok(Self { open, timer: Timer { began: Instant::now(), committed: false }, store: store.clone() })
    }

    /// Runs one statement, and returns how many rows it changed.
    ///
    /// If dropped, it may have run.
    pub async fn execute(&self, sql: &str, params: &[&dyn ToSql]) -> Result<u64> {
        on_either!(Open, &self.open, open => open.execute(OwnSql::new(sql, params)?).await)
    }

    /// Runs several statements that take no values, such as a schema.
    ///
    /// If dropped, they may have run.
    pub async fn execute_batch(&self, sql: &str) -> Result<()> {
        on_either!(Open, &self.open, open => open.execute_batch(OwnSql::new(sql, &[])?).await)
    }

    /// Runs one statement, and returns its rows.
    ///
    /// If dropped, it may have run.
    pub async fn query(&self, sql: &str, params: &[&dyn ToSql]) -> Result<Vec<Row>> {
        on_either!(Open, &self.open, open => open.query(OwnSql::new(sql, params)?).await)
    }

    /// Commits. It is an error if the database has rolled the transaction back.
    ///
    /// If dropped, it may have committed.
    pub async fn commit(mut self) -> Result<()> {
        telemetry::committed(on_either!(Open, self.open, open => open.commit().await)?);
        self.timer.committed = true;
        Ok(())
    }

    /// Rolls back, and waits until the locks are free.
    ///
    /// Cancel-safe: it rolls back all the same.
    pub async fn rollback(self) -> Result<()> {
        on_either!(Open, self.open, open => open.rollback().await)
    }

    /// Commits if `result` is a success, and otherwise rolls back.
    pub(crate) async fn end<T>(self, result: Result<T>) -> Result<T> {
        if result.is_ok() {
            self.commit().await?;
        } else {
            // The first error is the one that explains.
            let _ = self.rollback().await;
        }
        result
    }

    pub(crate) async fn perform<R: Send + 'static>(&self, of: &Arc<Shared>, work: Box<dyn Work<R>>) -> Result<R> {
        if !Arc::ptr_eq(of, self.store.shared()) {
            return Err(Error::invalid("the transaction belongs to another store; begin one on the handle's own"));
        }
        telemetry::timed(work.name(), async { on_either!(Open, &self.open, open => open.perform(work).await) }).await
    }
}

impl std::fmt::Debug for Transaction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Transaction").finish_non_exhaustive()
    }
}
