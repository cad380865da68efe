//! The options of opening a store.

use std::{ffi::OsStr, time::Duration};

use quaystore_core::{
    DEFAULT_MAX_PAYLOAD_BYTES, Inputs,
    schema::{self, Install},
    sql::{SchemaName, Target},
    timing,
};

use crate::{Error, ManualClock, Result, Store, clock};

/// What a commit on SQLite survives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Durability {
    /// A crash of the process. A power cut may take the newest commits, and leaves the file whole.
    #[default]
    Normal,
    /// A power cut too, at the cost of a sync for each commit.
    Full,
}

/// Options for opening a [`Store`]. Those of the other engine are ignored, so that one program can
/// open either.
#[derive(Clone)]
#[must_use]
#[cfg_attr(not(all(feature = "sqlite", feature = "postgres")), allow(dead_code))]
pub struct StoreBuilder {
    pub(crate) clock: Option<ManualClock>,
    pub(crate) max_payload_bytes: usize,
    pub(crate) lock_timeout: Duration,
    pub(crate) safety_poll: Duration,
    pub(crate) poll_interval: Option<Duration>,
    pub(crate) migrate: bool,
    pub(crate) durability: Durability,
    pub(crate) schema: Option<String>,
    pub(crate) pool_size: usize,
    pub(crate) query_timeout: Duration,
    pub(crate) transaction_pooler: bool,
    pub(crate) listen_url: Option<String>,
    pub(crate) root_certificate: Option<Vec<u8>>,
}

// By hand, because `listen_url` may hold a password.
impl std::fmt::Debug for StoreBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StoreBuilder").finish_non_exhaustive()
    }
}

impl Default for StoreBuilder {
    fn default() -> Self {
        Self {
            clock: None,
            max_payload_bytes: DEFAULT_MAX_PAYLOAD_BYTES,
            lock_timeout: clock::duration(timing::LOCK_TIMEOUT_MS),
            safety_poll: clock::duration(timing::SAFETY_POLL_MS),
            poll_interval: None,
            migrate: true,
            durability: Durability::Normal,
            schema: None,
            pool_size: 10,
            query_timeout: Duration::from_secs(60),
            transaction_pooler: false,
            listen_url: None,
            root_certificate: None,
        }
    }
}

impl StoreBuilder {
    /// Takes the time from `clock`, and not from the host or the Postgres server. For tests.
    pub fn clock(self, clock: ManualClock) -> Self {
        Self { clock: Some(clock), ..self }
    }

    /// The largest payload, as JSON text. The default is 1 MiB.
    pub fn max_payload_bytes(self, max_payload_bytes: usize) -> Self {
        Self { max_payload_bytes, ..self }
    }

    /// How long a call waits for a database lock or a pooled connection before it fails as `Busy`.
    /// The default is 5 s.
    pub fn lock_timeout(self, timeout: Duration) -> Self {
        Self { lock_timeout: clock::bounded(timeout), ..self }
    }

    /// How long a waiter trusts its wakes before it looks for itself. The default is 5 s.
    pub fn safety_poll(self, interval: Duration) -> Self {
        Self { safety_poll: clock::bounded(interval), ..self }
    }

    /// How often to look for other processes' commits while somebody waits. Shorter wakes sooner and
    /// costs more. The default is 1 ms on SQLite, and 250 ms behind a pooler with no `listen_url`.
    pub fn poll_interval(self, interval: Duration) -> Self {
        Self { poll_interval: Some(clock::bounded(interval)), ..self }
    }

    /// Whether opening may create the file, switch it to WAL, and install or migrate the tables. The
    /// default is true.
    pub fn migrate(self, migrate: bool) -> Self {
        Self { migrate, ..self }
    }

    /// SQLite: what a commit survives.
    pub fn durability(self, durability: Durability) -> Self {
        Self { durability, ..self }
    }

    /// Postgres: the schema that holds the tables. The default is `quaystore`.
    pub fn schema(self, name: impl Into<String>) -> Self {
        Self { schema: Some(name.into()), ..self }
    }

    /// Postgres: the most pooled connections. One more listens for wakes. The default is 10.
    pub fn pool_size(self, pool_size: usize) -> Self {
        Self { pool_size, ..self }
    }

    /// Postgres: how long one of the store's own operations may go unanswered before its connection
    /// is taken for dead. Your own SQL and migrations have no limit. The default is 60 s.
    pub fn query_timeout(self, timeout: Duration) -> Self {
        Self { query_timeout: clock::bounded(timeout), ..self }
    }

    /// Postgres: the URL leads to a pooler in transaction mode, such as PgBouncer, so the store keeps
    /// no state in its sessions. `pgbouncer=true` in the URL says the same.
    pub fn transaction_pooler(self, transaction_pooler: bool) -> Self {
        Self { transaction_pooler, ..self }
    }

    /// Postgres: a direct URL for the connection that listens. Behind a transaction pooler,
    /// [`Store::listen`] needs it, and without it queues and streams poll.
    pub fn listen_url(self, url: impl Into<String>) -> Self {
        Self { listen_url: Some(url.into()), ..self }
    }

    /// Postgres: the certificates to trust, as PEM. It stands for `sslrootcert` in the URL.
    pub fn root_certificate(self, pem: impl Into<Vec<u8>>) -> Self {
        Self { root_certificate: Some(pem.into()), ..self }
    }

    /// Opens a store, as [`Store::open`] does.
    ///
    /// Cancel-safe: a migration happens whole or not at all.
    pub async fn open(self, location: impl AsRef<OsStr>) -> Result<Store> {
        Store::open_with(self.checked()?, location.as_ref()).await
    }

    /// The SQL that installs the current format in an empty Postgres database, for those who run
    /// migrations with their own tool or role. Run it in one transaction.
    pub fn postgres_migration(&self) -> Result<String> {
        schema::script(Target::Postgres(&self.install()?.schema), 0)
    }

    /// The SQL that installs the current format in an empty SQLite database. Run it in one transaction.
    pub fn sqlite_migration(&self) -> String {
        // Only a mistake in our own SQL fails, and the core's tests render all of it. Running the message fails too.
        schema::script(Target::Sqlite, 0).unwrap_or_else(|error| error.to_string())
    }

    pub(crate) fn checked(self) -> Result<Self> {
        let zeros = [
            ("max_payload_bytes", self.max_payload_bytes == 0),
            ("lock_timeout", self.lock_timeout.is_zero()),
            ("safety_poll", self.safety_poll.is_zero()),
            ("poll_interval", self.poll_interval.is_some_and(|interval| interval.is_zero())),
            ("pool_size", self.pool_size == 0),
            ("query_timeout", self.query_timeout.is_zero()),
        ];
        match zeros.into_iter().find(|(_, is_zero)| *is_zero) {
            Some((option, _)) => Err(Error::invalid(format!("{option} must be more than zero"))),
            None => Ok(self),
        }
    }

    pub(crate) fn install(&self) -> Result<Install> {
        let schema = self.schema.as_deref().map(SchemaName::new).transpose()?.unwrap_or_default();
        Ok(Install { schema, migrate: self.migrate })
    }

    /// The inputs of an operation whose time, without a manual clock, is the server's.
    pub(crate) fn inputs(&self) -> Inputs {
        let now_ms = self.clock.as_ref().map(ManualClock::now_ms);
        Inputs { now_ms, seed: fastrand::u64(..), zone_offset: clock::zone_offset }
    }
}
