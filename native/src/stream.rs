//! The stream handle, and subscriptions.

use std::{
    collections::VecDeque,
    marker::PhantomData,
    pin::Pin,
    task::{Context, Poll},
    time::SystemTime,
};

use futures_util::{StreamExt, stream::BoxStream};
use quaystore_core::{
    Name, Topic, pace,
    stream::{self as rules, After, Consumer, Entry},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Call, Join, Result, Store, call::Via, clock, codec, hub::Waiter};

/// A handle on one stream: a durable log whose payloads are `T`. Offsets start at 1 and rise in
/// commit order.
///
/// `On` is where its calls go: the store, or a transaction that it was made [`within`](Self::within).
pub struct Stream<T, On = Store> {
    via: Via<On>,
    name: Name,
    payload: PhantomData<fn(T) -> T>,
}

impl<T, On: Clone> Clone for Stream<T, On> {
    fn clone(&self) -> Self {
        Self { via: self.via.clone(), name: self.name.clone(), payload: PhantomData }
    }
}

impl<T, On> std::fmt::Debug for Stream<T, On> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Stream").field(&&*self.name).finish()
    }
}

impl<T, On: Clone> Stream<T, On> {
    pub(crate) fn new(via: Via<On>, name: &str) -> Result<Self> {
        Ok(Self { via, name: Name::new("stream name", name)?, payload: PhantomData })
    }

    /// The stream's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same stream, with its calls inside `tx`.
    pub fn within<'t, Tx: Join>(&self, tx: &'t Tx) -> Stream<T, &'t Tx> {
        Stream { via: self.via.within(tx), name: self.name.clone(), payload: PhantomData }
    }

    /// A consumer's saved offset, which is 0 until it saves one.
    pub fn get_offset(&self, consumer: &str) -> Call<i64, On> {
        self.via.clone().call(self.consumer(consumer).map(rules::GetOffset))
    }

    /// Moves a consumer's offset forward. Gives whether it moved.
    pub fn save_offset(&self, consumer: &str, offset: i64) -> Call<bool, On> {
        self.save(self.consumer(consumer), offset, None)
    }

    /// [Saves](Self::save_offset) an offset, or fails as `OffsetConflict` unless the stored one is
    /// `expected`. In a transaction with an event's effects, it lets only one replica apply them.
    pub fn save_offset_from(&self, consumer: &str, expected: i64, offset: i64) -> Call<bool, On> {
        self.save(self.consumer(consumer), offset, Some(expected))
    }

    /// Sets a consumer's offset, backward too.
    pub fn reset_offset(&self, consumer: &str, offset: i64) -> Call<(), On> {
        self.via.clone().call(self.consumer(consumer).and_then(|consumer| rules::ResetOffset::new(consumer, offset)))
    }

    /// Deletes events up to and including `horizon`. The rest keep their offsets. Gives how many.
    pub fn trim(&self, horizon: i64) -> Call<u64, On> {
        self.via.clone().call(Ok(rules::Trim { stream: self.name.clone(), horizon }))
    }

    fn consumer(&self, name: &str) -> Result<Consumer> {
        Ok(Consumer { stream: self.name.clone(), name: Name::label("consumer name", name)? })
    }

    fn save(&self, consumer: Result<Consumer>, offset: i64, expected: Option<i64>) -> Call<bool, On> {
        self.via.clone().call(consumer.map(|consumer| rules::SaveOffset { consumer, offset, expected }))
    }
}

impl<T: Serialize, On: Clone> Stream<T, On> {
    /// Appends an event. Gives its offset.
    pub fn publish(&self, payload: &T) -> Call<i64, On> {
        self.via.clone().call_mapped(self.batch(None, [payload]), only)
    }

    /// Appends an event that carries a key. Gives its offset.
    pub fn publish_with_key(&self, key: &str, payload: &T) -> Call<i64, On> {
        self.via.clone().call_mapped(self.batch(Some(key), [payload]), only)
    }

    /// Appends events, all or none. Gives their offsets.
    pub fn publish_many<'a>(&self, payloads: impl IntoIterator<Item = &'a T>) -> Call<Vec<i64>, On>
    where
        T: 'a,
    {
        self.via.clone().call(self.batch(None, payloads))
    }

    fn batch<'a>(&self, key: Option<&str>, payloads: impl IntoIterator<Item = &'a T>) -> Result<rules::Publish>
    where
        T: 'a,
    {
        let payloads = payloads.into_iter().map(|payload| codec::encode(payload, self.via.max_payload_bytes()));
        let key = key.map(|key| Name::label("key", key)).transpose()?;
        Ok(rules::Publish { stream: self.name.clone(), key, payloads: payloads.collect::<Result<_>>()? })
    }
}

