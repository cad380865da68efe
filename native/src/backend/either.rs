//! The choice between SQLite and Postgres.

use std::{
    ffi::OsStr,
    path::Path,
    sync::{Arc, Weak},
};

use quaystore_core::{
    Effects, Event,
    postgres::{is_keyword_string, is_url},
};

#[cfg(feature = "postgres")]
use super::postgres::{self, Postgres};
#[cfg(feature = "sqlite")]
use super::sqlite::{self, Sqlite};
use super::work::Work;
use crate::{
    Error, Result, Row, ToSql,
    runtime::{StoreState, listeners::Inbox, value::CallerSql},
};

/// Evaluates one expression for whichever engine's variant a value is.
macro_rules! on_either {
    ($value:expr, $inner:ident => $body:expr) => {
        match $value {
            #[cfg(feature = "sqlite")]
            Self::Sqlite($inner) => $body,
            #[cfg(feature = "postgres")]
            Self::Postgres($inner) => $body,
        }
    };
}

/// Whether `location` is a Postgres URL or keyword string, and not a SQLite file.
#[doc(hidden)]
pub fn is_postgres(location: &OsStr) -> bool {
    // Version 0.1 took a keyword string for a path, and may have made a file of that name.
    location.to_str().is_some_and(|text| is_url(text) || (is_keyword_string(text) && !Path::new(text).exists()))
}

/// An open database.
pub(crate) enum Backend {
    #[cfg(feature = "sqlite")]
    Sqlite(Sqlite),
    #[cfg(feature = "postgres")]
    Postgres(Postgres),
}

impl Backend {
    pub(crate) async fn open(location: &OsStr, state: &Arc<StoreState>) -> Result<Self> {
        let is_postgres = is_postgres(location);
        #[cfg(feature = "postgres")]
        if is_postgres {
            return Ok(Self::Postgres(Postgres::open(&location.to_string_lossy(), state).await?));
        }
        #[cfg(feature = "sqlite")]
        if !is_postgres {
            return Ok(Self::Sqlite(Sqlite::open(location.as_ref(), state).await?));
        }
        let (what, feature) = if is_postgres { ("a Postgres database", "postgres") } else { ("a file", "sqlite") };
        Err(Error::invalid(format!("opening {what} needs quaystore's `{feature}` feature; turn it on in Cargo.toml")))
    }

    #[cfg(feature = "sqlx")]
    pub(crate) async fn open_sqlx(pool: sqlx::PgPool, state: &Arc<StoreState>) -> Result<Self> {
        Ok(Self::Postgres(Postgres::open_sqlx(pool, state).await?))
    }

    pub(crate) fn writes_in_parallel(&self) -> bool {
        match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(_) => false,
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => true,
        }
    }

    /// Runs and commits an operation, and wakes its waiters. Gives its output and its other effects.
    pub(crate) async fn perform<R: Send + 'static>(&self, work: Box<dyn Work<R>>) -> Result<(R, Effects)> {
        on_either!(self, backend => backend.perform(work).await)
    }

    pub(crate) async fn begin(&self) -> Result<OpenTransaction> {
        match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(backend) => backend.begin().await.map(OpenTransaction::Sqlite),
            #[cfg(feature = "postgres")]
            Self::Postgres(backend) => backend.begin().await.map(OpenTransaction::Postgres),
        }
    }

    /// Runs a caller's query without a transaction, if that spares it a wait for the writer.
    #[cfg_attr(not(feature = "sqlite"), allow(unused_variables))]
    pub(crate) async fn try_read(&self, sql: &str, params: &[&dyn ToSql]) -> Result<Option<Vec<Row>>> {
        match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(backend) => backend.read(CallerSql::new(sql, params)?).await,
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => Ok(None),
        }
    }

    pub(crate) async fn listen(&self, inbox: Weak<Inbox>) -> Result<()> {
        on_either!(self, backend => backend.listen(inbox).await)
    }

    #[cfg_attr(not(feature = "sqlite"), allow(unused_variables))]
    pub(crate) async fn back_up(&self, target: &Path, state: &Arc<StoreState>) -> Result<()> {
        match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(backend) => backend.back_up(target.to_owned(), state.clone()).await,
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => Err(Error::invalid("backup copies SQLite databases; for Postgres, use pg_dump")),
        }
    }

    pub(crate) async fn close(&self) {
        on_either!(self, backend => backend.close().await);
    }
}

/// A transaction that the store has begun for its caller. Dropping it rolls it back.
#[allow(clippy::large_enum_variant, reason = "there is one for each open transaction")]
pub(crate) enum OpenTransaction {
    #[cfg(feature = "sqlite")]
    Sqlite(sqlite::Transaction),
    #[cfg(feature = "postgres")]
    Postgres(postgres::Transaction),
}

impl OpenTransaction {
    pub(crate) async fn perform<R: Send + 'static>(&self, work: Box<dyn Work<R>>) -> Result<R> {
        on_either!(self, open => open.perform(work).await)
    }

    pub(crate) async fn execute(&self, sql: CallerSql) -> Result<u64> {
        on_either!(self, open => open.execute(sql).await)
    }

    pub(crate) async fn execute_batch(&self, sql: CallerSql) -> Result<()> {
        on_either!(self, open => open.execute_batch(sql).await)
    }

    pub(crate) async fn query(&self, sql: CallerSql) -> Result<Vec<Row>> {
        on_either!(self, open => open.query(sql).await)
    }

    /// Gives the events to report.
    pub(crate) async fn commit(self) -> Result<Vec<Event>> {
        on_either!(self, open => open.commit().await)
    }

    pub(crate) async fn rollback(self) -> Result<()> {
        on_either!(self, open => open.rollback().await)
    }
}
