//! The state that a store shares with its threads and tasks.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{hub::Hub, listeners::Listeners, options::Options};

/// Unlike a `Store`, it keeps nothing open.
#[derive(Debug)]
pub(crate) struct StoreState {
    pub(crate) options: Options,
    pub(crate) hub: Arc<Hub>,
    pub(crate) listeners: Listeners,
    /// Cancelled once the store is closed or dropped.
    pub(crate) closed: CancellationToken,
    /// Cancelled with `closed`, or before if the watcher is lost. It ends listeners and subscriptions.
    pub(crate) listening_ended: CancellationToken,
}

impl StoreState {
    pub(crate) fn new(options: Options) -> Arc<Self> {
        let hub = Arc::default();
        if let Some(clock) = &options.clock {
            clock.drive(&hub);
        }
        let closed = CancellationToken::new();
        let listening_ended = closed.child_token();
        Arc::new(Self { options, hub, listeners: Listeners::default(), closed, listening_ended })
    }

    pub(crate) fn end_listening(&self) {
        self.listening_ended.cancel();
        self.listeners.end_all();
    }
}
