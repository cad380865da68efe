//! A connection out of the pool, which goes back only when it is known to be clean.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use quaystore_core::postgres::{ROLLBACK, Step};

use super::driver::Connection;
use crate::{
    Error, Result,
    backend::executors::link::{Condition, clean_up},
};

/// Unless it is ended or given back, a transaction or a statement may still be open on it.
pub(super) struct PooledConnection {
    connection: Option<Box<dyn Connection>>,
    is_retired: AtomicBool,
}

impl PooledConnection {
    pub(super) fn new(connection: Box<dyn Connection>) -> Self {
        Self { connection: Some(connection), is_retired: AtomicBool::new(false) }
    }

    pub(super) fn get(&self) -> Result<&dyn Connection> {
        self.connection.as_deref().ok_or_else(Error::transaction_ended)
    }

    /// Has it closed, and not used again, once it is given back.
    pub(super) fn retire(&self) {
        self.is_retired.store(true, Relaxed);
    }

    /// Gives nothing if the connection is not to be used again.
    fn take(&mut self) -> Option<Box<dyn Connection>> {
        if self.is_retired.load(Relaxed) {
            drop(Dirty(self.connection.take()));
        }
        self.connection.take()
    }

    /// After a step machine has run on it.
    pub(super) fn give_back(mut self, condition: Condition) {
        match condition {
            Condition::Clean => drop(self.take()),
            Condition::Broken => drop(Dirty(self.take())),
            Condition::Silent => drop(self),
        }
    }

    /// After a caller's transaction. If its commit failed, this waits for a rollback.
    pub(super) async fn end<T>(mut self, result: Result<T>) -> Result<T> {
        let connection = self.take();
        if result.is_err() {
            Dirty(connection).clean().await;
        }
        result
    }
}

impl Drop for PooledConnection {
    fn drop(&mut self) {
        let dirty = Dirty(self.take());
        if let (Some(_), Ok(runtime)) = (&dirty.0, tokio::runtime::Handle::try_current()) {
            runtime.spawn(dirty.clean());
        }
    }
}

/// Closes its connection when dropped, which rolls back too.
struct Dirty(Option<Box<dyn Connection>>);

impl Dirty {
    async fn clean(mut self) {
        let Some(connection) = self.0.as_deref() else { return };
        if clean_up(connection, Step::CleanUp(ROLLBACK)).await.is_ok() {
            self.0 = None;
        }
    }
}

impl Drop for Dirty {
    fn drop(&mut self) {
        if let Some(connection) = self.0.take() {
            connection.close();
        }
    }
}
