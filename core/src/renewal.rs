//! When to renew a lock or a claim that the caller's own code holds, and when to count it as lost.

use crate::timing::{after_failures_ms, renew_after_ms};

/// The state of one lease's renewals. Times are milliseconds on any clock that does not go back.
#[derive(Clone, Copy, Debug)]
pub struct Renewal {
    lease_ms: i64,
    lapses_at: f64,
    ask_at: f64,
    failures: u32,
}

impl Renewal {
    /// For a lease that was granted by a request made at `asked_at`.
    pub fn new(lease_ms: i64, asked_at: f64) -> Self {
        let lapses_at = asked_at + lease_ms as f64;
        let ask_at = asked_at + renew_after_ms(lease_ms) as f64;
        Self { lease_ms, lapses_at, ask_at, failures: 0 }
    }

    /// When to ask for the next renewal.
    pub fn ask_at(&self) -> f64 {
        self.ask_at
    }

    /// How long a request made `now` may take before the lease counts as lost. However late the first
    /// one is, the database gets its chance to answer.
    pub fn patience_ms(&self, now: f64) -> f64 {
        (self.lapses_at - now).max(if self.failures == 0 { renew_after_ms(self.lease_ms) as f64 } else { 0.0 })
    }

    /// A request made at `asked_at` has renewed the lease.
    pub fn landed(&mut self, asked_at: f64) {
        *self = Self::new(self.lease_ms, asked_at);
    }

    /// A request has failed. Returns whether there is time for another.
    pub fn failed(&mut self, now: f64) -> bool {
        self.failures += 1;
        self.ask_at = (now + after_failures_ms(self.failures) as f64).min(self.lapses_at);
        now < self.lapses_at
    }
}
