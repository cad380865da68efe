//! What an operation has while it runs: a connection, the time, and a place for its effects.

use super::{
    effects::{Effects, Event, Topic},
    executor::Executor,
};
use crate::{
    Error, ErrorCode, Process, Result,
    limits::{Budget, STEP_ROWS},
    sql::{Bound, Dialect, Locked, Param, Rows, Statement, statement},
};

statement! {
    /// On SQLite the shell always supplies the time.
    NOW()
    postgres: "SELECT :now"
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
    /// Whether the database has this version's [additions](crate::schema), and they may be used.
    pub has_additions: bool,
    /// Tells which process this is. It is called only when that is to be stored.
    pub this_process: fn() -> Process,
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

    /// Refuses the use of `feature` in a database that lacks the additions.
    pub(crate) fn need_additions(&self, feature: &str) -> Result<()> {
        if self.inputs.has_additions {
            return Ok(());
        }
        let message = format!(
            "{feature} needs the tables that this version adds; run `quaystore migrate`, and on Postgres grant this \
             role SELECT, INSERT, UPDATE and DELETE on all the tables in quaystore's schema"
        );
        Err(Error::new(ErrorCode::Database, message))
    }

    fn bind<'a>(&self, statement: &'static Statement, params: &'a [Param<'a>], locked: Locked) -> Bound<'a> {
        debug_assert!(params.len() >= statement.param_count(), "{} lacks some of its values", statement.name);
        Bound { statement, locked, has_additions: self.inputs.has_additions, now_ms: self.inputs.now_ms, params }
    }

    pub(crate) async fn query(&mut self, statement: &'static Statement, params: &[Param<'_>]) -> Result<Rows> {
        self.executor.query(self.bind(statement, params, Locked::Skip)).await
    }

    /// Runs a statement that has `:skip_locked`.
    pub(crate) async fn query_locking(
        &mut self,
        statement: &'static Statement,
        params: &[Param<'_>],
        locked: Locked,
    ) -> Result<Rows> {
        self.executor.query(self.bind(statement, params, locked)).await
    }

    pub(crate) async fn execute(&mut self, statement: &'static Statement, params: &[Param<'_>]) -> Result<u64> {
        self.executor.execute(self.bind(statement, params, Locked::Skip)).await
    }

    /// See [`Executor::execute_alone`].
    pub(crate) async fn execute_alone(&mut self, statement: &'static Statement) -> Result<()> {
        self.executor.execute_alone(self.bind(statement, &[], Locked::Skip)).await
    }

    /// Runs a statement once for its lists on Postgres, and on SQLite once for each place in them. After an
    /// `ANALYZE` of a near-empty table, SQLite would answer `IN (list)` by scanning.
    pub(crate) async fn execute_each(&mut self, statement: &'static Statement, params: &[Param<'_>]) -> Result<u64> {
        let count = longest_list(params);
        if self.on_postgres() && count > 0 {
            return self.execute(statement, params).await;
        }
        let mut changed = 0;
        let mut values = Vec::new();
        for index in 0..count {
            values.clear();
            values.extend(params.iter().map(|param| param.at(index)));
            changed += self.execute(statement, &values).await?;
        }
        Ok(changed)
    }

    /// As [`Context::execute_each`], for a statement that gives rows.
    pub(crate) async fn query_each(&mut self, statement: &'static Statement, params: &[Param<'_>]) -> Result<Rows> {
        let count = longest_list(params);
        if self.on_postgres() && count > 0 {
            return self.query(statement, params).await;
        }
        let mut rows = Rows::new(0, Vec::new());
        let mut values = Vec::new();
        for index in 0..count {
            values.clear();
            values.extend(params.iter().map(|param| param.at(index)));
            rows.append(self.query(statement, &values).await?);
        }
        Ok(rows)
    }

    /// Deletes up to a step of small rows, and says whether there may be more. On Postgres the statement has a
    /// `LIMIT :step_rows`. On SQLite, where a `DELETE` has no `LIMIT`, it takes one row and is run again.
    pub(crate) async fn delete_step(&mut self, statement: &'static Statement, params: &[Param<'_>]) -> Result<bool> {
        let mut deleted = 0;
        loop {
            let count = self.execute(statement, params).await? as i64;
            deleted += count;
            if count == 0 || deleted >= STEP_ROWS || self.on_postgres() {
                return Ok(deleted >= STEP_ROWS);
            }
        }
    }

    /// Locks the rows for one step of upkeep, and gives their ids. The statement gives the id and the payload's size
    /// of up to `:step_rows` rows. If there may be more than fit, the operation is marked as cut short.
    pub(crate) async fn pick_step(
        &mut self,
        statement: &'static Statement,
        params: &[Param<'_>],
    ) -> Result<Vec<Option<i64>>> {
        self.executor.begin().await?;
        let found = self.query_each(statement, params).await?.map(|row| Ok((row.int()?, row.int()?)))?;
        let mut budget = Budget::STEP;
        let ids: Vec<_> = found.iter().take_while(|(_, bytes)| budget.take(*bytes)).map(|(id, _)| Some(*id)).collect();
        self.effects.cut_short |= ids.len() < found.len() || ids.len() as i64 == STEP_ROWS;
        Ok(ids)
    }

    /// The time, which from here on stands still for this operation.
    pub(crate) async fn now(&mut self) -> Result<i64> {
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

fn longest_list(params: &[Param<'_>]) -> usize {
    params.iter().filter_map(Param::list_length).max().unwrap_or(1)
}
