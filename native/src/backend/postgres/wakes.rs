//! Telling other stores of our commits.
//!
//! Postgres runs commits that notify one at a time, which would undo its sharing of syncs among
//! writers. So wakes go out afterwards, from one task: the first at once, and those that follow
//! close behind together.

use std::{sync::Arc, time::Duration};

use quaystore_core::{notify::SendWakes, timing};

use super::database::Database;
use crate::{
    backend::work::work,
    runtime::{clock, telemetry},
};

const LEAST_GAP: Duration = Duration::from_millis(10);

/// Closes the pool at the end, once the last wakes have had their chance.
pub(super) async fn send_until_closed(database: Arc<Database>) {
    let sending = async {
        let mut failures = 0;
        loop {
            database.unsent_wakes.wait_for_some().await;
            failures = if send(&database).await { 0 } else { failures + 1 };
            let gap = if failures == 0 { LEAST_GAP } else { clock::duration(timing::after_failures_ms(failures)) };
            tokio::time::sleep(gap).await;
        }
    };
    database.state.closed.run_until_cancelled::<_>(sending).await.unwrap_or(());
    let _ = tokio::time::timeout(clock::duration(timing::STOP_GRACE_MS), send(&database)).await;
    database.pool.close();
}

/// Gives whether it could.
async fn send(database: &Database) -> bool {
    let taken = database.unsent_wakes.take();
    if !taken.topics.is_empty()
        && let Err(error) = database.perform_in_time(&*work(SendWakes(taken.topics.clone()), |()| ())).await
    {
        telemetry::survived("sendWakes", &error);
        return false;
    }
    taken.sent();
    true
}
