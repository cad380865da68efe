//! The Postgres engine: a pool for calls, one connection that listens, and a task that sends wakes.

mod executor;
mod lease;
mod listen;
mod own;
mod tls;
mod transaction;
mod url;
mod values;
mod wakes;

use std::sync::{Arc, Weak};

use deadpool_postgres::{Hook, HookError, Manager, ManagerConfig, Pool, Runtime};
pub(crate) use executor::Executor;
use executor::Statements;
use lease::Lease;
use quaystore_core::{Context, Effects, Event};
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
pub(crate) use transaction::Transaction;
use url::Server;
use wakes::Wakes;

use crate::{
    Error, ErrorCode, Result,
    engine::{Shared, Work, work},
    notify::Inbox,
    transaction::Open,
};

/// Planner settings for our own sessions. Every statement is written for an index, and the jobs
/// table swings between empty and huge faster than its statistics do.
const PLANNER: [(&str, &str); 8] = [
    ("plan_cache_mode", "force_generic_plan"),
    ("enable_seqscan", "off"),
    ("enable_bitmapscan", "off"),
    ("enable_hashjoin", "off"),
    ("enable_mergejoin", "off"),
    ("enable_material", "off"),
    ("enable_sort", "off"),
    ("jit", "off"),
];

pub(crate) struct Postgres {
    database: Arc<Database>,
    listens: bool,
    tasks: TaskTracker,
}

/// What the engine shares with its tasks and transactions.
struct Database {
    shared: Arc<Shared>,
    pool: Pool,
    statements: Statements,
    /// Behind a transaction pooler a session keeps no settings and no prepared statements.
    pooled: bool,
    wakes: Wakes,
    /// One fewer than the pool has, so that handlers' transactions cannot keep heartbeats from a connection.
    transactions: Arc<Semaphore>,
}

impl Postgres {
    pub(crate) async fn open(url: &str, shared: &Arc<Shared>) -> Result<Self> {
        let options = &shared.options;
        let (server, install) = (Server::parse(url, options)?, options.install()?);
        let pooled = options.transaction_pooler || server.pooled;
        let listen_to = match &options.listen_url {
            Some(url) => Some(Server::parse(url, options)?),
            None => (!pooled).then(|| server.clone()),
        };
        let statements = Statements::new(install.schema.clone());
        let transactions = Arc::new(Semaphore::new(options.pool_size.clamp(2, 10_000) - 1));
        let pool = pool(server, shared, pooled)?;
        let database = Arc::new(Database {
            shared: shared.clone(),
            pool,
            statements,
            pooled,
            wakes: Wakes::default(),
            transactions,
        });
        database.perform(&*work(install, |()| ())).await?;

        let engine = Self { database: database.clone(), listens: listen_to.is_some(), tasks: TaskTracker::new() };
        match listen_to {
            Some(server) => engine.tasks.spawn(listen::start(server, database.clone()).await?),
            None => engine.tasks.spawn(listen::poll_instead(shared.clone())),
        };
        engine.tasks.spawn(wakes::send_until_closed(database));
        engine.tasks.close();
        Ok(engine)
    }

    pub(crate) async fn perform<R>(&self, work: Box<dyn Work<R>>) -> Result<(R, Vec<Event>)> {
        self.database.refuse_if_closed()?;
        let (output, effects) = self.database.perform_in_time(&*work).await?;
        Ok((output, self.database.committed(effects)))
    }

    pub(crate) async fn begin(&self) -> Result<Open> {
        self.database.refuse_if_closed()?;
        Transaction::begin(self.database.clone()).await.map(Open::Postgres)
    }

    pub(crate) async fn listen(&self, inbox: Weak<Inbox>) -> Result<()> {
        if !self.listens {
            return Err(Error::invalid(
                "LISTEN does not work through a transaction pooler; set listen_url to a direct URL",
            ));
        }
        listen::join(&self.database, inbox).await
    }

