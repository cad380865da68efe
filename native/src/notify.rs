//! Notify and listen.

use std::{
    collections::{HashMap, VecDeque},
    pin::Pin,
    sync::{Arc, Mutex, Weak},
    task::{Context, Poll, Waker},
};

use quaystore_core::{
    Name, Topic,
    notify::{self as rules, BACKLOG, MAX_PAYLOAD_BYTES},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Call, Error, ErrorCode, Join, Result, Store,
    call::Via,
    codec,
    engine::{Engine, Shared, on_either},
    hub::Waiter,
    locked,
};

impl<On> Via<On> {
    pub(crate) fn notify<P: Serialize + ?Sized>(self, channel: &str, payload: &P) -> Call<(), On> {
        let channel = Name::new("channel name", channel);
        self.call(
            channel
                .and_then(|channel| Ok(rules::Notify { channel, payload: codec::encode(payload, MAX_PAYLOAD_BYTES)? })),
        )
    }
}

impl Store {
    /// Tells everyone who is listening on `channel`, in any process. The payload's limit is 7,000
    /// bytes of JSON; pass `&()` for none.
    pub fn notify<P: Serialize + ?Sized>(&self, channel: &str, payload: &P) -> Call<()> {
        self.via().notify(channel, payload)
    }

    /// [Notifies](Self::notify) when `tx` commits.
    pub fn notify_within<'t, Tx: Join, P: Serialize + ?Sized>(
        &self,
        tx: &'t Tx,
        channel: &str,
        payload: &P,
    ) -> Call<(), &'t Tx> {
        self.via().within(tx).notify(channel, payload)
    }

    /// Listens on `channel` for what is committed from the moment this returns.
    ///
    /// Cancel-safe.
    pub async fn listen(&self, channel: &str) -> Result<Listener> {
        let shared = self.shared();
        let inbox = Arc::new(Inbox { channel: Name::new("channel name", channel)?, state: Mutex::default() });
        let waiter = shared.hub.subscribe(Topic::Notifications);
        let listener = Listener { inbox: inbox.clone(), shared: shared.clone(), _keeps_watcher_awake: waiter };
        on_either!(Engine, self.engine(), engine => engine.listen(Arc::downgrade(&inbox)).await)?;
        if shared.deaf.is_cancelled() {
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
    shared: Arc<Shared>,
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
        let mut state = locked(&self.inbox.state);
        match state.queue.pop_front() {
            Some(payload) => Poll::Ready(Some(Notification { channel: self.inbox.channel.clone(), payload })),
            None if state.ended => Poll::Ready(None),
            None => {
                state.waker = Some(cx.waker().clone());
                Poll::Pending
            }
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.shared.listeners.remove(&self.inbox);
    }
}

/// What one listener has yet to read.
pub(crate) struct Inbox {
    channel: Name,
    state: Mutex<InboxState>,
}

#[derive(Default)]
struct InboxState {
    queue: VecDeque<Option<Arc<str>>>,
    waker: Option<Waker>,
    ended: bool,
}

impl std::fmt::Debug for Inbox {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.channel.fmt(f)
    }
}

impl Inbox {
    fn change(&self, change: impl FnOnce(&mut InboxState)) {
        let mut state = locked(&self.state);
        change(&mut state);
        let waker = state.waker.take();
        drop(state);
        waker.into_iter().for_each(Waker::wake);
    }

    fn push(&self, payload: Option<&Arc<str>>) {
        self.change(|state| {
            let item = payload.filter(|_| state.queue.len() < BACKLOG).cloned();
            if item.is_some() || state.queue.back() != Some(&None) {
                state.queue.push_back(item);
            }
        });
    }
}

/// A store's listeners, by channel.
#[derive(Debug, Default)]
pub(crate) struct Listeners(Mutex<HashMap<Name, Vec<Weak<Inbox>>>>);

impl Listeners {
    pub(crate) fn add(&self, inbox: &Weak<Inbox>) {
        if let Some(live) = inbox.upgrade() {
            locked(&self.0).entry(live.channel.clone()).or_default().push(inbox.clone());
        }
    }

    fn remove(&self, inbox: &Arc<Inbox>) {
        let mut channels = locked(&self.0);
        let Some(inboxes) = channels.get_mut(&inbox.channel) else { return };
        inboxes.retain(|other| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(inbox));
        if inboxes.is_empty() {
            channels.remove(&inbox.channel);
        }
    }

    #[cfg(feature = "sqlite")]
    pub(crate) fn is_empty(&self) -> bool {
        locked(&self.0).is_empty()
    }

    pub(crate) fn deliver(&self, notification: rules::Notification) {
        if let Some(inboxes) = locked(&self.0).get(&notification.channel) {
            let payload = notification.payload_text.into();
            inboxes.iter().filter_map(Weak::upgrade).for_each(|inbox| inbox.push(Some(&payload)));
        }
    }

    pub(crate) fn tell_all_missed(&self) {
        self.each(|inbox| inbox.push(None));
    }

    pub(crate) fn end_all(&self) {
        self.each(|inbox| inbox.change(|state| state.ended = true));
    }

    fn each(&self, act: impl Fn(&Inbox)) {
        locked(&self.0).values().flatten().filter_map(Weak::upgrade).for_each(|inbox| act(&inbox));
    }
}
