//! Sending the writes of one worker's passes. Those that gather while one operation is under way share the next.

use quaystore_core::{
    Name,
    workflow::{Advance, MOST_SHARED_WRITES, Reply, Write},
};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::{Result, api::store::Store, runtime::outage::Outage};

type Shared = (Write, oneshot::Sender<Reply>);

/// Its task ends when it is dropped.
pub(super) struct Lane {
    pub(super) store: Store,
    pub(super) queue: Name,
    shared: mpsc::UnboundedSender<Shared>,
}

impl Lane {
    pub(super) fn new(store: Store, queue: Name) -> Self {
        let (shared, waiting) = mpsc::unbounded_channel();
        tokio::spawn(send_shared(store.clone(), queue.clone(), waiting));
        Self { store, queue, shared }
    }

    /// Gives the reply. It goes on through an outage, until `signal` is cancelled.
    pub(super) async fn send(&self, write: Write, signal: &CancellationToken) -> Result<Reply> {
        if write.is_shareable() {
            let (answer, reply) = oneshot::channel();
            let _ = self.shared.send((write.clone(), answer));
            match reply.await {
                Ok(Reply::Alone) | Err(_) => {}
                Ok(reply) => return Ok(reply),
            }
        }
        let mut outage = Outage::default();
        loop {
            match self
                .store
                .run(Advance { queue: self.queue.clone(), writes: vec![write.clone()], is_alone: true })
                .await
            {
                Ok(mut replies) => return Ok(replies.pop().unwrap_or(Reply::Lost)),
                Err(error) => {
                    let pause = tokio::time::sleep(outage.survive("advance", error.clone())?);
                    signal.run_until_cancelled(pause).await.ok_or(error)?;
                }
            }
        }
    }
}

async fn send_shared(store: Store, queue: Name, mut waiting: mpsc::UnboundedReceiver<Shared>) {
    let mut group = Vec::new();
    while waiting.recv_many(&mut group, MOST_SHARED_WRITES).await > 0 {
        let (writes, answers): (Vec<_>, Vec<_>) = group.drain(..).unzip();
        // After a failure each goes alone, and so learns of it.
        let replies = store.run(Advance { queue: queue.clone(), writes, is_alone: false }).await.unwrap_or_default();
        for (answer, reply) in answers.into_iter().zip(replies) {
            let _ = answer.send(reply);
        }
    }
}