fn only(offsets: Vec<i64>) -> i64 {
    offsets.first().copied().unwrap_or_default()
}

impl<T: 'static, On: Clone> Stream<T, On> {
    /// Reads up to `limit` events after the offset `after`, in order; at most 10,000.
    pub fn read(&self, after: i64, limit: u32) -> Call<Vec<Event<T>>, On> {
        self.read_from(Ok(After::Offset(after)), limit)
    }

    /// [Reads](Self::read) after a consumer's saved offset, and leaves that as it is.
    pub fn read_for(&self, consumer: &str, limit: u32) -> Call<Vec<Event<T>>, On> {
        self.read_from(self.consumer(consumer).map(|consumer| After::Consumer(consumer.name)), limit)
    }

    fn read_from(&self, after: Result<After>, limit: u32) -> Call<Vec<Event<T>>, On> {
        let read = after.map(|after| rules::Read { stream: self.name.clone(), after, limit: limit.into() });
        self.via.clone().call_mapped(read, |entries| entries.into_iter().map(Event::new).collect())
    }
}

impl<T> Stream<T> {
    /// Replays the stream from a consumer's saved offset, and then follows it live.
    ///
    /// Cancel-safe.
    pub async fn subscribe(&self, consumer: &str) -> Result<Subscription<T>> {
        let consumer = self.consumer(consumer)?;
        let after = self.via.on.run(rules::GetOffset(consumer.clone())).await?;
        let waiter = self.via.shared.hub.subscribe(Topic::Stream(self.name.clone()));
        let (store, stream) = (self.via.on.clone(), self.name.clone());
        let follower = Follower { store, stream, waiter, after, page: VecDeque::new(), caught_up: false, failures: 0 };
        let entries =
            futures_util::stream::unfold(follower, |mut follower| async { Some((follower.next().await, follower)) });
        let entries = entries.take_until(self.via.shared.deaf.clone().cancelled_owned()).boxed();
        Ok(Subscription { stream: self.clone(), consumer, entries: entries.into(), last: None })
    }
}

/// Reads a page when the last is used up, so a reader that stops holds no more than that.
struct Follower {
    store: Store,
    stream: Name,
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
                tokio::time::sleep(clock::duration(pace::after_failures_ms(self.failures))).await;
            } else if self.caught_up {
                self.waiter.woken_within(self.store.shared().options.safety_poll).await;
            }
            let read =
                rules::Read { stream: self.stream.clone(), after: After::Offset(self.after), limit: rules::PAGE };
            self.page = self.store.run(read).await.inspect_err(|_| self.failures += 1)?.into();
            (self.failures, self.caught_up) = (0, (self.page.len() as i64) < rules::PAGE);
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
    pub async fn next(&mut self) -> Option<Result<Event<T>>> {
        StreamExt::next(self).await
    }

    /// Saves the offset of the last event that was yielded, if any was. Gives whether it moved.
    ///
    /// If dropped, it may have committed.
    pub async fn save(&self) -> Result<bool> {
        match self.last {
            Some(offset) => self.stream.save(Ok(self.consumer.clone()), offset, None).await,
            None => Ok(false),
        }
    }
}

impl<T> futures_util::Stream for Subscription<T> {
    type Item = Result<Event<T>>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let entries = self.entries.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner);
        let next = std::task::ready!(entries.poll_next_unpin(cx));
        if let Some(Ok(entry)) = &next {
            self.last = Some(entry.offset);
        }
        Poll::Ready(next.map(|entry| entry.map(Event::new)))
    }
}

impl<T> std::fmt::Debug for Subscription<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Subscription").field("consumer", &self.consumer).field("last", &self.last).finish()
    }
}

/// One event in a stream.
pub struct Event<T> {
    entry: Entry,
    payload: PhantomData<fn() -> T>,
}

impl<T> Event<T> {
    fn new(entry: Entry) -> Self {
        Self { entry, payload: PhantomData }
    }

    /// Its place in the stream.
    pub fn offset(&self) -> i64 {
        self.entry.offset
    }

    /// The key it was published with.
    pub fn key(&self) -> Option<&str> {
        self.entry.key.as_deref()
    }

    /// When it was published.
    pub fn published_at(&self) -> SystemTime {
        clock::instant(self.entry.published_at)
    }

    /// Its payload's JSON text, exactly as stored.
    pub fn payload_text(&self) -> &str {
        &self.entry.payload_text
    }

    /// Decodes its payload. One event that does not decode leaves the others readable.
    pub fn payload(&self) -> Result<T>
    where
        T: DeserializeOwned,
    {
        codec::decode(self.payload_text())
    }
}

impl<T> std::fmt::Debug for Event<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Event").field("offset", &self.offset()).field("key", &self.key()).finish_non_exhaustive()
    }
}
