//! What the rules need of a database connection.

use std::cell::Cell;

use crate::{
    Result,
    sql::{Bound, Dialect, Rows},
};

/// A database connection, as the rules need it.
///
/// On SQLite the shell wraps the whole of [`Operation::run`](crate::Operation::run) in a transaction, in whatever way
/// its host allows. On Postgres each statement may commit by itself, which saves two round trips, until the operation
/// calls [`Executor::begin`].
pub trait Executor {
    /// The SQL that this executor speaks.
    const DIALECT: Dialect;

    /// Runs a statement and returns all its rows.
    async fn query(&mut self, bound: Bound<'_>) -> Result<Rows>;

    /// Runs a statement and returns how many rows it changed, not counting its triggers' changes.
    async fn execute(&mut self, bound: Bound<'_>) -> Result<u64>;

    /// Runs several statements that take no values.
    async fn script(&mut self, sql: &str) -> Result<()>;

    /// Runs a statement that takes no values. On Postgres it is outside any transaction, so none may have begun.
    async fn execute_alone(&mut self, bound: Bound<'_>) -> Result<()> {
        self.execute(bound).await.map(drop)
    }

    /// Makes the rest of the operation one transaction, unless it is in one already.
    async fn begin(&mut self) -> Result<()> {
        Ok(())
    }

    /// Where a SQLite connection that outlives the operation keeps its reserved ids. With `None` it reserves none.
    fn reserved_ids(&self) -> Option<&Cell<ReservedIds>> {
        None
    }
}

/// What a connection remembers between two enqueues, for `queue/reserved_ids.rs`. Forgetting it only leaves a gap.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReservedIds {
    /// The id of its latest job.
    pub(crate) used: i64,
    /// The ids after `used`, up to this one, are reserved.
    pub(crate) last: i64,
    pub(crate) mark: i64,
    /// How many of its latest jobs have consecutive ids.
    pub(crate) streak: i64,
}
