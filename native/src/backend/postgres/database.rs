//! Running an operation on a pooled connection.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use futures_util::future::BoxFuture;
use quaystore_core::{
    Effects, Topic,
    postgres::{Place, Session, Setup, SharedEnqueues, UnsentWakes},
    queue::Enqueue,
};
use tokio::sync::{Notify, Semaphore, mpsc, oneshot};

use super::{
    driver::{Pool, Purpose},
    pooled_connection::PooledConnection,
};
use crate::{
    Error, Result,
    backend::{
        executors::link::{Condition, Limit, drive},
        work::{Work, in_session},
    },
    runtime::{StoreState, listeners::Inbox, locked},
};

/// A listener that asks the listening task to be added.
pub(super) type Joiner = (Weak<Inbox>, oneshot::Sender<()>);

/// A caller whose enqueue is waiting or has been sent.
pub(super) struct Enqueuer {
    pub(super) ticket: u64,
    pub(super) reply: oneshot::Sender<Result<Enqueued>>,
}

pub(super) enum Enqueued {
    Ids(Vec<i64>),
    /// The statement that it shared was refused, perhaps for another's jobs.
    TryAlone(Enqueue),
}

/// What the backend shares with its tasks and transactions.
pub(super) struct Database {
    pub(super) state: Arc<StoreState>,
    pub(super) pool: Box<dyn Pool>,
    pub(super) setup: Arc<Setup>,
    pub(super) enqueues: Mutex<SharedEnqueues<Enqueuer>>,
    pub(super) unsent_wakes: Mutex<UnsentWakes>,
    pub(super) has_unsent_wakes: Notify,
    /// The way to the listening task, if there is one.
    pub(super) joiners: OnceLock<mpsc::UnboundedSender<Joiner>>,
    /// One fewer than the pool has, so that handlers' transactions cannot keep heartbeats from a connection.
    pub(super) transactions: Arc<Semaphore>,
}

impl Database {
    pub(super) fn new(pool: Box<dyn Pool>, setup: Arc<Setup>, state: &Arc<StoreState>) -> Self {
        Self {
            state: state.clone(),
            transactions: Arc::new(Semaphore::new(pool.most_connections().clamp(2, 10_000) - 1)),
            pool,
            setup,
            enqueues: Mutex::default(),
            unsent_wakes: Mutex::default(),
            has_unsent_wakes: Notify::new(),
            joiners: OnceLock::new(),
        }
    }

    pub(super) fn refuse_if_closed(&self) -> Result<()> {
        if self.state.closed.is_cancelled() { Err(Error::closed()) } else { Ok(()) }
    }

    pub(super) fn limit(&self) -> Limit {
        Limit::from_now(self.state.options.query_timeout)
    }

    pub(super) async fn perform<R: Send + 'static>(&self, work: &dyn Work<R>) -> Result<(R, Effects)> {
        self.alone(Some(self.limit()), in_session(work, self.state.options.inputs())).await
    }

    /// Runs `rules` on a connection that they have to themselves.
    pub(super) async fn alone<'a, T>(
        &self,
        limit: Option<Limit>,
        rules: impl FnOnce(Session) -> BoxFuture<'a, Result<T>>,
    ) -> Result<T> {
        let taking = self.pool.take(Purpose::Operation);
        let connection = PooledConnection::new(match limit {
            Some(limit) => self.in_time(limit, taking).await??,
            None => taking.await?,
        });
        let (result, condition) = drive(connection.get()?, &self.setup, Place::Alone, limit, rules).await;
        if condition == Condition::Silent {
            self.pool.drop_idle_connections();
        }
        let result = self.retire_if_read_only(&connection, result);
        connection.give_back(condition);
        result
    }

    /// Passes on a statement's result. If the server has refused a write, it may be a standby now. Then this
    /// connection is retired, and so are the idle ones, which lead to the same server.
    pub(super) fn retire_if_read_only<T>(&self, connection: &PooledConnection, result: Result<T>) -> Result<T> {
        if result.as_ref().is_err_and(Error::is_read_only) {
            connection.retire();
            self.pool.drop_idle_connections();
        }
        result
    }

    /// Fails if the server has not answered by `limit`. The idle connections are then dropped too.
    pub(super) async fn in_time<T>(&self, limit: Limit, exchange: impl Future<Output = T>) -> Result<T> {
        limit.on(exchange).await.inspect_err(|_| self.pool.drop_idle_connections())
    }

    /// After a commit, wakes this store's waiters now and the others' soon.
    pub(super) fn wake(&self, topics: Vec<Topic>) {
        if topics.is_empty() {
            return;
        }
        topics.iter().for_each(|topic| self.state.hub.wake(topic));
        locked(&self.unsent_wakes).add(topics);
        self.has_unsent_wakes.notify_one();
    }
}
