//! The wakes that other stores have yet to be sent.

use std::{collections::HashSet, sync::Mutex};

use quaystore_core::Topic;
use tokio::sync::Notify;

use crate::runtime::locked;

#[derive(Default)]
pub(super) struct UnsentWakes {
    topics: Mutex<HashSet<Topic>>,
    added: Notify,
}

impl UnsentWakes {
    pub(super) fn add(&self, topics: Vec<Topic>) {
        if !topics.is_empty() {
            locked(&self.topics).extend(topics);
            self.added.notify_one();
        }
    }

    pub(super) async fn wait_for_some(&self) {
        self.added.notified().await;
    }

    pub(super) fn take(&self) -> Taken<'_> {
        Taken { from: self, topics: locked(&self.topics).drain().collect() }
    }
}

/// Wakes that are being sent. If the sending fails or is dropped, they go back, and are sent next time.
pub(super) struct Taken<'a> {
    from: &'a UnsentWakes,
    pub(super) topics: Vec<Topic>,
}

impl Taken<'_> {
    pub(super) fn sent(mut self) {
        self.topics.clear();
    }
}

impl Drop for Taken<'_> {
    fn drop(&mut self) {
        self.from.add(std::mem::take(&mut self.topics));
    }
}
