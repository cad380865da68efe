//! A caller's transaction, on a pooled connection.

use std::sync::{Arc, Mutex};

use quaystore_core::{
    Effects, Event,
    postgres::{COMMIT_FOR_CALLER, Place, ROLLBACK, Step, no_connection_came_free},
};
use tokio::sync::OwnedSemaphorePermit;

use super::{
    database::Database,
    driver::{Connection, Purpose},
    pooled_connection::PooledConnection,
};
use crate::{
    Result, Row,
    backend::{
        executors::link::drive,
        work::{Work, in_session},
    },
    runtime::{locked, value::CallerSql},
};

pub(crate) struct Transaction {
    database: Arc<Database>,
    connection: PooledConnection,
    effects: Mutex<Effects>,
    _permit: OwnedSemaphorePermit,
}

impl Transaction {
    pub(super) async fn begin(database: Arc<Database>) -> Result<Self> {
        let acquiring = database.transactions.clone().acquire_owned();
        let Ok(Ok(permit)) = tokio::time::timeout(database.state.options.lock_timeout, acquiring).await else {
            return Err(no_connection_came_free());
        };
        let connection = PooledConnection::new(database.pool.take(Purpose::Transaction).await?);
        let begin = database.setup.begin_for_caller();
        let transaction = Self { database, connection, effects: Mutex::default(), _permit: permit };
        transaction.control(&begin).await?.map(|()| transaction)
    }

    /// Sends `BEGIN`, `COMMIT` or `ROLLBACK`. The inner result is the server's answer. The outer error means that none
    /// came, and then there is no use in waiting for a rollback.
    async fn control(&self, sql: &str) -> Result<Result<()>> {
        let answer = self.connection.get()?.send(Step::Script(sql.to_owned()));
        Ok(self.database.in_time(self.database.limit(), answer).await?.map(drop))
    }

    fn connection(&self) -> Result<&dyn Connection> {
        self.database.refuse_if_closed()?;
        self.connection.get()
    }

    fn retire_if_read_only<T>(&self, result: Result<T>) -> Result<T> {
        self.database.retire_if_read_only(&self.connection, result)
    }

    pub(crate) async fn perform<R: Send + 'static>(&self, work: Box<dyn Work<R>>) -> Result<R> {
        let database = &self.database;
        let rules = in_session(&*work, database.state.options.inputs());
        let driving = drive(self.connection()?, &database.setup, Place::StoreTransaction, None, rules);
        let (result, _) = database.in_time(database.limit(), driving).await?;
        let (output, effects) = self.retire_if_read_only(result)?;
        locked(&self.effects).absorb(effects);
        Ok(output)
    }

    pub(crate) async fn execute(&self, sql: CallerSql) -> Result<u64> {
        self.retire_if_read_only(self.connection()?.execute(sql).await)
    }

    pub(crate) async fn execute_batch(&self, sql: CallerSql) -> Result<()> {
        self.retire_if_read_only(self.connection()?.send(Step::Script(sql.text)).await.map(drop))
    }

    pub(crate) async fn query(&self, sql: CallerSql) -> Result<Vec<Row>> {
        self.retire_if_read_only(self.connection()?.query(sql).await)
    }

    pub(crate) async fn commit(self) -> Result<Vec<Event>> {
        self.database.refuse_if_closed()?;
        let committed = self.control(COMMIT_FOR_CALLER).await?;
        self.connection.end(committed).await?;
        let Effects { wakes, events, .. } = std::mem::take(&mut *locked(&self.effects));
        self.database.wake(wakes);
        Ok(events)
    }

    pub(crate) async fn rollback(self) -> Result<()> {
        let rolled_back = self.control(ROLLBACK).await?;
        self.connection.end(rolled_back).await
    }
}
