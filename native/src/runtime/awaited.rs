//! The jobs that a store's callers are waiting for, by queue.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use quaystore_core::Name;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::mutex::locked;

#[derive(Debug, Default)]
pub(crate) struct AwaitedJobs(Mutex<HashMap<Name, OfQueue>>);

#[derive(Debug)]
struct OfQueue {
    jobs: HashMap<i64, watch::Sender<()>>,
    _stops_the_watch: DropGuard,
}

impl AwaitedJobs {
    /// For a queue's first job it calls `watch`, with a token that is cancelled when its last is no longer awaited.
    pub(crate) fn add(self: &Arc<Self>, queue: &Name, id: i64, watch: impl FnOnce(CancellationToken)) -> AwaitedJob {
        let mut new_watch = None;
        let mut queues = locked(&self.0);
        let of_queue = queues.entry(queue.clone()).or_insert_with(|| {
            let stop = new_watch.insert(CancellationToken::new());
            OfQueue { jobs: HashMap::new(), _stops_the_watch: stop.clone().drop_guard() }
        });
        let wakes = Some(of_queue.jobs.entry(id).or_default().subscribe());
        drop(queues);
        let job = AwaitedJob { all: self.clone(), queue: queue.clone(), id, wakes };
        if let Some(stop) = new_watch {
            watch(stop);
        }
        job
    }

    pub(crate) fn ids(&self, queue: &Name) -> Vec<i64> {
        locked(&self.0).get(queue).map(|of_queue| of_queue.jobs.keys().copied().collect()).unwrap_or_default()
    }

    pub(crate) fn wake(&self, queue: &Name, ids: &[i64]) {
        let queues = locked(&self.0);
        let Some(of_queue) = queues.get(queue) else { return };
        for wakes in ids.iter().filter_map(|id| of_queue.jobs.get(id)) {
            wakes.send_replace(());
        }
    }
}

/// One caller's wait for one job.
#[derive(Debug)]
pub(crate) struct AwaitedJob {
    all: Arc<AwaitedJobs>,
    queue: Name,
    id: i64,
    /// `None` only while it is being dropped.
    wakes: Option<watch::Receiver<()>>,
}

impl AwaitedJob {
    pub(crate) async fn woken_within(&mut self, longest: Duration) {
        if let Some(wakes) = &mut self.wakes {
            let _ = tokio::time::timeout(longest, wakes.changed()).await;
        }
    }
}

impl Drop for AwaitedJob {
    fn drop(&mut self) {
        let mut queues = locked(&self.all.0);
        self.wakes = None;
        let Some(of_queue) = queues.get_mut(&self.queue) else { return };
        if of_queue.jobs.get(&self.id).is_some_and(watch::Sender::is_closed) {
            of_queue.jobs.remove(&self.id);
        }
        if of_queue.jobs.is_empty() {
            queues.remove(&self.queue);
        }
    }
}
