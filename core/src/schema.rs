//! The stored format, and how a database is brought up to it.
//!
//! Tables change through numbered migrations, whose text is frozen once released. Triggers, views and
//! functions, called *routines* here, hold rules and no data, so all are written afresh after any migration.
//! Both kinds are files in `core/sql/`.

use crate::{
    Access, Context, Error, ErrorCode, Executor, Operation, Result,
    sql::{self, SchemaName, Target, statement},
};

/// The format version that this build writes.
pub const VERSION: i64 = 1;

/// One engine's files, in the order to run them.
struct Scripts {
    migrations: [&'static str; VERSION as usize],
    routines: &'static [&'static str],
}

const SQLITE: Scripts = Scripts {
    migrations: [include_str!("../sql/migrations/1.sqlite.sql")],
    routines: &[
        include_str!("../sql/sqlite/dedupe.sql"),
        include_str!("../sql/sqlite/key_checks.sql"),
        include_str!("../sql/sqlite/notifications.sql"),
        include_str!("../sql/sqlite/sql_api.sql"),
    ],
};

const POSTGRES: Scripts = Scripts {
    migrations: [include_str!("../sql/migrations/1.postgres.sql")],
    routines: &[
        include_str!("../sql/postgres/dedupe.sql"),
        include_str!("../sql/postgres/key_checks.sql"),
        include_str!("../sql/postgres/checks.sql"),
        include_str!("../sql/postgres/sql_api.sql"),
    ],
};

statement! {
    IS_INSTALLED()
    sqlite: "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = 'quaystore_format'"
    postgres: "SELECT 1 FROM pg_catalog.pg_tables WHERE schemaname = :channel AND tablename = 'format'"
}

statement! {
    STORED_VERSION()
    both: "SELECT version FROM quaystore_format"
}

statement! {
    LOCK_OUT_OTHER_INSTALLERS()
    postgres: "SELECT 1 FROM pg_advisory_xact_lock(hashtextextended(:channel, 0))"
}

/// The SQL that brings a database from format `from` (0 for an empty one) to [`VERSION`].
pub fn script(target: Target<'_>, from: i64) -> Result<String> {
    let scripts = match target {
        Target::Sqlite => SQLITE,
        Target::Postgres(_) => POSTGRES,
    };
    let mut parts = Vec::new();
    for (migration, version) in scripts.migrations.into_iter().zip(1..) {
        if version > from {
            parts.push(migration);
        }
    }
    let set_version = format!("UPDATE quaystore_format SET version = {VERSION};");
    parts.extend(scripts.routines);
    parts.push(&set_version);
    sql::script(&parts.join("\n"), target)
}

/// The settings of a SQLite connection that a store opens itself. With `full` durability each commit
/// is synced; without, only checkpoints are, and they come every 16 MB so that few commits pay for one.
pub fn sqlite_pragmas(full: bool) -> String {
    let (synchronous, fullfsync) = if full { ("FULL", "ON") } else { ("NORMAL", "OFF") };
    format!(
        "PRAGMA synchronous = {synchronous}; PRAGMA fullfsync = {fullfsync}; PRAGMA foreign_keys = ON;
         PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 33554432; PRAGMA cache_size = -16000;
         PRAGMA temp_store = MEMORY"
    )
}

/// Reads the stored format version: 0 if there is none. A newer one is refused.
pub struct ReadVersion;

impl Operation for ReadVersion {
    type Output = i64;
    const NAME: &'static str = "readVersion";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<i64> {
        if cx.query(&IS_INSTALLED, &[]).await?.first().is_none() {
            return Ok(0);
        }
        let version = cx.query(&STORED_VERSION, &[]).await?.one()?.int()?;
        if version > VERSION {
            let message = format!(
                "the database has quaystore format {version} and this version reads up to {VERSION}; upgrade quaystore"
            );
            return Err(Error::new(ErrorCode::SchemaTooNew, message));
        }
        Ok(version)
    }
}

/// Installs or migrates the schema. A current one is only read.
pub struct Install {
    /// Where the tables go on Postgres.
    pub schema: SchemaName,
    /// If false, a schema that is not current is an error.
    pub migrate: bool,
}

impl Operation for Install {
    type Output = ();
    const NAME: &'static str = "install";

    fn access(&self) -> Access {
        Access::LookFirst
    }

    async fn look<E: Executor>(&self, cx: &mut Context<E>) -> Result<Option<()>> {
        match ReadVersion.run(cx).await? {
            VERSION => Ok(Some(())),
            _ if self.migrate => Ok(None),
            0 => Err(Error::new(ErrorCode::Database, "the database has no quaystore tables; migrate it first")),
            old => Err(Error::new(
                ErrorCode::Database,
                format!("the database has quaystore format {old}, not {VERSION}; migrate it first"),
            )),
        }
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<()> {
        if self.look(cx).await?.is_some() {
            return Ok(());
        }
        let mut target = Target::Sqlite;
        if cx.on_postgres() {
            target = Target::Postgres(&self.schema);
            cx.executor.begin().await?;
            cx.query(&LOCK_OUT_OTHER_INSTALLERS, &[]).await?;
        }
        match ReadVersion.run(cx).await? {
            VERSION => Ok(()),
            from => cx.executor.script(&script(target, from)?).await,
        }
    }
}
