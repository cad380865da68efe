//! The engines that SQL is rendered for.

use super::schema_name::SchemaName;

/// The two kinds of SQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// SQLite, within the subset that a Durable Object allows.
    Sqlite,
    /// Postgres 13 or later.
    Postgres,
}

/// Which of a statement's optional clauses to keep.
#[derive(Clone, Copy)]
pub(super) struct Flavour {
    pub(super) dialect: Dialect,
    pub(super) has_additions: bool,
}

/// Where SQL is to run.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// A SQLite database.
    Sqlite,
    /// A schema in a Postgres database.
    Postgres(&'a SchemaName),
}

impl Target<'_> {
    pub(crate) fn dialect(self) -> Dialect {
        match self {
            Self::Sqlite => Dialect::Sqlite,
            Self::Postgres(_) => Dialect::Postgres,
        }
    }
}
