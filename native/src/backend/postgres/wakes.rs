//! The task that tells other stores of our commits.

use std::sync::Arc;

use quaystore_core::timing;

use super::database::Database;
use crate::{
    backend::work::work,
    runtime::{clock, locked, telemetry},
};

/// Closes the pool at the end, once the last wakes have had their chance.
pub(super) async fn send_until_closed(database: Arc<Database>) {
    let sending = async {
        loop {
            match send(&database).await {
                Some(gap_ms) => tokio::time::sleep(clock::duration(gap_ms)).await,
                None => database.has_unsent_wakes.notified().await,
            }
        }
    };
    database.state.closed.run_until_cancelled::<_>(sending).await.unwrap_or(());
    let _ = tokio::time::timeout(clock::duration(timing::STOP_GRACE_MS), send(&database)).await;
    database.pool.close();
}

/// Gives how long to wait before sending again, unless there was nothing to send.
async fn send(database: &Database) -> Option<i64> {
    let wakes = locked(&database.unsent_wakes).take()?;
    Some(match database.perform(&*work(wakes, |()| ())).await {
        Ok(_) => locked(&database.unsent_wakes).sent(),
        Err(error) => {
            telemetry::survived("sendWakes", &error);
            locked(&database.unsent_wakes).failed()
        }
    })
}
