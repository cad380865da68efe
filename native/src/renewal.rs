//! Keeping a lock or a claim while the caller's own future runs.

use std::time::Duration;

use quaystore_core::pace;
use tokio::time::Instant;

use crate::{Call, clock, telemetry};

/// Renews what lasts `ttl` from `renewed_at`, until that is refused or no renewal has landed for a whole TTL.
pub(crate) async fn until_lost(ttl: Duration, mut renewed_at: Instant, renew: impl Fn() -> Call<bool>) {
    let ttl = clock::bounded(ttl);
    let every = clock::duration(pace::renew_after_ms(clock::millis(ttl)));
    loop {
        let renewal = async {
            tokio::time::sleep_until(renewed_at + every).await;
            for failures in 1.. {
                let asked_at = Instant::now();
                match renew().await {
                    Ok(held) => return held.then_some(asked_at),
                    Err(error) => telemetry::survived("renew", &error),
                }
                tokio::time::sleep(clock::duration(pace::after_failures_ms(failures))).await;
            }
            None
        };
        // The last request may have spent its time waiting for a lock, so the database always gets its chance.
        match tokio::time::timeout_at((renewed_at + ttl).max(Instant::now() + every), renewal).await {
            Ok(Some(asked_at)) => renewed_at = asked_at,
            Ok(None) | Err(_) => return,
        }
    }
}
