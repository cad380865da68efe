//! Noticing that another process has migrated the database while a store runs.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use super::format::Format;

const CHECK_EVERY_MS: u64 = 30_000;
const NEVER: i64 = i64::MIN;

/// What a store last saw of the format. Before a call, a shell reads the format again if that [is due](Self::is_due).
/// A format that is too new fails the read, and so the call.
///
/// Times are milliseconds on any one clock. A jump in either direction only brings a check forward.
#[derive(Debug)]
pub struct FormatWatch {
    checked_at: AtomicI64,
    has_additions: AtomicBool,
}

impl Default for FormatWatch {
    fn default() -> Self {
        Self { checked_at: AtomicI64::new(NEVER), has_additions: AtomicBool::new(false) }
    }
}

impl FormatWatch {
    /// Whether to read the format again.
    pub fn is_due(&self, now_ms: i64) -> bool {
        self.checked_at.load(Relaxed).abs_diff(now_ms) >= CHECK_EVERY_MS
    }

    /// The format has just been read.
    pub fn saw(&self, format: Format, now_ms: i64) {
        self.has_additions.store(format.has_additions(), Relaxed);
        self.checked_at.store(now_ms, Relaxed);
    }

    /// The value for [`Inputs::has_additions`](crate::Inputs::has_additions).
    pub fn has_additions(&self) -> bool {
        self.has_additions.load(Relaxed)
    }
}
