//! How long things wait, so that both shells wait alike.

/// How long a waiter trusts its wakes before it looks for itself.
pub const SAFETY_POLL_MS: i64 = 5_000;

/// How often SQLite's `data_version` is read while somebody waits.
pub const POLL_INTERVAL_MS: i64 = 1;

/// How long a call waits for a database lock before it fails as `Busy`.
pub const LOCK_TIMEOUT_MS: i64 = 5_000;

/// How long stopping a worker waits for running handlers.
pub const STOP_TIMEOUT_MS: i64 = 30_000;

/// How long past its timeout a stopping worker may take to release its jobs.
pub const STOP_GRACE_MS: i64 = 250;

/// How long `run_due` may go on claiming.
pub const RUN_DUE_TIMEOUT_MS: i64 = 30_000;

/// How long after a renewal a claim or lock is renewed again. One renewal may fail in between.
pub fn renew_after_ms(lease_ms: i64) -> i64 {
    (lease_ms / 3).max(1)
}

/// How long to wait after the given number of failures in a row: 25 ms, doubling up to 2 s.
pub fn after_failures_ms(failures: u32) -> i64 {
    (25_i64 << failures.saturating_sub(1).min(7)).min(2_000)
}

/// How long a browser tab's transaction may stand idle before the owner rolls it back.
pub const IDLE_TRANSACTION_MS: i64 = 10_000;
