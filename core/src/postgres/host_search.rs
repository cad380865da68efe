//! Which of several hosts a new connection goes to.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use super::address::{Address, SessionKind};
use crate::{Error, ErrorCode};

/// One host to try, and what its session must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    /// Its place in [`Address::hosts`].
    pub host: usize,
    /// What to [check](SessionKind::check).
    pub kind: SessionKind,
}

/// For each new connection a shell makes the [attempts](Self::attempts) in order, and tells of the one that
/// [succeeded](Self::succeeded).
#[derive(Debug)]
pub struct HostSearch {
    hosts: usize,
    shuffles: bool,
    wanted: SessionKind,
    latest_host: AtomicUsize,
    has_met_primary: AtomicBool,
}

impl HostSearch {
    /// A search that starts with the first host.
    pub fn new(address: &Address) -> Self {
        Self {
            hosts: address.hosts.len(),
            shuffles: address.shuffles_hosts,
            wanted: address.wanted,
            latest_host: AtomicUsize::new(0),
            has_met_primary: AtomicBool::new(false),
        }
    }

    /// What to try. The host that answered last comes first, so that one which hangs holds up only one connection.
    pub fn attempts(&self, seed: u64) -> Vec<Attempt> {
        let mut order: Vec<_> = (0..self.hosts).collect();
        if self.shuffles {
            fastrand::Rng::with_seed(seed).shuffle(&mut order);
        } else {
            order.rotate_left(self.latest_host.load(Relaxed));
        }
        self.kinds().into_iter().flat_map(|kind| order.iter().map(move |&host| Attempt { host, kind })).collect()
    }

    fn kinds(&self) -> Vec<SessionKind> {
        match self.wanted {
            SessionKind::PreferStandby => vec![SessionKind::Standby, SessionKind::Any],
            SessionKind::Any if self.hosts == 1 => vec![SessionKind::Any],
            // A standby would refuse the store's writes, and give it stale reads.
            SessionKind::Any if self.has_met_primary.load(Relaxed) => vec![SessionKind::ReadWrite],
            SessionKind::Any => vec![SessionKind::ReadWrite, SessionKind::Any],
            kind => vec![kind],
        }
    }

    /// An attempt has given a session.
    pub fn succeeded(&self, attempt: Attempt) {
        debug_assert!(attempt.host < self.hosts);
        self.latest_host.store(attempt.host, Relaxed);
        self.has_met_primary.fetch_or(attempt.kind == SessionKind::ReadWrite, Relaxed);
    }
}

/// The error of a host that gave no session within `timeout_ms`.
pub fn no_session_in_time(timeout_ms: i64) -> Error {
    Error::new(ErrorCode::Database, format!("Postgres gave no session within {timeout_ms} ms (connect_timeout)"))
}

/// The error of a session that its [check](SessionKind::check) refused for `reason`.
pub fn wrong_kind_of_session(reason: &str) -> Error {
    Error::new(ErrorCode::Database, format!("the Postgres server will not do: {reason} (target_session_attrs)"))
}

/// The error of a search among several hosts, from each one's place and failure.
pub fn no_host_will_do(failures: impl IntoIterator<Item = (usize, String)>) -> Error {
    // Hosts go by number, since in a malformed URL a name could be part of the password.
    let by_host: std::collections::BTreeMap<_, _> = failures.into_iter().collect();
    let each: Vec<_> = by_host.iter().map(|(host, why)| format!("host {}: {why}", host + 1)).collect();
    Error::new(ErrorCode::Database, format!("no Postgres host can be used; {}", each.join("; ")))
}
