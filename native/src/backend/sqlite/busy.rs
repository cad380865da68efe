//! Waiting for a lock that another connection holds.
//!
//! SQLite's own handler backs off to 100 ms, so under steady contention whoever has waited longest
//! is the least likely to win. Short random sleeps give everyone the same chance.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use crate::runtime::telemetry;

thread_local! {
    // rusqlite's handler takes no state, and each of our connections has a thread to itself.
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
    static WAITING_SINCE: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Runs `body`, whose statements wait for locks until `deadline`.
pub(super) fn until<T>(deadline: Instant, body: impl FnOnce() -> T) -> T {
    let outer = DEADLINE.replace(Some(deadline));
    let result = body();
    DEADLINE.set(outer);
    if let Some(since) = WAITING_SINCE.take() {
        tracing::debug!(target: telemetry::TARGET, event = "busy", duration_ms = telemetry::elapsed_ms(since));
    }
    result
}

/// Sleeps a moment, and says whether to try again.
pub(super) fn wait(_tries: i32) -> bool {
    let now = Instant::now();
    WAITING_SINCE.set(WAITING_SINCE.get().or(Some(now)));
    let goes_on = DEADLINE.get().is_some_and(|deadline| now < deadline);
    if goes_on {
        std::thread::sleep(Duration::from_micros(fastrand::u64(100..1_500)));
    }
    goes_on
}
