//! Wakes within one store: who waits on what.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use quaystore_core::Topic;
use tokio::sync::watch;

use super::mutex::locked;

#[derive(Debug, Default)]
pub(crate) struct Hub {
    topics: Mutex<HashMap<Topic, watch::Sender<()>>>,
    /// The thread that rests while nobody waits.
    #[cfg(feature = "sqlite")]
    pub(crate) watcher: std::sync::OnceLock<std::thread::Thread>,
}

impl Hub {
    /// Subscribe first and read second, so that no commit falls between the two.
    pub(crate) fn subscribe(self: &Arc<Self>, topic: Topic) -> Waiter {
        let wakes = locked(&self.topics).entry(topic.clone()).or_default().subscribe();
        #[cfg(feature = "sqlite")]
        self.watcher.get().inspect(|watcher| watcher.unpark());
        Waiter { hub: self.clone(), topic, wakes: Some(wakes) }
    }

    pub(crate) fn wake(&self, topic: &Topic) {
        locked(&self.topics).get(topic).inspect(|wakes| wakes.send_replace(()));
    }

    pub(crate) fn wake_all(&self) {
        locked(&self.topics).values().for_each(|wakes| wakes.send_replace(()));
    }

    #[cfg(feature = "sqlite")]
    pub(crate) fn has_waiters(&self) -> bool {
        !locked(&self.topics).is_empty()
    }
}

/// One subscription to a topic. Wakes that come while it is not waiting count as one.
#[derive(Debug)]
pub(crate) struct Waiter {
    hub: Arc<Hub>,
    topic: Topic,
    /// `None` only while it is being dropped.
    wakes: Option<watch::Receiver<()>>,
}

impl Waiter {
    /// Cancel-safe.
    pub(crate) async fn woken(&mut self) {
        if let Some(wakes) = &mut self.wakes {
            // The hub keeps the sender for as long as there is a receiver.
            let _ = wakes.changed().await;
        }
    }

    pub(crate) async fn woken_within(&mut self, longest: Duration) {
        let _ = tokio::time::timeout(longest, self.woken()).await;
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let mut topics = locked(&self.hub.topics);
        self.wakes = None;
        if topics.get(&self.topic).is_some_and(watch::Sender::is_closed) {
            topics.remove(&self.topic);
        }
    }
}
