//! A caller's transaction, on a pooled connection.

use std::sync::{Arc, Mutex};

use futures_util::{FutureExt, TryFutureExt, TryStreamExt};
use quaystore_core::{Context, Effects, Event};
use tokio::sync::OwnedSemaphorePermit;
use tokio_postgres::{RowStream, types::Type};

use super::{
    Database, Executor, PLANNER,
    executor::failure,
    lease::{Lease, pool_is_busy},
    values::Own,
};
use crate::{Result, Row, engine::Work, locked, value::OwnSql};

pub(crate) struct Transaction {
    database: Arc<Database>,
    lease: Lease,
    effects: Mutex<Effects>,
    _turn: OwnedSemaphorePermit,
}

impl Transaction {
    pub(super) async fn begin(database: Arc<Database>) -> Result<Self> {
        let turn =
            tokio::time::timeout(database.shared.options.lock_timeout, database.transactions.clone().acquire_owned());
        let turn = turn.await.ok().and_then(Result::ok).ok_or_else(pool_is_busy)?;
        let lease = Lease::take(&database.pool).await?;
        // The caller's SQL gets the planner that the server is set up with, not ours.
        let planner: String = PLANNER.iter().map(|(name, _)| format!("SET LOCAL {name} TO DEFAULT;")).collect();
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; {planner} SET LOCAL lock_timeout = {}",
            database.lock_timeout_ms()
        );
        let transaction = Self { database, lease, effects: Mutex::default(), _turn: turn };
        transaction.control(&begin).await?.map(|()| transaction)
    }

    /// The server's answer, or an error if none comes. Then there is no use in waiting for a rollback.
    async fn control(&self, sql: &str) -> Result<Result<()>> {
        self.database.in_time(self.lease.client()?.batch_execute(sql).map_err(failure).map(Ok)).await
    }

    fn client(&self) -> Result<&tokio_postgres::Client> {
        self.database.refuse_if_closed()?;
        Ok(self.lease.client()?)
    }

    pub(crate) async fn perform<R>(&self, work: Box<dyn Work<R>>) -> Result<R> {
        let executor = Executor::joined(self.client()?, &self.database.statements);
        let mut cx = Context::new(executor, self.database.shared.options.inputs());
        let output = self.database.in_time(work.on_postgres(&mut cx)).await?;
        locked(&self.effects).absorb(cx.effects);
        Ok(output)
    }

    async fn send(&self, sql: OwnSql) -> Result<RowStream> {
        let values: Vec<_> = sql.values.into_iter().map(|value| (Own(value), Type::UNKNOWN)).collect();
        self.client()?.query_typed_raw(&sql.text, values).await.map_err(failure)
    }

    pub(crate) async fn execute(&self, sql: OwnSql) -> Result<u64> {
        let mut rows = std::pin::pin!(self.send(sql).await?);
        while rows.try_next().await.map_err(failure)?.is_some() {}
        Ok(rows.rows_affected().unwrap_or(0))
    }

    pub(crate) async fn execute_batch(&self, sql: OwnSql) -> Result<()> {
        self.client()?.batch_execute(&sql.text).await.map_err(failure)
    }

    pub(crate) async fn query(&self, sql: OwnSql) -> Result<Vec<Row>> {
        let rows: Vec<_> = self.send(sql).await?.try_collect().await.map_err(failure)?;
        let columns = rows.first().map(tokio_postgres::Row::columns).unwrap_or_default();
        let columns: Arc<[_]> = columns.iter().map(|column| column.name().to_owned()).collect();
        let read = |row: &tokio_postgres::Row| {
            let values = (0..row.len()).map(|index| row.try_get(index).map(|Own(value)| value));
            Ok(Row { columns: columns.clone(), values: values.collect::<Result<_, _>>().map_err(failure)? })
        };
        rows.iter().map(read).collect()
    }

    pub(crate) async fn commit(self) -> Result<Vec<Event>> {
        // Postgres answers the COMMIT of a failed transaction with a quiet rollback. Any statement
        // before it is refused aloud.
        self.database.refuse_if_closed()?;
        let committed = self.control("SELECT; COMMIT").await?;
        self.lease.end(committed).await?;
        Ok(self.database.committed(std::mem::take(&mut locked(&self.effects))))
    }

    pub(crate) async fn rollback(self) -> Result<()> {
        let rolled_back = self.control("ROLLBACK").await?;
        self.lease.end(rolled_back).await
    }
}