    pub(crate) async fn close(&self) {
        self.tasks.wait().await;
    }
}

impl Database {
    fn refuse_if_closed(&self) -> Result<()> {
        if self.shared.closed.is_cancelled() { Err(Error::closed()) } else { Ok(()) }
    }

    async fn perform<R>(&self, work: &dyn Work<R>) -> Result<(R, Effects)> {
        let (lease, result) = self.attempt(work).await?;
        lease.end(result).await
    }

    /// The rollback has a limit of its own, so that a slow one cannot turn a known failure into a doubt.
    async fn perform_in_time<R>(&self, work: &dyn Work<R>) -> Result<(R, Effects)> {
        let (lease, result) = self.in_time(self.attempt(work)).await?;
        lease.end(result).await
    }

    async fn attempt<R>(&self, work: &dyn Work<R>) -> Result<(Lease, Result<(R, Effects)>)> {
        let lease = Lease::take(&self.pool).await?;
        let result = self.run_and_commit(Executor::alone(lease.client()?, self), work).await;
        Ok((lease, result))
    }

    async fn run_and_commit<R>(&self, executor: Executor<'_>, work: &dyn Work<R>) -> Result<(R, Effects)> {
        let mut cx = Context::new(executor, self.shared.options.inputs());
        // Only a transaction can carry the lock timeout past a pooler.
        if self.pooled && work.access() != quaystore_core::Access::Read {
            quaystore_core::Executor::begin(&mut cx.executor).await?;
        }
        let output = work.on_postgres(&mut cx).await?;
        let Context { executor, effects, .. } = cx;
        executor.commit().await?;
        Ok((output, effects))
    }

    async fn in_time<T>(&self, exchange: impl Future<Output = Result<T>>) -> Result<T> {
        let timeout = self.shared.options.query_timeout;
        tokio::time::timeout(timeout, exchange).await.unwrap_or_else(|_| {
            self.drop_idle_connections();
            let message = format!("Postgres did not answer within {timeout:?}; the call may have committed");
            Err(Error::new(ErrorCode::Database, message))
        })
    }

    /// What made one connection go silent has probably done the same to the others.
    fn drop_idle_connections(&self) {
        self.pool.retain(|_, _| false);
    }

    /// Wakes this store's waiters now and the others' soon. Gives the events to report.
    fn committed(&self, effects: Effects) -> Vec<Event> {
        effects.wakes.iter().for_each(|topic| self.shared.hub.wake(topic));
        self.wakes.add(effects.wakes);
        effects.events
    }

    fn lock_timeout_ms(&self) -> i64 {
        lock_timeout_ms(&self.shared)
    }
}

fn lock_timeout_ms(shared: &Shared) -> i64 {
    crate::clock::millis(shared.options.lock_timeout).min(i32::MAX.into())
}

fn pool(server: Server, shared: &Shared, pooled: bool) -> Result<Pool> {
    let connect_timeout = server.connect_timeout();
    let mut builder = Pool::builder(Manager::from_config(server.config, server.tls, ManagerConfig::default()))
        .runtime(Runtime::Tokio1)
        .max_size(shared.options.pool_size.min(10_000))
        .wait_timeout(Some(shared.options.lock_timeout))
        .create_timeout(Some(connect_timeout));
    if !pooled {
        let planner: String = PLANNER.iter().map(|(name, value)| format!("SET {name} = {value};")).collect();
        let setup = format!(
            "{planner} SET lock_timeout = {}; SET default_transaction_isolation = 'read committed'",
            lock_timeout_ms(shared)
        );
        builder = builder.post_create(Hook::async_fn(move |client, _| {
            let setup = setup.clone();
            Box::pin(async move { client.batch_execute(&setup).await.map_err(HookError::Backend) })
        }));
    }
    builder.build().map_err(|cause| Error::new(ErrorCode::Database, format!("cannot set up the pool: {cause}")))
}
