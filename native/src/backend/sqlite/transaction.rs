//! A caller's transaction, which has the writer's connection to itself until it ends.

use std::{
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use quaystore_core::{Effects, Event};
use rusqlite::{Connection, Statement, types::ValueRef};
use tokio::sync::oneshot;

use super::{
    busy,
    mailbox::{Mailbox, Message},
    session::Session,
    threads::{answer, spin_until},
};
use crate::{
    Error, Result, Row, Value,
    backend::{
        executors::sqlite::{control, failure, in_savepoint, roll_back},
        work::Work,
    },
    runtime::value::CallerSql,
};

/// How often an idle transaction looks for calls that have waited too long behind it.
const TICK: Duration = Duration::from_millis(20);

/// The transaction as the writer's thread sees it.
struct Open<'s> {
    session: &'s Session,
    effects: Effects,
    /// The caller's own SQL may have gone through the SQL API, which reports no wakes.
    callers_sql_wrote: bool,
}

type Step = Box<dyn FnOnce(&mut Open<'_>) + Send>;

/// The caller's end. When it is dropped the channel closes, and the writer rolls back.
pub(crate) struct Transaction {
    steps: mpsc::Sender<Step>,
}

impl Transaction {
    pub(super) async fn begin(writer: &Mailbox<Session>) -> Result<Self> {
        let (steps, inbox) = mpsc::channel();
        let (reply, begun) = oneshot::channel();
        writer.send(Message::Borrow(Box::new(move |session| {
            let session = session.and_then(|session| control(&session.connection, "BEGIN IMMEDIATE").map(|()| session));
            let _ = reply.send(session.clone().map(drop));
            if let Ok(session) = session {
                serve(session, &inbox);
            }
        })));
        answer(begun).await.map(|()| Self { steps })
    }

    async fn step<T: Send + 'static>(
        &self,
        step: impl FnOnce(&mut Open<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, result) = oneshot::channel();
        let _ = self.steps.send(Box::new(move |open| drop(reply.send(step(open)))));
        result.await.unwrap_or_else(|_| Err(Error::transaction_ended()))
    }

    async fn callers_sql<T: Send + 'static>(
        &self,
        run: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.step(|open| {
            let connection = &open.session.connection;
            let before = connection.total_changes();
            let result = run(connection);
            open.callers_sql_wrote |= connection.total_changes() != before;
            result
        })
        .await
    }

    pub(crate) async fn perform<R: Send + 'static>(&self, work: Box<dyn Work<R>>) -> Result<R> {
        self.step(move |open| {
            let mut cx = open.session.context();
            let output = in_savepoint(&open.session.connection, || work.on_sqlite(&mut cx))?;
            open.effects.absorb(cx.effects);
            Ok(output)
        })
        .await
    }

    pub(crate) async fn execute(&self, sql: CallerSql) -> Result<u64> {
        self.callers_sql(move |connection| {
            let before = connection.total_changes();
            rows(connection, &sql)?;
            // After a statement that changes nothing, `changes` still tells of the one before.
            Ok(if connection.total_changes() == before { 0 } else { connection.changes() })
        })
        .await
    }

    pub(crate) async fn execute_batch(&self, sql: CallerSql) -> Result<()> {
        self.callers_sql(move |connection| connection.execute_batch(&sql.text).map_err(failure)).await
    }

    pub(crate) async fn query(&self, sql: CallerSql) -> Result<Vec<Row>> {
        self.callers_sql(move |connection| rows(connection, &sql)).await
    }

    pub(crate) async fn commit(self) -> Result<Vec<Event>> {
        self.step(|open| {
            let session = open.session;
            control(&session.connection, "COMMIT").inspect_err(|_| drop(roll_back(&session.connection)))?;
            session.wake(&open.effects.wakes);
            // On a file the watcher sees this commit, as it does any other connection's.
            if open.callers_sql_wrote && session.state.hub.watcher.get().is_none() {
                session.state.hub.wake_all();
                session.feed.deliver(&session.connection);
            }
            Ok(std::mem::take(&mut open.effects.events))
        })
        .await
    }

    pub(crate) async fn rollback(self) -> Result<()> {
        match self.step(|open| roll_back(&open.session.connection)).await {
            Err(error) if error.code() == crate::ErrorCode::Closed => Ok(()),
            result => result,
        }
    }
}

/// Runs steps until the transaction is over, by anyone's doing: its caller's, SQLite's or a close.
fn serve(session: &Session, steps: &mpsc::Receiver<Step>) {
    let mut open = Open { session, effects: Effects::default(), callers_sql_wrote: false };
    let lock_timeout = session.state.options.lock_timeout;
    while !session.connection.is_autocommit() && !session.mailbox.is_closed() {
        let mut next = None;
        spin_until(|| {
            next = steps.try_recv().ok();
            next.is_some()
        });
        match next.map_or_else(|| steps.recv_timeout(TICK), Ok) {
            Ok(step) => busy::until(Instant::now() + lock_timeout, || step(&mut open)),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        session.mailbox.expire(lock_timeout);
    }
    let _ = roll_back(&session.connection);
}

pub(super) fn rows(connection: &Connection, sql: &CallerSql) -> Result<Vec<Row>> {
    let mut statement = connection.prepare_cached(&sql.text).map_err(failure)?;
    bind(&mut statement, &sql.values)?;
    let mut found = statement.raw_query();
    let mut columns = None;
    let mut rows = Vec::new();
    while let Some(row) = found.next().map_err(failure)? {
        // Read after the first step, which prepares the statement afresh if the schema has changed.
        #[allow(clippy::useless_conversion, reason = "older versions of rusqlite give a Vec")]
        let names = || row.as_ref().column_names().into_iter().map(str::to_owned).collect();
        let columns: &Arc<[String]> = columns.get_or_insert_with(names);
        let values = (0..columns.len()).map(|index| row.get_ref(index).map(read)).collect::<Result<_, _>>();
        rows.push(Row { columns: columns.clone(), values: values.map_err(failure)? });
    }
    Ok(rows)
}

/// SQLite numbers `$2` by where it first appears, so it is bound by its name.
fn bind(statement: &mut Statement<'_>, values: &[Value]) -> Result<()> {
    let numbered = |index| statement.parameter_name(index).and_then(|name| name.strip_prefix('$')?.parse().ok());
    let numbers: Vec<usize> = (1..=statement.parameter_count()).map(|index| numbered(index).unwrap_or(index)).collect();
    let wanted = numbers.iter().copied().max().unwrap_or(0);
    if wanted != values.len() || numbers.contains(&0) {
        return Err(Error::invalid(format!("the SQL takes {wanted} values, from $1, and was given {}", values.len())));
    }
    for (number, index) in numbers.into_iter().zip(1..) {
        let bound = match &values[number - 1] {
            Value::Null => statement.raw_bind_parameter(index, None::<i64>),
            Value::Bool(flag) => statement.raw_bind_parameter(index, flag),
            Value::Int(int) => statement.raw_bind_parameter(index, int),
            Value::Real(real) => statement.raw_bind_parameter(index, real),
            Value::Text(text) => statement.raw_bind_parameter(index, text),
            Value::Blob(bytes) => statement.raw_bind_parameter(index, bytes),
        };
        bound.map_err(failure)?;
    }
    Ok(())
}

fn read(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(int) => Value::Int(int),
        ValueRef::Real(real) => Value::Real(real),
        ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into_owned()),
        ValueRef::Blob(bytes) => Value::Blob(bytes.to_vec()),
    }
}
