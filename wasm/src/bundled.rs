//! The bundled SQLite: opening it, and running the user's own statements.

use js_sys::{Array, Uint8Array};
use quaystore_core::{Error, Result, number::MAX};
use rusqlite::{CachedStatement, Connection, OpenFlags, types::ValueRef};
use wasm_bindgen::prelude::*;

use crate::{
    database::{Backend, Database},
    failure::Thrown,
    frames,
    vfs::{self, Files},
};

#[wasm_bindgen]
impl Database {
    /// Opens the bundled SQLite on `files`, or in memory.
    pub fn bundled(files: Option<Files>) -> Result<Self, Thrown> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
        let connection = vfs::opening(files, |path, vfs| Connection::open_with_flags_and_vfs(path, flags, vfs))??;
        connection.set_prepared_statement_cache_capacity(128);
        // The VFS has no shared memory, and without this SQLite would quietly not use WAL.
        connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
        Ok(Self::new(Backend::Bundled(connection)))
    }

    /// Whether a transaction is open.
    #[wasm_bindgen(js_name = inTransaction)]
    pub fn in_transaction(&self) -> bool {
        self.connection().is_ok_and(|connection| !connection.is_autocommit())
    }

    /// Runs statements that take no values.
    pub fn script(&self, sql: &str) -> Result<(), Thrown> {
        let connection = self.connection()?;
        Ok(frames::gathering(sql, || connection.execute_batch(sql))?)
    }

    /// Runs one statement that takes no values and gives no rows.
    pub fn control(&self, sql: &str) -> Result<(), Thrown> {
        let mut statement = self.connection()?.prepare_cached(sql)?;
        Ok(frames::gathering(sql, || statement.raw_execute()).map(drop)?)
    }

    /// Writes a copy of the database to `files`, which are empty.
    #[wasm_bindgen(js_name = vacuumInto)]
    pub fn vacuum_into(&self, files: Files) -> Result<(), Thrown> {
        let connection = self.connection()?;
        Ok(vfs::opening(Some(files), |path, _| connection.execute_batch(&format!("VACUUM INTO '{path}'")))??)
    }

    /// Runs one statement of the user's. If it has rows, gives the columns' names and then them.
    pub fn query(&self, sql: &str, values: &Array) -> Result<Array, Thrown> {
        let mut statement = self.connection()?.prepare_cached(sql)?;
        for (value, index) in values.iter().zip(1..) {
            bind(&mut statement, index, value)?;
        }
        let table = Array::new();
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            if table.length() == 0 {
                table.push(&row.as_ref().column_names().map(JsValue::from_str).collect::<Array>());
            }
            let values = (0..row.as_ref().column_count()).map(|index| row.get_ref(index).map(to_js));
            table.push(&values.collect::<Result<Array, _>>()?.into());
        }
        Ok(table)
    }
}

impl Database {
    fn connection(&self) -> Result<&Connection> {
        match &self.backend {
            Backend::Bundled(connection) => Ok(connection),
            Backend::Host(_) => Err(Error::invalid("this connection belongs to the host's SQLite")),
        }
    }
}

/// The TypeScript has made sure that it is null, a number, a 64-bit bigint, a string or bytes.
fn bind(statement: &mut CachedStatement<'_>, index: usize, value: JsValue) -> rusqlite::Result<()> {
    if let Some(real) = value.as_f64() {
        statement.raw_bind_parameter(index, real)
    } else if let Some(text) = value.as_string() {
        statement.raw_bind_parameter(index, text)
    } else if value.is_object() {
        statement.raw_bind_parameter(index, value.unchecked_into::<Uint8Array>().to_vec())
    } else {
        statement.raw_bind_parameter(index, i64::try_from(value).ok())
    }
}

fn to_js(value: ValueRef<'_>) -> JsValue {
    match value {
        ValueRef::Null => JsValue::NULL,
        ValueRef::Integer(int) if (-MAX..=MAX).contains(&int) => (int as f64).into(),
        ValueRef::Integer(int) => int.into(),
        ValueRef::Real(real) => real.into(),
        ValueRef::Text(text) => JsValue::from_str(&String::from_utf8_lossy(text)),
        ValueRef::Blob(bytes) => Uint8Array::from(bytes).into(),
    }
}
