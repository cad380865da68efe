//! Telling other stores of our commits.
//!
//! Postgres runs commits that notify one at a time, which would undo its sharing of syncs among
//! writers. So wakes go out afterwards, from one task: the first at once, and those that follow
//! close behind together.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use quaystore_core::{Topic, notify::SendWakes, timing};
use tokio::sync::{Notify, mpsc, oneshot};

use super::Database;
use crate::{clock, engine::work, locked, notify::Inbox, telemetry};

const LEAST_GAP: Duration = Duration::from_millis(10);

/// A listener that asks the listening task to be added.
pub(super) type Joiner = (std::sync::Weak<Inbox>, oneshot::Sender<()>);

#[derive(Default)]
pub(super) struct Wakes {
    unsent: Mutex<HashSet<Topic>>,
    added: Notify,
    pub(super) joiners: std::sync::OnceLock<mpsc::UnboundedSender<Joiner>>,
}

impl Wakes {
    pub(super) fn add(&self, topics: Vec<Topic>) {
        if !topics.is_empty() {
            locked(&self.unsent).extend(topics);
            self.added.notify_one();
        }
    }
}

/// Closes the pool at the end, once the last wakes have had their chance.
pub(super) async fn send_until_closed(database: Arc<Database>) {
    let sending = async {
        let mut failures = 0;
        loop {
            database.wakes.added.notified().await;
            failures = if send(&database).await { 0 } else { failures + 1 };
            let gap = if failures == 0 { LEAST_GAP } else { clock::duration(timing::after_failures_ms(failures)) };
            tokio::time::sleep(gap).await;
        }
    };
    database.shared.closed.run_until_cancelled::<_>(sending).await.unwrap_or(());
    let _ = tokio::time::timeout(clock::duration(timing::STOP_GRACE_MS), send(&database)).await;
    database.pool.close();
}

async fn send(database: &Database) -> bool {
    let topics: Vec<_> = locked(&database.wakes.unsent).drain().collect();
    // If this fails or is dropped, they are sent next time.
    let mut unsent = Unsent(&database.wakes, topics.clone());
    if !topics.is_empty()
        && let Err(error) = database.perform_in_time(&*work(SendWakes(topics), |()| ())).await
    {
        telemetry::survived("sendWakes", &error);
        return false;
    }
    unsent.1.clear();
    true
}

struct Unsent<'a>(&'a Wakes, Vec<Topic>);

impl Drop for Unsent<'_> {
    fn drop(&mut self) {
        self.0.add(std::mem::take(&mut self.1));
    }
}
