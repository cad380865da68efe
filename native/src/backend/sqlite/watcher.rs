//! The thread that notices other connections' commits.
//!
//! `PRAGMA data_version` differs after any of them. It is only compared for equality, so a counter
//! that wraps is one spare wake. The last value is kept through a rest, so a commit during the rest
//! is seen after it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use quaystore_core::timing;
use rusqlite::Connection;

use super::{busy, connect, feed::Feed};
use crate::{
    Error, ErrorCode, Result,
    backend::executors::sqlite::failure,
    runtime::{
        StoreState, clock,
        telemetry::{self, TARGET},
    },
};

const CHECK_FILE_EVERY: Duration = Duration::from_millis(100);

/// How long a read waits for a lock. In WAL mode that happens only during recovery.
const LOCK_WAIT: Duration = Duration::from_millis(100);

pub(super) struct Watcher {
    file: PathBuf,
    identity: Option<(u64, u64)>,
    checked_at: Instant,
    /// `None` after a failure, until it has reconnected.
    connection: Option<Connection>,
    version: Option<i64>,
    /// When the version last changed, if it has.
    changed_at: Option<Instant>,
    state: Arc<StoreState>,
    feed: Arc<Feed>,
}

impl Watcher {
    pub(super) fn new(file: &Path, state: Arc<StoreState>, feed: Arc<Feed>) -> Result<Self> {
        let identity = identity(file).map_err(|cause| {
            Error::new(ErrorCode::Database, format!("cannot watch {file:?}: {cause}")).caused_by(cause)
        })?;
        let connection = connect::reader(file)?;
        let version = Some(data_version(&connection)?);
        Ok(Self {
            file: file.to_owned(),
            identity,
            checked_at: Instant::now(),
            connection: Some(connection),
            version,
            changed_at: None,
            state,
            feed,
        })
    }

    pub(super) fn run(mut self) {
        let mut poll_at = Instant::now();
        let mut failures = 0;
        while !self.state.closed.is_cancelled() {
            if !self.state.hub.has_waiters() {
                thread::park();
                continue;
            }
            let now = Instant::now();
            if let Some(fate) = self.check_file(now) {
                let message =
                    format!("the database file {:?} was {fate}; its listeners and subscriptions end here", self.file);
                tracing::error!(target: TARGET, event = "fileLost", detail = fate, message);
                return self.state.end_listening();
            }
            if now >= poll_at {
                failures = match busy::until(now + LOCK_WAIT, || self.poll()) {
                    Ok(()) => 0,
                    Err(error) => self.disconnect(&error, failures),
                };
                let rest =
                    if failures == 0 { self.interval() } else { clock::duration(timing::after_failures_ms(failures)) };
                poll_at = Instant::now() + rest;
            }
            thread::park_timeout(poll_at.saturating_duration_since(Instant::now()).min(CHECK_FILE_EVERY));
        }
    }

    fn interval(&self) -> Duration {
        let quiet = self.changed_at.map_or(Duration::MAX, |at| at.elapsed());
        self.state.options.poll_interval.unwrap_or(clock::duration(timing::poll_interval_ms(clock::millis(quiet))))
    }

    fn poll(&mut self) -> Result<()> {
        let connection = match &mut self.connection {
            Some(connection) => connection,
            lost => {
                let connection = lost.insert(connect::reader(&self.file)?);
                tracing::info!(target: TARGET, event = "reconnected");
                connection
            }
        };
        let version = Some(data_version(connection)?);
        if std::mem::replace(&mut self.version, version) != version {
            self.changed_at = Some(Instant::now());
            self.state.hub.wake_all();
            self.feed.deliver(connection);
        }
        Ok(())
    }

    fn disconnect(&mut self, error: &Error, failures: u32) -> u32 {
        telemetry::survived("watch", error);
        // Another connection's counter cannot be compared with this one's.
        self.connection = None;
        self.version = None;
        failures + 1
    }

    /// What became of the file, if it is no longer the one that was opened.
    fn check_file(&mut self, now: Instant) -> Option<&'static str> {
        if now < self.checked_at + CHECK_FILE_EVERY && self.connection.is_some() {
            return None;
        }
        self.checked_at = now;
        match identity(&self.file) {
            Ok(identity) => (identity != self.identity).then_some("replaced"),
            Err(error) => (error.kind() == std::io::ErrorKind::NotFound).then_some("deleted"),
        }
    }
}

fn data_version(connection: &Connection) -> Result<i64> {
    connection
        .prepare_cached("PRAGMA data_version")
        .and_then(|mut read| read.query_row([], |row| row.get(0)))
        .map_err(failure)
}

/// The file's device and inode.
#[cfg(unix)]
pub(super) fn identity(file: &Path) -> std::io::Result<Option<(u64, u64)>> {
    use std::os::unix::fs::MetadataExt;
    file.metadata().map(|found| Some((found.dev(), found.ino())))
}

/// Windows does not let a file that SQLite has open be replaced.
#[cfg(not(unix))]
pub(super) fn identity(file: &Path) -> std::io::Result<Option<(u64, u64)>> {
    file.metadata().map(|_| None)
}
