//! A store's options. `StoreBuilder` sets and documents them.

use std::{
    sync::{Arc, LazyLock},
    time::{Duration, SystemTime},
};

use quaystore_core::{
    DEFAULT_MAX_PAYLOAD_BYTES, Inputs, Process,
    schema::{Format, FormatWatch, Install},
    sql::SchemaName,
    timing,
};

use super::{
    clock::{self, ManualClock},
    telemetry,
};
use crate::{Error, ErrorCode, Result};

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

#[derive(Clone)]
#[cfg_attr(not(all(feature = "sqlite", feature = "postgres")), allow(dead_code))]
pub(crate) struct Options {
    pub(crate) clock: Option<ManualClock>,
    pub(crate) max_payload_bytes: usize,
    pub(crate) lock_timeout: Duration,
    pub(crate) safety_poll: Duration,
    pub(crate) poll_interval: Option<Duration>,
    pub(crate) migrate: bool,
    pub(crate) monitoring: bool,
    /// Whether a database without the additions is an error. If that is not said, it is a warning.
    pub(crate) needs_additions: Option<bool>,
    /// What the open store has seen of its database's format.
    pub(crate) format: Arc<FormatWatch>,
    pub(crate) durability: Durability,
    pub(crate) schema: Option<String>,
    pub(crate) pool_size: usize,
    pub(crate) query_timeout: Duration,
    pub(crate) transaction_pooler: bool,
    pub(crate) pg_environment: bool,
    pub(crate) listen_url: Option<String>,
    pub(crate) root_certificate: Option<Vec<u8>>,
}

// By hand, because `listen_url` may hold a password.
impl std::fmt::Debug for Options {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Options").finish_non_exhaustive()
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            clock: None,
            max_payload_bytes: DEFAULT_MAX_PAYLOAD_BYTES,
            lock_timeout: clock::duration(timing::LOCK_TIMEOUT_MS),
            safety_poll: clock::duration(timing::SAFETY_POLL_MS),
            poll_interval: None,
            migrate: true,
            monitoring: true,
            needs_additions: None,
            format: Arc::default(),
            durability: Durability::Normal,
            schema: None,
            pool_size: 10,
            query_timeout: Duration::from_secs(60),
            transaction_pooler: false,
            pg_environment: false,
            listen_url: None,
            root_certificate: None,
        }
    }
}

impl Options {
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
            // A builder can be cloned, and each store needs a watch of its own.
            None => Ok(Self { format: Arc::default(), ..self }),
        }
    }

    pub(crate) fn install(&self) -> Result<Install> {
        let schema = self.schema.as_deref().map(SchemaName::new).transpose()?.unwrap_or_default();
        Ok(Install { schema, migrate: self.migrate })
    }

    /// The migration has failed with `error`, but the database can be used as it is.
    pub(crate) fn go_on_unmigrated(&self, error: Error) -> Result<()> {
        if self.needs_additions == Some(true) {
            return Err(error);
        }
        telemetry::survived("migrate", &error);
        Ok(())
    }

    /// The store has opened a database that has this format.
    pub(crate) fn opened(&self, format: Format) -> Result<()> {
        self.format.saw(format, self.host_time_ms());
        match (self.needs_additions, format.shortfall()) {
            (Some(true), Some(shortfall)) => return Err(Error::new(ErrorCode::Database, shortfall)),
            (None, _) => telemetry::report(format.warning()),
            _ => {}
        }
        Ok(())
    }

    /// The manual clock's time, or else this machine's.
    pub(crate) fn host_time_ms(&self) -> i64 {
        self.clock.as_ref().map_or_else(|| clock::epoch_ms(SystemTime::now()), ManualClock::now_ms)
    }

    /// The inputs of an operation whose time, without a manual clock, is the server's.
    pub(crate) fn inputs(&self) -> Inputs {
        let now_ms = self.clock.as_ref().map(ManualClock::now_ms);
        Inputs {
            now_ms,
            seed: fastrand::u64(..),
            zone_offset: clock::zone_offset,
            has_additions: self.format.has_additions(),
            this_process,
        }
    }
}

fn this_process() -> Process {
    static HOST: LazyLock<String> = LazyLock::new(|| whoami::hostname().unwrap_or_else(|_| "unknown".to_owned()));
    Process { host: HOST.clone(), id: Some(std::process::id().into()) }
}
