//! Keeping a lock or a claim while the caller's own future runs.

use std::time::Duration;

use quaystore_core::Renewal;
use tokio::time::{Instant, sleep, timeout};

use super::call::Call;
use crate::runtime::{clock, telemetry};

/// Renews what lasts `ttl` from `since`, until that is refused or no renewal has landed for a whole TTL.
pub(crate) async fn until_lost(ttl: Duration, since: Instant, renew: impl Fn() -> Call<bool>) {
    let now = || since.elapsed().as_secs_f64() * 1e3;
    let mut renewal = Renewal::new(clock::millis(clock::bounded(ttl)), 0.0);
    loop {
        sleep(clock::duration((renewal.ask_at() - now()) as i64)).await;
        let asked_at = now();
        match timeout(clock::duration(renewal.patience_ms(asked_at) as i64), renew()).await {
            Ok(Ok(true)) => renewal.landed(asked_at),
            Ok(Err(error)) if renewal.failed(now()) => telemetry::survived("renew", &error),
            _ => return,
        }
    }
}
