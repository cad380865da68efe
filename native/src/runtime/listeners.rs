//! Notifications on their way from a backend to a store's listeners.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, Weak},
    task::{Context, Poll, Waker},
};

use quaystore_core::{
    Name,
    notify::{BACKLOG, Notification},
};

use super::mutex::locked;

/// What one listener has yet to read.
pub(crate) struct Inbox {
    pub(crate) channel: Name,
    state: Mutex<InboxState>,
}

#[derive(Default)]
struct InboxState {
    /// Payloads. `None` stands for notifications that were missed.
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
    pub(crate) fn new(channel: Name) -> Self {
        Self { channel, state: Mutex::default() }
    }

    /// The next item of the queue, or `None` once that is empty and the store has ended it.
    pub(crate) fn poll_next(&self, cx: &mut Context<'_>) -> Poll<Option<Option<Arc<str>>>> {
        let mut state = locked(&self.state);
        let next = state.queue.pop_front();
        if next.is_none() && !state.ended {
            state.waker = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(next)
    }

    fn change(&self, change: impl FnOnce(&mut InboxState)) {
        let mut state = locked(&self.state);
        change(&mut state);
        let waker = state.waker.take();
        drop(state);
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    /// Adds a payload. `None`, or a payload for which there is no room, adds one mark that some were missed.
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

    pub(crate) fn remove(&self, inbox: &Arc<Inbox>) {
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

    pub(crate) fn deliver(&self, notification: Notification) {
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
