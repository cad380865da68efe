//! The two traits that join the rules to a database.

use std::{pin::pin, task};

use crate::{
    Effects, Error, ErrorCode, Event, Result, Topic,
    sql::{Bound, Dialect, Param, Rows, Statement},
};

/// A database connection, as the rules need it.
///
/// Transactions belong to the shell. On SQLite it wraps the whole of [`Operation::run`] in one, in
/// whatever way its host allows. On Postgres each statement commits by itself, which saves two round
/// trips, until the operation calls [`Executor::begin`].
pub trait Executor {
    /// The SQL that this executor speaks.
    const DIALECT: Dialect;

    /// Runs a statement and returns all its rows.
    async fn query(&mut self, bound: Bound<'_>) -> Result<Rows>;

    /// Runs a statement and returns how many rows it changed, not counting its triggers' changes.
    async fn execute(&mut self, bound: Bound<'_>) -> Result<u64>;

    /// Runs several statements that take no values.
    async fn script(&mut self, sql: &str) -> Result<()>;

    /// Makes the rest of the operation one transaction, unless it is in one already.
    async fn begin(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Whether an operation needs SQLite's write lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It only reads.
    Read,
    /// It needs the lock only if [`Operation::look`] has no answer.
    LookFirst,
    /// It writes.
    Write,
}

/// One call on a store, with its arguments already checked.
///
/// It takes `&self`, so a shell may run it again after a rollback.
pub trait Operation {
    /// What the caller gets.
    type Output;

    /// The name that telemetry shows.
    const NAME: &'static str;

    /// Whether it may run inside a caller's transaction. Claims and locks may not: their holder
    /// would act on rows that could still roll back.
    const JOINS: bool = true;

    /// The name of the call that it stands for, where that is not always [`Operation::NAME`].
    fn name(&self) -> &'static str {
        Self::NAME
    }

    /// Whether it needs SQLite's write lock.
    fn access(&self) -> Access {
        Access::Write
    }

    /// Answers by reading alone, if it can. Called on SQLite, for [`Access::LookFirst`].
    async fn look<E: Executor>(&self, _cx: &mut Context<E>) -> Result<Option<Self::Output>> {
        Ok(None)
    }

    /// Does the work.
    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Self::Output>;
}

/// A time zone's offset from UTC in seconds at an instant in epoch seconds, or `None` for an
/// unknown zone.
pub type ZoneOffset = fn(zone: &str, at_s: i64) -> Option<i32>;

/// What the outside world gives an operation.
#[derive(Clone, Copy)]
pub struct Inputs {
    /// The time, read after the write lock was taken. `None` leaves it to the Postgres server.
    pub now_ms: Option<i64>,
    /// A random number, for jitter.
    pub seed: u64,
    /// The host's time zone data.
    pub zone_offset: ZoneOffset,
}

/// An executor with the inputs and the effects of one operation.
pub struct Context<E> {
    /// The connection.
    pub executor: E,
    /// What the shell should do once the operation has committed.
    pub effects: Effects,
    pub(crate) inputs: Inputs,
    pub(crate) random: fastrand::Rng,
}

impl<E: Executor> Context<E> {
    /// Sets up one operation.
    pub fn new(executor: E, inputs: Inputs) -> Self {
        Self { executor, effects: Effects::default(), inputs, random: fastrand::Rng::with_seed(inputs.seed) }
    }

    pub(crate) fn on_postgres(&self) -> bool {
        E::DIALECT == Dialect::Postgres
    }

    pub(crate) async fn query(&mut self, statement: &'static Statement, params: &[Param<'_>]) -> Result<Rows> {
        self.executor.query(Bound { statement, now_ms: self.inputs.now_ms, params }).await
    }

    pub(crate) async fn execute(&mut self, statement: &'static Statement, params: &[Param<'_>]) -> Result<u64> {
        self.executor.execute(Bound { statement, now_ms: self.inputs.now_ms, params }).await
    }

    /// Runs a statement once for its lists on Postgres, and on SQLite once for each place in them. After an
    /// `ANALYZE` of a near-empty table, SQLite would answer `IN (list)` by scanning.
    pub(crate) async fn execute_each(&mut self, statement: &'static Statement, params: &[Param<'_>]) -> Result<u64> {
        let count = params.iter().filter_map(Param::list_length).max().unwrap_or(1);
        if self.on_postgres() && count > 0 {
            return self.execute(statement, params).await;
        }
        let (mut changed, mut values) = (0, Vec::new());
        for index in 0..count {
            values.clear();
            values.extend(params.iter().map(|param| param.at(index)));
            changed += self.execute(statement, &values).await?;
        }
        Ok(changed)
    }

    /// The time, which from here on stands still for this operation.
    pub(crate) async fn now(&mut self) -> Result<i64> {
        crate::sql::statement!(NOW() = "SELECT :now");
        let now = match self.inputs.now_ms {
            Some(now) => now,
            None => self.query(&NOW, &[]).await?.one()?.int()?,
        };
        self.inputs.now_ms = Some(now);
        Ok(now)
    }

    pub(crate) fn wake(&mut self, topic: Topic) {
        self.effects.wake(topic);
    }

    pub(crate) fn report(&mut self, event: Event) {
        self.effects.events.push(event);
    }
}

/// Finishes an operation on a synchronous executor, whose futures are always ready.
pub fn run_ready<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    match pin!(future).poll(&mut task::Context::from_waker(task::Waker::noop())) {
        task::Poll::Ready(result) => result,
        task::Poll::Pending => Err(Error::new(ErrorCode::Database, "a synchronous executor tried to wait")),
    }
}
