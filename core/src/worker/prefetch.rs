//! How many jobs to claim before there are slots for them.
//!
//! Quick handlers would spend their time waiting for claims, and slow ones must not sit on jobs that
//! another worker could run. So a worker prefetches as many as it expects to start within a few
//! milliseconds, going by the handlers it has timed.

use crate::limits::BATCH_BYTES;

const HORIZON_MS: f64 = 20.0;
const MOST_JOBS: usize = 1_000;

/// How long a job may wait for a slot before it is given back.
pub(super) const LONGEST_WAIT_MS: f64 = 100.0;

#[derive(Debug, Default)]
pub(super) struct Prefetch {
    /// How many handlers have been timed. It caps the prefetch, so that each is at most twice the last.
    timed: usize,
    mean_ms: f64,
    payload_bytes: usize,
}

impl Prefetch {
    pub(super) fn handler_took(&mut self, ms: f64) {
        self.timed = (self.timed + 1).min(MOST_JOBS);
        self.mean_ms += (ms - self.mean_ms) / self.timed.min(16) as f64;
    }

    pub(super) fn saw_payload(&mut self, bytes: usize) {
        self.payload_bytes = bytes.max(self.payload_bytes / 2);
    }

    /// A prefetched job's result is held in memory too, until it is sent.
    pub(super) fn saw_result(&mut self, bytes: usize) {
        self.payload_bytes = bytes.max(self.payload_bytes);
    }

    /// Starts over, after a guess that proved too high.
    pub(super) fn forget(&mut self) {
        self.timed = 0;
    }

    /// Whether the handlers are known to take next to no time.
    pub(super) fn handlers_are_quick(&self) -> bool {
        self.timed > 0 && self.mean_ms <= HORIZON_MS
    }

    pub(super) fn jobs(&self, concurrency: usize) -> usize {
        if self.mean_ms > HORIZON_MS {
            return 0;
        }
        let by_speed = (concurrency as f64 * HORIZON_MS / self.mean_ms.max(1e-6)) as usize;
        by_speed.min(self.timed).min(BATCH_BYTES as usize / self.payload_bytes.max(1))
    }
}
