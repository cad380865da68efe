//! Reading which format a database has.

use serde::Serialize;

use super::scripts::{ADDITIONS, Stored, VERSION};
use crate::{Access, Context, Error, ErrorCode, Event, EventKind, Executor, Name, Operation, Result, sql::statement};

statement! {
    /// Whether there are the tables of format 1, whether there are additions, and whether this role may use those.
    TABLES()
    sqlite: "
        SELECT
            EXISTS (SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = 'quaystore_format'),
            EXISTS (SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = 'quaystore_additions'),
            1"
    postgres: "
        SELECT
            EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = :channel AND tablename = 'format'),
            EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = :channel AND tablename = 'additions'),
            NOT EXISTS (
                SELECT FROM pg_catalog.pg_class c, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) privilege
                WHERE c.relnamespace = (SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = :channel)
                    AND c.relname = ANY({added_tables}) AND NOT has_table_privilege(c.oid, privilege))"
}

statement! {
    STORED_VERSION()
    both: "SELECT version FROM quaystore_format"
}

statement! {
    STORED_ADDITIONS()
    both: "SELECT coalesce(max(number), 0) FROM quaystore_additions"
}

/// What a database has, as one connection sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Format {
    pub(super) version: i64,
    /// `None` if there are some, but this role has no rights to their tables.
    pub(super) additions: Option<i64>,
}

impl Format {
    /// Whether this version's additions are there, and may be used.
    pub fn has_additions(self) -> bool {
        self.additions.is_some_and(|count| count >= ADDITIONS)
    }

    /// Where a migration would start from, if one is needed and could help.
    pub(super) fn outdated(self) -> Option<Stored> {
        let stored = Stored { version: self.version, additions: self.additions? };
        (!self.has_additions() || self.version < VERSION).then_some(stored)
    }

    /// Why the additions cannot be used and what to do about it, unless they can.
    pub fn shortfall(self) -> Option<&'static str> {
        match self.additions {
            _ if self.has_additions() => None,
            Some(_) => Some(
                "the database lacks the tables that this version adds; run `quaystore migrate`, or have the owner of \
                 the tables run what `quaystore migrate --print --from 0.1` gives",
            ),
            None => Some(
                "this role has no rights to the tables that this version adds; grant it SELECT, INSERT, UPDATE and \
                 DELETE on all the tables in quaystore's schema",
            ),
        }
    }

    /// The warning for a store that opens with a [shortfall](Format::shortfall).
    pub fn warning(self) -> Option<Event> {
        Some(Event::new(EventKind::NotMigrated, &Name::stored("open")).detail(self.shortfall()?))
    }
}

/// Reads the [`Format`]. A newer one is refused.
pub struct ReadFormat;

impl Operation for ReadFormat {
    type Output = Format;
    const NAME: &'static str = "readVersion";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Format> {
        let mut rows = cx.query(&TABLES, &[]).await?;
        let mut row = rows.one()?;
        let is_installed = row.flag()?;
        let has_some_additions = row.flag()?;
        let may_use_additions = row.flag()?;
        if !is_installed {
            return Ok(Format { version: 0, additions: Some(0) });
        }
        let version = cx.query(&STORED_VERSION, &[]).await?.one()?.int()?;
        if version > VERSION {
            let message = format!(
                "the database has quaystore format {version} and this version reads up to {VERSION}; upgrade quaystore"
            );
            return Err(Error::new(ErrorCode::SchemaTooNew, message));
        }
        let additions = match (has_some_additions, may_use_additions) {
            (false, _) => Some(0),
            (true, false) => None,
            (true, true) => Some(cx.query(&STORED_ADDITIONS, &[]).await?.one()?.int()?),
        };
        Ok(Format { version, additions })
    }
}

/// Reads only the stored format version: 0 if there is none. A newer one is refused.
pub struct ReadVersion;

impl Operation for ReadVersion {
    type Output = i64;
    const NAME: &'static str = ReadFormat::NAME;

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<i64> {
        Ok(ReadFormat.run(cx).await?.version)
    }
}
