//! Statements, the values bound to them, and the rows they return.

#[cfg(test)]
pub(crate) mod catalog;
mod render;
mod value;

use std::sync::OnceLock;

pub use render::{SchemaName, Target};
pub use value::{Param, Row, Rows, SqliteValue, Value};

/// The two kinds of SQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// SQLite, within the subset that a Durable Object allows.
    Sqlite,
    /// Postgres 13 or later.
    Postgres,
}

/// One statement for both dialects, in the notation that [`Target`] describes.
#[derive(Debug)]
pub struct Statement {
    /// The name of its `static`.
    pub name: &'static str,
    params: &'static [&'static str],
    text: &'static str,
    waits_for_rows: bool,
    sqlite: OnceLock<String>,
}

impl Statement {
    pub(crate) const fn new(name: &'static str, params: &'static [&'static str], text: &'static str) -> Self {
        Self { name, params, text, waits_for_rows: false, sqlite: OnceLock::new() }
    }

    /// The same statement, waiting for the rows that it would have skipped as locked.
    pub(crate) const fn waiting(mut self) -> Self {
        self.waits_for_rows = true;
        self
    }

    /// A number that no other statement has, to key a cache with.
    pub fn key(&'static self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// The text for SQLite. It may use fewer than all the values: bind as many as it asks for.
    pub fn sqlite(&self) -> &str {
        self.sqlite.get_or_init(|| Target::Sqlite.statement(self.text, self.params))
    }

    /// The text for Postgres.
    pub fn postgres(&self, schema: &SchemaName) -> String {
        let sql = Target::Postgres(schema).statement(self.text, self.params);
        if self.waits_for_rows { sql.replace(" SKIP LOCKED", "") } else { sql }
    }
}

/// A statement with its values.
#[derive(Clone, Copy)]
pub struct Bound<'a> {
    /// The statement.
    pub statement: &'static Statement,
    pub(crate) now_ms: Option<i64>,
    pub(crate) params: &'a [Param<'a>],
}

impl<'a> Bound<'a> {
    /// The values in placeholder order. The first is always the time.
    pub fn values(&self) -> impl Iterator<Item = Param<'a>> + use<'a> {
        std::iter::once(Param::Int(self.now_ms)).chain(self.params.iter().copied())
    }
}

/// Declares a [`Statement`]: its name, its parameters in order, and the pieces of its text.
macro_rules! statement {
    ($vis:vis $name:ident($($param:ident),*) = $($text:expr),+ $(,)?) => {
        $vis static $name: $crate::sql::Statement =
            $crate::sql::Statement::new(stringify!($name), &[$(stringify!($param)),*], concat!($($text),+));
        #[cfg(test)]
        inventory::submit!($crate::sql::catalog::Declared { module: module_path!(), statement: &$name });
    };
}

/// A statement's values, in the order it declares them.
macro_rules! params {
    ($($value:expr),* $(,)?) => {
        &[$($crate::sql::Param::from($value)),*]
    };
}

/// SQL that follows an expression: it is one of a list parameter's values.
macro_rules! in_list {
    ($list:literal) => {
        concat!("{sqlite IN (SELECT value FROM json_each(", $list, "))}{postgres = ANY(", $list, ")}")
    };
}

/// SQL for a list parameter as a table `list` with one column, `value`.
macro_rules! list_table {
    ($list:literal) => {
        concat!("{sqlite json_each(", $list, ") list}{postgres unnest(", $list, ") list(value)}")
    };
}

/// SQL that follows an expression, in a statement for `execute_each`: it is one of a list's values.
macro_rules! each_of {
    ($list:literal) => {
        concat!("= {sqlite ", $list, "}{postgres ANY(", $list, ")} ")
    };
}

/// SQL for the `WHERE` clause of a change to `table`, which passes over rows locked by others.
///
/// On Postgres `ARRAY` makes the query run exactly once, and every condition sits on the locked
/// relation, where it is checked again if the row changed after the statement's snapshot.
macro_rules! where_unlocked {
    ($table:literal for $lock:literal, $($condition:expr),+ $(,)?) => {
        concat!(
            " WHERE {postgres id = ANY(ARRAY(SELECT id FROM quaystore_", $table, " WHERE }", $($condition),+,
            "{postgres  FOR ", $lock, " SKIP LOCKED))} "
        )
    };
}

pub(crate) use {each_of, in_list, list_table, params, statement, where_unlocked};
