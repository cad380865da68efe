//! What the native tests share: databases of each kind, the contract runner, and a few helpers.

pub mod database;
pub mod logs;
pub mod player;
pub mod process;
pub mod proxy;
pub mod rows;

use std::time::Duration;

/// Long enough for a loaded machine, and well under the 60 s safety poll that tests set: what
/// arrives in this time was woken, not polled for.
pub const PATIENCE: Duration = Duration::from_secs(20);

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Awaits something that should be about to happen.
pub async fn soon<T>(future: impl IntoFuture<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("it did not happen in time")
}

/// Waits until a condition holds.
pub async fn until(mut holds: impl AsyncFnMut() -> bool) {
    soon(async {
        while !holds().await {
            tokio::time::sleep(ms(5)).await;
        }
    })
    .await;
}

pub use quaystore::HandlerResult as Handled;
