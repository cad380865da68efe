//! The core's statements on either SQLite: the bundled one, or the host's through JavaScript.

use std::cell::Cell;

use js_sys::Array;
use quaystore_core::{
    Error, ErrorCode, ReservedIds, Result,
    schema::FormatWatch,
    sql::{Bound, Dialect, Rows, SqliteValue, Value},
};
use rusqlite::{CachedStatement, Connection, types::ValueRef};
use wasm_bindgen::prelude::*;

use crate::failure::from_sqlite;

#[wasm_bindgen]
extern "C" {
    /// The host's own SQLite. Its methods throw `QuaystoreError`s.
    pub type Host;

    #[wasm_bindgen(method, catch)]
    fn rows(this: &Host, sql: &str, values: &Array) -> Result<Array, JsValue>;

    #[wasm_bindgen(method, catch)]
    fn changes(this: &Host, sql: &str, values: &Array) -> Result<f64, JsValue>;

    #[wasm_bindgen(method, catch)]
    fn script(this: &Host, sql: &str) -> Result<(), JsValue>;
}

pub(crate) enum Backend {
    Bundled(Connection),
    Host(Host),
}

/// A SQLite connection. Freeing it closes a bundled one.
#[wasm_bindgen]
pub struct Database {
    pub(crate) backend: Backend,
    pub(crate) format: FormatWatch,
    /// A host's SQLite has none. A Durable Object tells its rollbacks by the id counter.
    reserved_ids: Option<Cell<ReservedIds>>,
}

#[wasm_bindgen]
impl Database {
    /// Wraps the host's own SQLite.
    #[wasm_bindgen(js_name = ofHost)]
    pub fn of_host(host: Host) -> Self {
        Self::new(Backend::Host(host))
    }
}

impl Database {
    pub(crate) fn new(backend: Backend) -> Self {
        let reserved_ids = matches!(backend, Backend::Bundled(_)).then(Cell::default);
        Self { backend, format: FormatWatch::default(), reserved_ids }
    }

    pub(crate) fn executor(&self) -> Executor<'_> {
        Executor { backend: &self.backend, reserved_ids: self.reserved_ids.as_ref(), host_failure: None }
    }
}

/// One type for both backends, so that the core is compiled once.
pub(crate) struct Executor<'d> {
    backend: &'d Backend,
    reserved_ids: Option<&'d Cell<ReservedIds>>,
    /// What the host threw, to be thrown on in place of the core's error.
    pub(crate) host_failure: Option<JsValue>,
}

impl Executor<'_> {
    fn unless_thrown<T>(&mut self, result: Result<T, JsValue>) -> Result<T> {
        result.map_err(|thrown| {
            self.host_failure = Some(thrown);
            Error::new(ErrorCode::Database, "the host's SQLite failed")
        })
    }
}

impl quaystore_core::Executor for Executor<'_> {
    const DIALECT: Dialect = Dialect::Sqlite;

    async fn query(&mut self, bound: Bound<'_>) -> Result<Rows> {
        let rows = match self.backend {
            Backend::Bundled(connection) => return query_bundled(connection, bound),
            Backend::Host(host) => self.unless_thrown(host.rows(bound.sqlite()?, &host_values(bound)?))?,
        };
        let mut width = 0;
        let mut values = Vec::new();
        for row in rows.iter().map(JsCast::unchecked_into::<Array>) {
            width = row.length() as usize;
            values.extend(row.iter().map(|value| match value.as_f64() {
                Some(number) => Value::Int(number as i64),
                None => value.as_string().map_or(Value::Null, Value::Text),
            }));
        }
        Ok(Rows::new(width, values))
    }

    async fn execute(&mut self, bound: Bound<'_>) -> Result<u64> {
        match self.backend {
            Backend::Bundled(connection) => execute_bundled(connection, bound),
            Backend::Host(host) => Ok(self.unless_thrown(host.changes(bound.sqlite()?, &host_values(bound)?))? as u64),
        }
    }

    async fn script(&mut self, sql: &str) -> Result<()> {
        match self.backend {
            Backend::Bundled(connection) => connection.execute_batch(sql).map_err(from_sqlite),
            Backend::Host(host) => self.unless_thrown(host.script(sql)),
        }
    }

    fn reserved_ids(&self) -> Option<&Cell<ReservedIds>> {
        self.reserved_ids
    }
}

fn host_values(bound: Bound<'_>) -> Result<Array> {
    let values = Array::new();
    for param in bound.values() {
        values.push(&match param.for_sqlite()? {
            SqliteValue::Null => JsValue::NULL,
            SqliteValue::Int(int) => (int as f64).into(),
            SqliteValue::Text(text) => JsValue::from_str(&text),
        });
    }
    Ok(values)
}

fn prepare<'c>(connection: &'c Connection, bound: Bound<'_>) -> Result<CachedStatement<'c>> {
    let mut statement = connection.prepare_cached(bound.sqlite()?).map_err(from_sqlite)?;
    for (param, index) in bound.values().zip(1..=statement.parameter_count()) {
        match param.for_sqlite()? {
            SqliteValue::Null => {}
            SqliteValue::Int(int) => statement.raw_bind_parameter(index, int).map_err(from_sqlite)?,
            SqliteValue::Text(text) => statement.raw_bind_parameter(index, &*text).map_err(from_sqlite)?,
        }
    }
    Ok(statement)
}

fn query_bundled(connection: &Connection, bound: Bound<'_>) -> Result<Rows> {
    let mut statement = prepare(connection, bound)?;
    let width = statement.column_count();
    let mut values = Vec::new();
    let mut rows = statement.raw_query();
    while let Some(row) = rows.next().map_err(from_sqlite)? {
        for index in 0..width {
            values.push(match row.get_ref(index).map_err(from_sqlite)? {
                ValueRef::Null => Value::Null,
                ValueRef::Integer(int) => Value::Int(int),
                ValueRef::Real(real) => Value::Int(real as i64),
                ValueRef::Text(text) | ValueRef::Blob(text) => Value::text(text),
            });
        }
    }
    Ok(Rows::new(width, values))
}

fn execute_bundled(connection: &Connection, bound: Bound<'_>) -> Result<u64> {
    Ok(prepare(connection, bound)?.raw_execute().map_err(from_sqlite)? as u64)
}
