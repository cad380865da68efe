//! Following a stream from a consumer's saved offset.

use std::{
    collections::VecDeque,
    pin::Pin,
    task::{Context, Poll},
};

use futures_util::{StreamExt, stream::BoxStream};
use quaystore_core::{
    Topic,
    stream::{self as rules, Consumer, Entry},
    timing,
};

use super::{
    store::Store,
    stream::{Stream, StreamEvent},
};
use crate::{
    Result,
    runtime::{clock, hub::Waiter},
};

impl<T> Stream<T> {
    /// Replays the stream from a consumer's saved offset, and then follows it live.
    ///
    /// Cancel-safe.
    pub async fn subscribe(&self, consumer: &str) -> Result<Subscription<T>> {
        let consumer = self.consumer(consumer)?;
        let after = self.route.on.run(rules::Subscribe(consumer.clone())).await?;
        let waiter = self.route.state.hub.subscribe(Topic::Stream(self.name.clone()));
        let store = self.route.on.clone();
        let follower = Follower {
            store,
            consumer: consumer.clone(),
            waiter,
            after,
            page: VecDeque::new(),
            caught_up: false,
            failures: 0,
        };
        let entries =
            futures_util::stream::unfold(follower, |mut follower| async { Some((follower.next().await, follower)) });
        let entries = entries.take_until(self.route.state.listening_ended.clone().cancelled_owned()).boxed();
        Ok(Subscription { stream: self.clone(), consumer, entries: entries.into(), last: None })
    }
}

/// Reads a page when the last is used up, so a reader that stops holds no more than that.
struct Follower {
    store: Store,
    consumer: Consumer,
    waiter: Waiter,
    after: i64,
    page: VecDeque<Entry>,
    caught_up: bool,
    failures: u32,
}

impl Follower {
    async fn next(&mut self) -> Result<Entry> {
        loop {
            if let Some(entry) = self.page.pop_front() {
                self.after = entry.offset;
                return Ok(entry);
            }
            if self.failures > 0 {
                tokio::time::sleep(clock::duration(timing::after_failures_ms(self.failures))).await;
            } else if self.caught_up {
                self.waiter.woken_within(self.store.state().options.safety_poll).await;
            }
            let follow = rules::Follow { consumer: self.consumer.clone(), after: self.after };
            let page = self.store.run(follow).await.inspect_err(|_| self.failures += 1)?;
            self.failures = 0;
            self.caught_up = !page.more;
            self.page = page.entries.into();
        }
    }
}

/// A stream's events from a consumer's saved offset on. It ends when the store closes. After a
/// storage error, which it yields, it goes on from where it was.
pub struct Subscription<T> {
    stream: Stream<T>,
    consumer: Consumer,
    /// In a mutex only so that the subscription is `Sync`; it is never locked.
    entries: std::sync::Mutex<BoxStream<'static, Result<Entry>>>,
    last: Option<i64>,
}

impl<T> Subscription<T> {
    /// The next event.
    ///
    /// Cancel-safe: no event is lost.
    pub async fn next(&mut self) -> Option<Result<StreamEvent<T>>> {
        StreamExt::next(self).await
    }

    /// Saves the offset of the last event that was yielded, if any was. Gives whether it moved.
    ///
    /// If dropped, it may have committed.
    pub async fn save(&self) -> Result<bool> {
        match self.last {
            Some(offset) => self.stream.save_offset(&self.consumer.name, offset).await,
            None => Ok(false),
        }
    }
}

impl<T> futures_util::Stream for Subscription<T> {
    type Item = Result<StreamEvent<T>>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let entries = self.entries.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner);
        let next = std::task::ready!(entries.poll_next_unpin(cx));
        if let Some(Ok(entry)) = &next {
            self.last = Some(entry.offset);
        }
        Poll::Ready(next.map(|entry| entry.map(StreamEvent::new)))
    }
}

impl<T> std::fmt::Debug for Subscription<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Subscription").field("consumer", &self.consumer).field("last", &self.last).finish()
    }
}
