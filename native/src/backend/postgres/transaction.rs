//! A caller's transaction, on a pooled connection.

use std::sync::{Arc, Mutex};

use futures_util::{FutureExt, TryFutureExt, TryStreamExt};
use quaystore_core::{Context, Effects, Event};
use tokio::sync::OwnedSemaphorePermit;
use tokio_postgres::{RowStream, types::Type};

use super::{
    database::Database,
    pool::PLANNER,
    pooled_connection::{PooledConnection, pool_is_busy},
};
use crate::{
    Result, Row,
    backend::{
        executors::{
            postgres::{Executor, failure},
            postgres_values::CallerValue,
        },
        work::Work,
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
        let permit =
            tokio::time::timeout(database.state.options.lock_timeout, database.transactions.clone().acquire_owned());
        let permit = permit.await.ok().and_then(Result::ok).ok_or_else(pool_is_busy)?;
        let connection = PooledConnection::take(&database.pool).await?;
        // The caller's SQL gets the planner that the server is set up with, not ours.
        let planner: String = PLANNER.iter().map(|(name, _)| format!("SET LOCAL {name} TO DEFAULT;")).collect();
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; {planner} SET LOCAL lock_timeout = {}",
            database.lock_timeout_ms()
        );
        let transaction = Self { database, connection, effects: Mutex::default(), _permit: permit };
        transaction.control(&begin).await?.map(|()| transaction)
    }

    /// The server's answer, or an error if none comes. Then there is no use in waiting for a rollback.
    async fn control(&self, sql: &str) -> Result<Result<()>> {
        self.database.in_time(self.connection.client()?.batch_execute(sql).map_err(failure).map(Ok)).await
    }

    fn client(&self) -> Result<&tokio_postgres::Client> {
        self.database.refuse_if_closed()?;
        Ok(self.connection.client()?)
    }

    pub(crate) async fn perform<R>(&self, work: Box<dyn Work<R>>) -> Result<R> {
        let executor = Executor::joined(self.client()?, &self.database.statements);
        let mut cx = Context::new(executor, self.database.state.options.inputs());
        let output = self.database.in_time(work.on_postgres(&mut cx)).await?;
        locked(&self.effects).absorb(cx.effects);
        Ok(output)
    }

    async fn send(&self, sql: CallerSql) -> Result<RowStream> {
        let values: Vec<_> = sql.values.into_iter().map(|value| (CallerValue(value), Type::UNKNOWN)).collect();
        self.client()?.query_typed_raw(&sql.text, values).await.map_err(failure)
    }

    pub(crate) async fn execute(&self, sql: CallerSql) -> Result<u64> {
        let mut rows = std::pin::pin!(self.send(sql).await?);
        while rows.try_next().await.map_err(failure)?.is_some() {}
        Ok(rows.rows_affected().unwrap_or(0))
    }

    pub(crate) async fn execute_batch(&self, sql: CallerSql) -> Result<()> {
        self.client()?.batch_execute(&sql.text).await.map_err(failure)
    }

    pub(crate) async fn query(&self, sql: CallerSql) -> Result<Vec<Row>> {
        let rows: Vec<_> = self.send(sql).await?.try_collect().await.map_err(failure)?;
        let columns = rows.first().map(tokio_postgres::Row::columns).unwrap_or_default();
        let columns: Arc<[_]> = columns.iter().map(|column| column.name().to_owned()).collect();
        let read = |row: &tokio_postgres::Row| {
            let values = (0..row.len()).map(|index| row.try_get(index).map(|CallerValue(value)| value));
            Ok(Row { columns: columns.clone(), values: values.collect::<Result<_, _>>().map_err(failure)? })
        };
        rows.iter().map(read).collect()
    }

    pub(crate) async fn commit(self) -> Result<Vec<Event>> {
        // Postgres answers the COMMIT of a failed transaction with a quiet rollback. Any statement
        // before it is refused aloud.
        self.database.refuse_if_closed()?;
        let committed = self.control("SELECT; COMMIT").await?;
        self.connection.end(committed).await?;
        let Effects { wakes, events, .. } = std::mem::take(&mut *locked(&self.effects));
        self.database.wake(wakes);
        Ok(events)
    }

    pub(crate) async fn rollback(self) -> Result<()> {
        let rolled_back = self.control("ROLLBACK").await?;
        self.connection.end(rolled_back).await
    }
}
