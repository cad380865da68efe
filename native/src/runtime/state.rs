//! The state that a store shares with its threads and tasks.

use std::sync::Arc;

#[cfg(feature = "postgres")]
use quaystore_core::postgres::{Mode, Setup};
use quaystore_core::worker::SuspectTurn;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{awaited::AwaitedJobs, hub::Hub, listeners::Listeners, options::Options};

/// Unlike a `Store`, it keeps nothing open.
#[derive(Debug)]
pub(crate) struct StoreState {
    pub(crate) options: Options,
    pub(crate) hub: Arc<Hub>,
    pub(crate) listeners: Listeners,
    pub(crate) awaited: Arc<AwaitedJobs>,
    pub(crate) suspect_turn: SuspectTurn,
    /// Each body that runs under a lock holds a receiver of this, so that a close can wait for them all.
    pub(crate) lock_bodies: watch::Sender<()>,
    /// Cancelled with `closed`, or before it once a close has stopped the workers. It ends work under locks.
    pub(crate) closing: CancellationToken,
    /// Cancelled once the store is closed or dropped.
    pub(crate) closed: CancellationToken,
    /// Cancelled with `closed`, or before if the watcher is lost. It ends listeners and subscriptions.
    pub(crate) listening_ended: CancellationToken,
    #[cfg(feature = "postgres")]
    postgres: std::sync::OnceLock<Arc<Setup>>,
}

impl StoreState {
    pub(crate) fn new(options: Options) -> Arc<Self> {
        let hub = Arc::default();
        if let Some(clock) = &options.clock {
            clock.drive(&hub);
        }
        let closed = CancellationToken::new();
        Arc::new(Self {
            options,
            hub,
            listeners: Listeners::default(),
            awaited: Arc::default(),
            suspect_turn: SuspectTurn::default(),
            lock_bodies: watch::Sender::new(()),
            closing: closed.child_token(),
            listening_ended: closed.child_token(),
            closed,
            #[cfg(feature = "postgres")]
            postgres: std::sync::OnceLock::new(),
        })
    }

    /// What the store's Postgres sessions share. The first call decides the mode, and opening makes that call.
    #[cfg(feature = "postgres")]
    pub(crate) fn postgres_setup(&self, mode: Mode) -> crate::Result<Arc<Setup>> {
        let schema = self.options.install()?.schema;
        let lock_timeout_ms = super::clock::millis(self.options.lock_timeout);
        Ok(self.postgres.get_or_init(|| Setup::new(schema, mode, lock_timeout_ms)).clone())
    }

    pub(crate) fn end_listening(&self) {
        self.listening_ended.cancel();
        self.listeners.end_all();
    }
}
