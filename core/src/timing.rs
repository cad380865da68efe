//! How long things wait, so that both shells wait alike.

/// How long a waiter trusts its wakes before it looks for itself.
pub const SAFETY_POLL_MS: i64 = 5_000;

/// How long to wait before SQLite's `data_version` is read again, when it last changed `quiet_ms` ago.
/// It is 1 ms while the file is busy, and grows to 25 ms so that waiting on an idle file costs next to nothing.
pub fn poll_interval_ms(quiet_ms: i64) -> i64 {
    ((quiet_ms - 250) / 20).clamp(1, 25)
}

/// How long SQLite's write lock is left free between two steps of upkeep. Our own waiters try at least this often.
pub const STEP_PAUSE_MS: i64 = 2;

/// How long after asking about all the jobs that callers wait for, they may all be asked about again.
/// It grows with their number, so that the asking takes a fixed share of the time.
pub fn between_full_looks_ms(awaited_jobs: usize) -> i64 {
    (awaited_jobs as i64 - 64).max(0) / 10
}

/// How long a call waits for a database lock before it fails as `Busy`.
pub const LOCK_TIMEOUT_MS: i64 = 5_000;

/// How long stopping a worker waits for running handlers.
pub const STOP_TIMEOUT_MS: i64 = 30_000;

/// How long past its timeout a stopping worker may take to release its jobs.
pub const STOP_GRACE_MS: i64 = 250;

/// The longest that closing a store waits for work under a lock to heed its signal, so that the lock is released.
pub const LOCK_BODY_GRACE_MS: i64 = 5_000;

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

/// The soonest that an alarm rings again after this many runs in a row have failed: 1 s, doubling up to a minute.
pub fn alarm_after_failures_ms(failures: u32) -> i64 {
    (1_000_i64 << failures.saturating_sub(1).min(6)).min(60_000)
}

/// How long one of the store's own calls may go unanswered, by Postgres or by the tab that owns the database.
pub const QUERY_TIMEOUT_MS: i64 = 60_000;
