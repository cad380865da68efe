//! The core's statements on a rusqlite connection.

use std::{cell::Cell, time::SystemTime};

use quaystore_core::{
    Context, ReservedIds,
    sql::{Bound, Dialect, Rows, SqliteValue, Value},
};
use rusqlite::{CachedStatement, Connection, ffi, types::ValueRef};

use crate::{
    Error, ErrorCode, Result,
    runtime::{Options, clock},
};

pub(crate) struct Executor<'c> {
    connection: &'c Connection,
    /// Only the store's own connections have them.
    pub(crate) reserved_ids: Option<&'c Cell<ReservedIds>>,
}

/// Sets up one operation. Call it with the write lock held, so that time never runs against the
/// order of commits.
pub(crate) fn context<'c>(connection: &'c Connection, options: &Options) -> Context<Executor<'c>> {
    let mut inputs = options.inputs();
    inputs.now_ms.get_or_insert_with(|| clock::epoch_ms(SystemTime::now()));
    Context::new(Executor { connection, reserved_ids: None }, inputs)
}

impl<'c> Executor<'c> {
    fn prepare(&self, bound: Bound<'_>) -> Result<CachedStatement<'c>> {
        let mut statement = self.connection.prepare_cached(bound.sqlite()?).map_err(failure)?;
        for (param, index) in bound.values().zip(1..=statement.parameter_count()) {
            let result = match param.for_sqlite()? {
                // A cached statement comes with its values cleared.
                SqliteValue::Null => continue,
                SqliteValue::Int(int) => statement.raw_bind_parameter(index, int),
                SqliteValue::Text(text) => statement.raw_bind_parameter(index, &*text),
            };
            result.map_err(failure)?;
        }
        Ok(statement)
    }
}

impl quaystore_core::Executor for Executor<'_> {
    const DIALECT: Dialect = Dialect::Sqlite;

    async fn query(&mut self, bound: Bound<'_>) -> Result<Rows> {
        let mut statement = self.prepare(bound)?;
        let width = statement.column_count();
        let mut values = Vec::new();
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next().map_err(failure)? {
            for index in 0..width {
                values.push(match row.get_ref(index).map_err(failure)? {
                    ValueRef::Null => Value::Null,
                    ValueRef::Integer(int) => Value::Int(int),
                    ValueRef::Real(real) => Value::Int(real as i64),
                    ValueRef::Text(text) | ValueRef::Blob(text) => Value::text(text),
                });
            }
        }
        Ok(Rows::new(width, values))
    }

    async fn execute(&mut self, bound: Bound<'_>) -> Result<u64> {
        Ok(self.prepare(bound)?.raw_execute().map_err(failure)? as u64)
    }

    async fn script(&mut self, sql: &str) -> Result<()> {
        self.connection.execute_batch(sql).map_err(failure)
    }

    fn reserved_ids(&self) -> Option<&Cell<ReservedIds>> {
        self.reserved_ids
    }
}

/// Runs one statement of transaction control.
pub(crate) fn control(connection: &Connection, sql: &str) -> Result<()> {
    connection.prepare_cached(sql).and_then(|mut statement| statement.raw_execute()).map(drop).map_err(failure)
}

/// Rolls back whatever is open. SQLite may have done so already, after a full disk for one.
pub(crate) fn roll_back(connection: &Connection) -> Result<()> {
    if connection.is_autocommit() { Ok(()) } else { control(connection, "ROLLBACK") }
}

/// Makes `body` atomic inside an open transaction.
pub(crate) fn in_savepoint<T>(connection: &Connection, body: impl FnOnce() -> Result<T>) -> Result<T> {
    if connection.is_autocommit() {
        return Err(Error::transaction_ended());
    }
    control(connection, "SAVEPOINT quaystore")?;
    let result = body().and_then(|value| control(connection, "RELEASE quaystore").map(|()| value));
    if result.is_err()
        && control(connection, "ROLLBACK TO quaystore").and(control(connection, "RELEASE quaystore")).is_err()
    {
        // Half an operation must never commit.
        let _ = roll_back(connection);
    }
    result
}

/// Makes `body` a transaction of its own, begun by the statement `begin`.
pub(crate) fn in_transaction<T>(connection: &Connection, begin: &str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    control(connection, begin)?;
    let result = body().and_then(|value| control(connection, "COMMIT").map(|()| value));
    result.inspect_err(|_| drop(roll_back(connection)))
}

pub(crate) fn failure(cause: rusqlite::Error) -> Error {
    let code = cause.sqlite_error().map_or(ffi::SQLITE_ERROR, |error| error.extended_code.into());
    let error = match &cause {
        rusqlite::Error::MultipleStatement => {
            Error::new(ErrorCode::InvalidArgument, "the SQL holds several statements; use execute_batch")
        }
        _ => Error::from_sqlite(code, &cause.to_string()),
    };
    error.caused_by(cause)
}
