//! Opening a store, and the options for that.

use std::{ffi::OsStr, time::Duration};

use quaystore_core::{
    schema::{self, Stored},
    sql::Target,
};

use super::store::Store;
use crate::{
    Durability, ManualClock, Result,
    backend::Backend,
    runtime::{Options, StoreState, clock},
};

impl Store {
    /// Opens a SQLite file, `":memory:"`, a `postgres://` URL or a keyword string such as `host=db dbname=app`, and
    /// installs or migrates quaystore's tables there. A path is a plain path, never a URI.
    ///
    /// Cancel-safe: a migration happens whole or not at all.
    pub async fn open(location: impl AsRef<OsStr>) -> Result<Self> {
        Self::builder().open(location).await
    }

    /// Starts on options for opening a store.
    pub fn builder() -> StoreBuilder {
        StoreBuilder::default()
    }
}

/// Options for opening a [`Store`]. Those of the other engine are ignored, so that one program can
/// open either.
#[derive(Clone, Default)]
#[must_use]
pub struct StoreBuilder(pub(super) Options);

impl std::fmt::Debug for StoreBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StoreBuilder").finish_non_exhaustive()
    }
}

impl StoreBuilder {
    /// Takes the time from `clock`, and not from the host or the Postgres server. For tests.
    pub fn clock(self, clock: ManualClock) -> Self {
        Self(Options { clock: Some(clock), ..self.0 })
    }

    /// The largest payload, as JSON text. The default is 1 MiB.
    pub fn max_payload_bytes(self, max_payload_bytes: usize) -> Self {
        Self(Options { max_payload_bytes, ..self.0 })
    }

    /// How long a call waits for a database lock or a pooled connection before it fails as `Busy`.
    /// The default is 5 s.
    pub fn lock_timeout(self, timeout: Duration) -> Self {
        Self(Options { lock_timeout: clock::bounded(timeout), ..self.0 })
    }

    /// How long a waiter trusts its wakes before it looks for itself. The default is 5 s.
    pub fn safety_poll(self, interval: Duration) -> Self {
        Self(Options { safety_poll: clock::bounded(interval), ..self.0 })
    }

    /// How often to look for other processes' commits while somebody waits. Shorter wakes sooner and
    /// costs more. By default it is 1 ms on a busy SQLite file and grows to 25 ms on an idle one, and it is
    /// 250 ms behind a pooler with no `listen_url`.
    pub fn poll_interval(self, interval: Duration) -> Self {
        Self(Options { poll_interval: Some(clock::bounded(interval)), ..self.0 })
    }

    /// Whether opening may create the file, switch it to WAL, and install or migrate the tables. The
    /// default is true. A database that version 0.1 wrote opens either way.
    pub fn migrate(self, migrate: bool) -> Self {
        Self(Options { migrate, ..self.0 })
    }

    /// Whether the store's workers write their [totals](Store::totals), and [show that they are alive](Store::workers).
    /// The default is true.
    pub fn monitoring(self, monitoring: bool) -> Self {
        Self(Options { monitoring, ..self.0 })
    }

    /// For the command: whether a database without this version's additions is an error, or not even a warning.
    #[cfg(feature = "cli")]
    #[doc(hidden)]
    pub fn needs_additions(self, needs_additions: bool) -> Self {
        Self(Options { needs_additions: Some(needs_additions), ..self.0 })
    }

    /// SQLite: what a commit survives.
    pub fn durability(self, durability: Durability) -> Self {
        Self(Options { durability, ..self.0 })
    }

    /// Postgres: the schema that holds the tables. The default is `quaystore`.
    pub fn schema(self, name: impl Into<String>) -> Self {
        Self(Options { schema: Some(name.into()), ..self.0 })
    }

    /// Postgres: the most pooled connections. One more listens for wakes. The default is 10.
    pub fn pool_size(self, pool_size: usize) -> Self {
        Self(Options { pool_size, ..self.0 })
    }

