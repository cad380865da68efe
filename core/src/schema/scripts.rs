//! The SQL that installs or upgrades the tables.

use std::str::FromStr;

use crate::{
    Error, Result,
    error::quoted,
    sql::{self, Target},
};

/// The newest format that this build can open.
pub const VERSION: i64 = 1;

/// How many additions this build knows. Their text is frozen once released, as a migration's is.
pub(super) const ADDITIONS: i64 = 1;

/// One engine's files, in the order to run them.
struct Scripts {
    migrations: [&'static str; VERSION as usize],
    routines: &'static [&'static str],
    additions: [&'static str; ADDITIONS as usize],
    /// Routines that use the additions. Writing them afresh locks no table.
    later_routines: &'static [&'static str],
}

const SQLITE: Scripts = Scripts {
    migrations: [include_str!("../../sql/migrations/1.sqlite.sql")],
    routines: &[
        include_str!("../../sql/sqlite/dedupe.sql"),
        include_str!("../../sql/sqlite/key_checks.sql"),
        include_str!("../../sql/sqlite/notifications.sql"),
        include_str!("../../sql/sqlite/sql_api.sql"),
    ],
    additions: [include_str!("../../sql/additions/1.sqlite.sql")],
    later_routines: &[include_str!("../../sql/sqlite/workflows.sql")],
};

const POSTGRES: Scripts = Scripts {
    migrations: [include_str!("../../sql/migrations/1.postgres.sql")],
    routines: &[
        include_str!("../../sql/postgres/dedupe.sql"),
        include_str!("../../sql/postgres/key_checks.sql"),
        include_str!("../../sql/postgres/checks.sql"),
        include_str!("../../sql/postgres/sql_api.sql"),
    ],
    additions: [include_str!("../../sql/additions/1.postgres.sql")],
    later_routines: &[
        include_str!("../../sql/postgres/ack.sql"),
        include_str!("../../sql/postgres/workflows.sql"),
        include_str!("../../sql/postgres/passes.sql"),
    ],
};

/// How far a database has been migrated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stored {
    pub(super) version: i64,
    pub(super) additions: i64,
}

impl Stored {
    /// A database with no quaystore tables.
    pub const EMPTY: Self = Self { version: 0, additions: 0 };
}

impl FromStr for Stored {
    type Err = Error;

    /// Takes the number of the release that last migrated the database.
    fn from_str(release: &str) -> Result<Self> {
        match release.trim().trim_start_matches('v') {
            "0.1" | "0.1.0" => Ok(Self { version: 1, additions: 0 }),
            _ => Err(Error::invalid(format!(
                "{} is no earlier release of quaystore; the only one is 0.1",
                quoted(release)
            ))),
        }
    }
}

/// The SQL that brings a database up to date. It is to be run in one transaction.
pub fn script(target: Target<'_>, from: Stored) -> Result<String> {
    let scripts = match target {
        Target::Sqlite if cfg!(feature = "sqlite") => SQLITE,
        Target::Postgres(_) if cfg!(feature = "postgres") => POSTGRES,
        _ => return Err(Error::invalid("this build has no SQL for that engine")),
    };
    let set_version = format!("UPDATE quaystore_format SET version = {VERSION};\n");
    let mut parts = Vec::new();
    // Tables come first, because SQLite parses every trigger again for each column that is added.
    parts.extend(scripts.migrations.iter().skip(from.version as usize).copied());
    parts.extend(scripts.additions.iter().skip(from.additions as usize));
    // Writing a trigger afresh locks the jobs table on Postgres, so an upgrade that only adds leaves the routines alone.
    if from.version < VERSION {
        parts.extend(scripts.routines);
        parts.push(&set_version);
    }
    parts.extend(scripts.later_routines);
    sql::script(&parts.join("\n"), target)
}
