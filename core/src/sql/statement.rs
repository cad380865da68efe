//! Declaring a statement, and binding values to it.

use std::sync::OnceLock;

use super::{
    dialect::{Dialect, Flavour, Target},
    render,
    schema_name::SchemaName,
    token::not_understood,
    value::Param,
};
use crate::Result;

/// Declares a [`Statement`]: its name, its parameters in order, and its text. The text is marked `both`, or
/// there is one for each engine that runs it, marked `sqlite` or `postgres`.
macro_rules! statement {
    ($(#[$doc:meta])* $vis:vis $name:ident($($param:ident),* $(,)?) $($engine:ident: $text:literal)+) => {
        $(#[$doc])*
        $vis static $name: $crate::sql::Statement = $crate::sql::Statement::new(
            stringify!($name),
            &[$(stringify!($param)),*],
            $crate::sql::Text::NONE$(.$engine($text))+,
        );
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

pub(crate) use {params, statement};

/// A statement as it is written for each engine that runs it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Text {
    pub(super) sqlite: Option<&'static str>,
    pub(super) postgres: Option<&'static str>,
}

impl Text {
    pub(crate) const NONE: Self = Self { sqlite: None, postgres: None };

    pub(crate) const fn both(self, text: &'static str) -> Self {
        self.sqlite(text).postgres(text)
    }

    pub(crate) const fn sqlite(self, text: &'static str) -> Self {
        if cfg!(feature = "sqlite") { Self { sqlite: Some(text), ..self } } else { self }
    }

    pub(crate) const fn postgres(self, text: &'static str) -> Self {
        if cfg!(feature = "postgres") { Self { postgres: Some(text), ..self } } else { self }
    }
}

/// One named statement.
#[derive(Debug)]
pub struct Statement {
    /// The name of its `static`.
    pub name: &'static str,
    pub(super) params: &'static [&'static str],
    pub(super) text: Text,
    /// The finished text for SQLite, without the additions and with them.
    sqlite: [OnceLock<Result<String>>; 2],
    /// The same for Postgres, as far as it is the same for every schema.
    postgres: [OnceLock<Result<String>>; 2],
}

impl Statement {
    pub(crate) const fn new(name: &'static str, params: &'static [&'static str], text: Text) -> Self {
        Self { name, params, text, sqlite: [const { OnceLock::new() }; 2], postgres: [const { OnceLock::new() }; 2] }
    }

    fn one_line(&self, dialect: Dialect, has_additions: bool) -> Result<String> {
        let text = match dialect {
            Dialect::Sqlite => self.text.sqlite,
            Dialect::Postgres => self.text.postgres,
        };
        let text = text.ok_or_else(|| not_understood("no text for this engine", self.name))?;
        render::one_line(text, Flavour { dialect, has_additions })
    }

    pub(super) fn for_sqlite(&self, has_additions: bool) -> Result<&str> {
        let render = || {
            let line = self.one_line(Dialect::Sqlite, has_additions)?;
            render::statement(&line, Target::Sqlite, self.params, false)
        };
        self.sqlite[usize::from(has_additions)].get_or_init(render).as_deref().map_err(Clone::clone)
    }

    pub(super) fn for_postgres(&self, schema: &SchemaName, locked: Locked, has_additions: bool) -> Result<String> {
        let expand = || self.one_line(Dialect::Postgres, has_additions);
        let line = self.postgres[usize::from(has_additions)].get_or_init(expand).as_deref().map_err(Clone::clone)?;
        render::statement(line, Target::Postgres(schema), self.params, locked == Locked::Skip)
    }

    pub(crate) fn param_count(&self) -> usize {
        self.params.len()
    }
}

/// What a statement with `:skip_locked` does about a row that another transaction has locked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Locked {
    /// Wait for it, because the caller wants an answer.
    Wait,
    /// Pass over it, because a worker's batch must not stall behind one handler's transaction.
    Skip,
}

/// Tells rendered statements apart, to key a cache with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StatementKey(usize, Locked, bool);

/// A statement with its values.
#[derive(Clone, Copy)]
pub struct Bound<'a> {
    /// The statement.
    pub statement: &'static Statement,
    pub(crate) locked: Locked,
    pub(crate) has_additions: bool,
    pub(crate) now_ms: Option<i64>,
    pub(crate) params: &'a [Param<'a>],
}

impl<'a> Bound<'a> {
    /// The same for any two that have the same text.
    pub fn key(&self) -> StatementKey {
        StatementKey(std::ptr::from_ref(self.statement).addr(), self.locked, self.has_additions)
    }

    /// The text for SQLite. It may use fewer than all the values, so bind as many as it asks for.
    pub fn sqlite(&self) -> Result<&'static str> {
        self.statement.for_sqlite(self.has_additions)
    }

    /// The text for Postgres.
    pub fn postgres(&self, schema: &SchemaName) -> Result<String> {
        self.statement.for_postgres(schema, self.locked, self.has_additions)
    }

    /// The values in placeholder order. The first is always the time.
    pub fn values(&self) -> impl Iterator<Item = Param<'a>> + use<'a> {
        std::iter::once(Param::Int(self.now_ms)).chain(self.params.iter().copied())
    }
}
