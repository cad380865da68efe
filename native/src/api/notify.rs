//! Notify and listen.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use quaystore_core::{
    Name, Topic,
    notify::{self as rules, MAX_PAYLOAD_BYTES},
};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    call::{Call, Join, Route},
    store::Store,
};
use crate::{
    Error, ErrorCode, Result,
    runtime::{StoreState, codec, hub::Waiter, listeners::Inbox},
};

impl<On> Route<On> {
    pub(crate) fn notify<P: Serialize + ?Sized>(self, channel: &str, payload: &P) -> Call<(), On> {
        let notify = Name::new("channel name", channel).and_then(|channel| {
            let payload = codec::encode(payload, MAX_PAYLOAD_BYTES)?;
            Ok(rules::Notify { channel, payload })
        });
        self.call(notify)
    }
}

impl Store {
    /// Tells everyone who is listening on `channel`, in any process. The payload's limit is 7,000
    /// bytes of JSON; pass `&()` for none.
    pub fn notify<P: Serialize + ?Sized>(&self, channel: &str, payload: &P) -> Call<()> {
        self.route().notify(channel, payload)
    }

    /// [Notifies](Self::notify) when `tx` commits.
    pub fn notify_within<'t, Tx: Join, P: Serialize + ?Sized>(
        &self,
        tx: &'t Tx,
        channel: &str,
        payload: &P,
    ) -> Call<(), &'t Tx> {
        self.route().within(tx).notify(channel, payload)
    }

    /// [Notifies](Self::notify) when your sqlx transaction commits. Pass `&mut tx`.
    #[cfg(feature = "sqlx")]
    pub fn notify_within_sqlx<'t, P: Serialize + ?Sized>(
        &self,
        tx: &'t mut sqlx::PgConnection,
        channel: &str,
        payload: &P,
    ) -> Call<(), crate::SqlxTransaction<'t>> {
        self.route().within_sqlx(tx).notify(channel, payload)
    }

    /// Listens on `channel` for what is committed from the moment this returns.
    ///
    /// Cancel-safe.
    pub async fn listen(&self, channel: &str) -> Result<Listener> {
        let state = self.state();
        let inbox = Arc::new(Inbox::new(Name::new("channel name", channel)?));
        let waiter = state.hub.subscribe(Topic::Notifications);
        let listener = Listener { inbox: inbox.clone(), state: state.clone(), _keeps_watcher_awake: waiter };
        self.backend().listen(Arc::downgrade(&inbox)).await?;
        if state.listening_ended.is_cancelled() {
            return Err(Error::new(ErrorCode::Closed, "the store is closed or has lost its file; open it again"));
        }
        Ok(listener)
    }
}

/// What a [`Listener`] yields.
#[derive(Clone)]
pub struct Notification {
    channel: Name,
    /// `None` stands for those that were missed.
    payload: Option<Arc<str>>,
}

impl Notification {
    /// The channel.
    pub fn channel(&self) -> &str {
        &self.channel
    }

    /// Whether this stands for notifications that may have been missed, by a reconnect or by falling
    /// 10,000 behind. Read the state afresh then. Its payload is `null`.
    pub fn missed(&self) -> bool {
        self.payload.is_none()
    }

    /// The payload's JSON text.
    pub fn payload_text(&self) -> &str {
        self.payload.as_deref().unwrap_or("null")
    }

    /// Decodes the payload.
    pub fn payload<T: DeserializeOwned>(&self) -> Result<T> {
        codec::decode(self.payload_text())
    }
}

impl std::fmt::Debug for Notification {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Notification")
            .field("channel", &self.channel())
            .field("missed", &self.missed())
            .finish_non_exhaustive()
    }
}

/// One channel's notifications, in commit order. It ends when the store is closed or dropped.
#[derive(Debug)]
pub struct Listener {
    inbox: Arc<Inbox>,
    state: Arc<StoreState>,
    _keeps_watcher_awake: Waiter,
}

impl Listener {
    /// The next notification.
    ///
    /// Cancel-safe: none is lost.
    pub async fn next(&mut self) -> Option<Notification> {
        futures_util::StreamExt::next(self).await
    }
}

impl futures_util::Stream for Listener {
    type Item = Notification;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Notification>> {
        let payload = std::task::ready!(self.inbox.poll_next(cx));
        Poll::Ready(payload.map(|payload| Notification { channel: self.inbox.channel.clone(), payload }))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.state.listeners.remove(&self.inbox);
    }
}