    /// Postgres: how long one of the store's own operations may go unanswered before its connection
    /// is taken for dead. Your own SQL and migrations have no limit. The default is 60 s.
    pub fn query_timeout(self, timeout: Duration) -> Self {
        Self(Options { query_timeout: clock::bounded(timeout), ..self.0 })
    }

    /// Postgres: the URL leads to a pooler in transaction mode, such as PgBouncer, so the store keeps
    /// no state in its sessions. `pgbouncer=true` in the URL says the same. Otherwise opening looks for one.
    pub fn transaction_pooler(self, transaction_pooler: bool) -> Self {
        Self(Options { transaction_pooler, ..self.0 })
    }

    /// Postgres: `PGHOST`, `PGPORT`, `PGDATABASE`, `PGUSER` and their like fill in what a URL leaves out, as they do
    /// for psql. Without this they apply only to a keyword string. Those for TLS and passwords always apply.
    pub fn pg_environment(self, pg_environment: bool) -> Self {
        Self(Options { pg_environment, ..self.0 })
    }

    /// Postgres: a direct URL for the connection that listens. Behind a transaction pooler,
    /// [`Store::listen`] needs it, and without it queues and streams poll.
    pub fn listen_url(self, url: impl Into<String>) -> Self {
        Self(Options { listen_url: Some(url.into()), ..self.0 })
    }

    /// Postgres: the certificates to trust, as PEM. It stands for `sslrootcert` in the URL.
    pub fn root_certificate(self, pem: impl Into<Vec<u8>>) -> Self {
        Self(Options { root_certificate: Some(pem.into()), ..self.0 })
    }

    /// Opens a store, as [`Store::open`] does.
    ///
    /// Cancel-safe: a migration happens whole or not at all.
    pub async fn open(self, location: impl AsRef<OsStr>) -> Result<Store> {
        let state = StoreState::new(self.0.checked()?);
        Store::open_with(state.clone(), Backend::open(location.as_ref(), &state)).await
    }

    /// Opens a store on your own sqlx pool, and installs or migrates quaystore's tables there. It changes no
    /// setting of the pool's sessions, and closing the store leaves the pool open.
    ///
    /// Beside the pool it has one connection that listens, and opens a spare while the pool is used up, so that
    /// heartbeats go on. `pool_size` and `root_certificate` do not apply to the pool.
    ///
    /// Cancel-safe: a migration happens whole or not at all.
    #[cfg(feature = "sqlx")]
    pub async fn open_sqlx(self, pool: sqlx::PgPool) -> Result<Store> {
        let state = StoreState::new(self.0.checked()?);
        Store::open_with(state.clone(), Backend::open_sqlx(pool, &state)).await
    }

    /// The SQL that installs the current format in an empty Postgres database, for those who run
    /// migrations with their own tool or role. Run it in one transaction.
    pub fn postgres_migration(&self) -> Result<String> {
        schema::script(Target::Postgres(&self.0.install()?.schema), Stored::EMPTY)
    }

    /// The SQL that installs the current format in an empty SQLite database. Run it in one transaction.
    pub fn sqlite_migration(&self) -> String {
        // Only a mistake in our own SQL fails, and the core's tests render all of it. Running the message fails too.
        schema::script(Target::Sqlite, Stored::EMPTY).unwrap_or_else(|error| error.to_string())
    }

    /// The SQL that upgrades a Postgres database from an earlier release, such as `"0.1"`. It gives whoever has
    /// rights to the jobs table the same rights to the new tables. Run it in one transaction, as the tables' owner.
    pub fn postgres_upgrade(&self, from_release: &str) -> Result<String> {
        schema::script(Target::Postgres(&self.0.install()?.schema), from_release.parse()?)
    }

    /// The SQL that upgrades a SQLite database from an earlier release, such as `"0.1"`. Run it in one transaction.
    pub fn sqlite_upgrade(&self, from_release: &str) -> Result<String> {
        schema::script(Target::Sqlite, from_release.parse()?)
    }
}
