//! Waiting for a job's result.
//!
//! A wake does not say which job has ended. So one task for each queue finds that out, and wakes only those callers.

use std::time::Duration;

use quaystore_core::{
    Name, Topic,
    queue::{FindEnded, ReadResult},
    timing,
};
use serde::de::DeserializeOwned;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::handle::Queue;
use crate::{
    Error, ErrorCode, Result,
    api::store::Store,
    runtime::{clock, codec, hub::Waiter, outage::Outage},
};

impl<T> Queue<T> {
    /// Waits for a job to be acked, in any process, and gives its result. It fails as `JobDead`,
    /// `JobGone` or `Timeout`, or as `InvalidArgument` if the job has no result TTL. It goes on
    /// through an outage of the database.
    ///
    /// Cancel-safe.
    pub async fn wait_for<R: DeserializeOwned>(&self, id: i64, timeout: Duration) -> Result<R> {
        let late = Error::new(ErrorCode::Timeout, format!("job {id} has not finished; it may still run"));
        let read = || self.route.on.run(ReadResult { queue: self.stored_name(), id });
        codec::decode(&self.until_ended(id, timeout, late, read).await?)
    }

    /// Reads again whenever the job may have ended, until `read` gives a result. `late` is the error of the timeout.
    pub(crate) async fn until_ended<F: Future<Output = Result<Option<String>>>>(
        &self,
        id: i64,
        timeout: Duration,
        late: Error,
        read: impl Fn() -> F,
    ) -> Result<String> {
        quaystore_core::number::positive("the timeout", clock::millis(timeout))?;
        let store = &self.route.on;
        let state = store.state();
        let queue = self.stored_name();
        let mut job = state.awaited.add(&queue, id, |stop| {
            let waiter = state.hub.subscribe(Topic::Queue(queue.clone()));
            tokio::spawn(watch_for_ends(store.clone(), queue.clone(), waiter, stop));
        });
        let mut outage = Outage::default();
        let result = async {
            loop {
                let pause = match read().await {
                    Ok(Some(text)) => return Ok(text),
                    Ok(None) => {
                        outage.end();
                        state.options.safety_poll
                    }
                    Err(error) => outage.survive("waitFor", error)?,
                };
                state.closed.run_until_cancelled(job.woken_within(pause)).await;
            }
        };
        let finished = tokio::time::timeout(timeout, result).await;
        finished.map_err(|_| outage.timeout(late))?
    }
}

/// Wakes the callers whose jobs have ended, whenever the queue is woken.
///
/// A quick look, which passes no ids, can miss a job. A full look asks about every awaited id, and costs more. So full
/// looks are spaced out, and each quick look is followed by one.
async fn watch_for_ends(store: Store, queue: Name, mut waiter: Waiter, stop: CancellationToken) {
    let awaited = &store.state().awaited;
    let mut full_look_at = Instant::now();
    let mut owes_full_look = false;
    loop {
        let longest = if owes_full_look { full_look_at - Instant::now() } else { Duration::MAX };
        if stop.run_until_cancelled(waiter.woken_within(longest)).await.is_none() {
            return;
        }
        owes_full_look = Instant::now() < full_look_at;
        let ids = (!owes_full_look).then(|| awaited.ids(&queue));
        let gap = ids.as_ref().map(|ids| clock::duration(timing::between_full_looks_ms(ids.len())));
        // After a failure each caller looks for itself, and so learns of it.
        let ended = store.run(FindEnded { queue: queue.clone(), ids }).await.unwrap_or_else(|_| awaited.ids(&queue));
        awaited.wake(&queue, &ended);
        if let Some(gap) = gap {
            full_look_at = Instant::now() + gap;
        }
    }
}
