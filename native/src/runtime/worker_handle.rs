//! How a store, or a user's `Worker`, reaches a worker's task.

use std::time::Duration;

use quaystore_core::Name;
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use super::clock;

#[derive(Debug)]
pub(crate) enum Command {
    Drain { until: Instant, reply: oneshot::Sender<u64> },
    Stop { by: Instant },
}

/// It does not keep the store open.
#[derive(Clone, Debug)]
pub(crate) struct WorkerHandle {
    pub(crate) queue: Name,
    commands: mpsc::UnboundedSender<Command>,
    stopping: CancellationToken,
}

impl WorkerHandle {
    /// Gives the handle, and the end that the task reads. A request to stop cancels `stopping`.
    pub(crate) fn new(queue: Name, stopping: CancellationToken) -> (Self, mpsc::UnboundedReceiver<Command>) {
        let (commands, inbox) = mpsc::unbounded_channel();
        (Self { queue, commands, stopping }, inbox)
    }

    pub(crate) fn is_alive(&self) -> bool {
        !self.commands.is_closed()
    }

    pub(crate) fn ask_to_stop(&self, timeout: Duration) {
        let _ = self.commands.send(Command::Stop { by: Instant::now() + clock::bounded(timeout) });
        self.stopping.cancel();
    }

    pub(crate) async fn stop(&self, timeout: Duration) {
        self.ask_to_stop(timeout);
        self.commands.closed().await;
    }

    /// Runs the worker until nothing is ready or `until`, and gives how many jobs it finished.
    pub(crate) async fn drain(&self, until: Instant) -> u64 {
        let (reply, ran) = oneshot::channel();
        let _ = self.commands.send(Command::Drain { until, reply });
        ran.await.unwrap_or(0)
    }
}
