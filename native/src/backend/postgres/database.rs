//! Running an operation on a pooled connection.

use std::sync::{Arc, OnceLock, Weak};

use deadpool_postgres::Pool;
use quaystore_core::{Context, Effects, Topic, sql::SchemaName};
use tokio::sync::{Semaphore, mpsc, oneshot};

use super::{
    pool::{lock_timeout_ms, pool},
    pooled_connection::PooledConnection,
    unsent_wakes::UnsentWakes,
    url::Server,
};
use crate::{
    Error, ErrorCode, Result,
    backend::{
        executors::postgres::{Executor, Statements},
        work::Work,
    },
    runtime::{StoreState, listeners::Inbox},
};

/// A listener that asks the listening task to be added.
pub(super) type Joiner = (Weak<Inbox>, oneshot::Sender<()>);

/// What the backend shares with its tasks and transactions.
pub(super) struct Database {
    pub(super) state: Arc<StoreState>,
    pub(super) pool: Pool,
    pub(super) statements: Statements,
    /// Behind a transaction pooler a session keeps no settings and no prepared statements.
    pub(super) behind_pooler: bool,
    pub(super) unsent_wakes: UnsentWakes,
    /// The way to the listening task, if there is one.
    pub(super) joiners: OnceLock<mpsc::UnboundedSender<Joiner>>,
    /// One fewer than the pool has, so that handlers' transactions cannot keep heartbeats from a connection.
    pub(super) transactions: Arc<Semaphore>,
}

impl Database {
    pub(super) fn new(
        server: Server,
        schema: SchemaName,
        state: &Arc<StoreState>,
        behind_pooler: bool,
    ) -> Result<Self> {
        Ok(Self {
            state: state.clone(),
            pool: pool(server, state, behind_pooler)?,
            statements: Statements::new(schema),
            behind_pooler,
            unsent_wakes: UnsentWakes::default(),
            joiners: OnceLock::new(),
            transactions: Arc::new(Semaphore::new(state.options.pool_size.clamp(2, 10_000) - 1)),
        })
    }

    pub(super) fn refuse_if_closed(&self) -> Result<()> {
        if self.state.closed.is_cancelled() { Err(Error::closed()) } else { Ok(()) }
    }

    pub(super) async fn perform<R>(&self, work: &dyn Work<R>) -> Result<(R, Effects)> {
        let (connection, result) = self.attempt(work).await?;
        connection.end(result).await
    }

    /// The rollback has a limit of its own, so that a slow one cannot turn a known failure into a doubt.
    pub(super) async fn perform_in_time<R>(&self, work: &dyn Work<R>) -> Result<(R, Effects)> {
        let (connection, result) = self.in_time(self.attempt(work)).await?;
        connection.end(result).await
    }

    async fn attempt<R>(&self, work: &dyn Work<R>) -> Result<(PooledConnection, Result<(R, Effects)>)> {
        let connection = PooledConnection::take(&self.pool).await?;
        let executor =
            Executor::alone(connection.client()?, &self.statements, !self.behind_pooler, self.lock_timeout_ms());
        let result = self.run_and_commit(executor, work).await;
        Ok((connection, result))
    }

    async fn run_and_commit<R>(&self, executor: Executor<'_>, work: &dyn Work<R>) -> Result<(R, Effects)> {
        let mut cx = Context::new(executor, self.state.options.inputs());
        // Only a transaction can carry the lock timeout past a pooler.
        if self.behind_pooler && work.access() != quaystore_core::Access::Read {
            quaystore_core::Executor::begin(&mut cx.executor).await?;
        }
        let output = work.on_postgres(&mut cx).await?;
        let Context { executor, effects, .. } = cx;
        executor.commit().await?;
        Ok((output, effects))
    }

    pub(super) async fn in_time<T>(&self, exchange: impl Future<Output = Result<T>>) -> Result<T> {
        let timeout = self.state.options.query_timeout;
        tokio::time::timeout(timeout, exchange).await.unwrap_or_else(|_| {
            self.drop_idle_connections();
            let message = format!("Postgres did not answer within {timeout:?}; the call may have committed");
            Err(Error::new(ErrorCode::Database, message))
        })
    }

    /// What made one connection go silent has probably done the same to the others.
    pub(super) fn drop_idle_connections(&self) {
        self.pool.retain(|_, _| false);
    }

    /// After a commit, wakes this store's waiters now and the others' soon.
    pub(super) fn wake(&self, topics: Vec<Topic>) {
        topics.iter().for_each(|topic| self.state.hub.wake(topic));
        self.unsent_wakes.add(topics);
    }

    pub(super) fn lock_timeout_ms(&self) -> i64 {
        lock_timeout_ms(&self.state)
    }
}
