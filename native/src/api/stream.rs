//! The stream handle, and its events.

use std::{marker::PhantomData, time::SystemTime};

use quaystore_core::{
    Name, Payload,
    stream::{self as rules, After, Consumer, Entry},
};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    call::{Call, Join, Route},
    call_builder::finishes_as_call,
    store::Store,
};
use crate::{
    Result,
    runtime::{clock, codec},
};

impl Store {
    /// A handle on the stream `name`, whose payloads are `T`.
    pub fn stream<T>(&self, name: &str) -> Result<Stream<T>> {
        Stream::new(self.route(), name)
    }
}

/// A handle on one stream: a durable log whose payloads are `T`. Offsets start at 1 and rise in
/// commit order.
///
/// `On` is where its calls go: the store, or a transaction that it was made [`within`](Self::within).
pub struct Stream<T, On = Store> {
    pub(crate) route: Route<On>,
    pub(crate) name: Name,
    payload: PhantomData<fn(T) -> T>,
}

impl<T, On: Clone> Clone for Stream<T, On> {
    fn clone(&self) -> Self {
        Self { route: self.route.clone(), name: self.name.clone(), payload: PhantomData }
    }
}

impl<T, On> std::fmt::Debug for Stream<T, On> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Stream").field(&&*self.name).finish()
    }
}

impl<T, On: Clone> Stream<T, On> {
    pub(crate) fn new(route: Route<On>, name: &str) -> Result<Self> {
        Ok(Self { route, name: Name::new("stream name", name)?, payload: PhantomData })
    }

    /// The stream's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same stream, with its calls inside `tx`.
    pub fn within<'t, Tx: Join>(&self, tx: &'t Tx) -> Stream<T, &'t Tx> {
        Stream { route: self.route.within(tx), name: self.name.clone(), payload: PhantomData }
    }

    /// The same stream, with its calls inside your sqlx transaction. Pass `&mut tx`.
    #[cfg(feature = "sqlx")]
    pub fn within_sqlx<'t>(&self, tx: &'t mut sqlx::PgConnection) -> Stream<T, crate::SqlxTransaction<'t>> {
        Stream { route: self.route.within_sqlx(tx), name: self.name.clone(), payload: PhantomData }
    }

    /// A consumer's saved offset, which is 0 until it saves one.
    pub fn get_offset(&self, consumer: &str) -> Call<i64, On> {
        self.route.clone().call(self.consumer(consumer).map(rules::GetOffset))
    }

    /// Moves a consumer's offset forward. Gives whether it moved.
    pub fn save_offset(&self, consumer: &str, offset: i64) -> SaveOffset<On> {
        SaveOffset { route: self.route.clone(), consumer: self.consumer(consumer), offset, expected: None }
    }

    /// Sets a consumer's offset, backward too.
    pub fn reset_offset(&self, consumer: &str, offset: i64) -> Call<(), On> {
        self.route.clone().call(self.consumer(consumer).and_then(|consumer| rules::ResetOffset::new(consumer, offset)))
    }

    /// Deletes events up to and including `horizon`. The rest keep their offsets. Gives how many.
    pub fn trim(&self, horizon: i64) -> Call<u64, On> {
        self.route.clone().call(Ok(rules::Trim { stream: self.name.clone(), horizon }))
    }

    pub(crate) fn consumer(&self, name: &str) -> Result<Consumer> {
        Ok(Consumer { stream: self.name.clone(), name: Name::label("consumer name", name)? })
    }
}

/// An offset about to be saved. Await it; it is a [`Call`] in all else.
#[derive(Debug)]
#[must_use = "nothing is saved until this is awaited or run"]
pub struct SaveOffset<On = Store> {
    route: Route<On>,
    consumer: Result<Consumer>,
    offset: i64,
    expected: Option<i64>,
}

impl<On> SaveOffset<On> {
    /// Fails as `OffsetConflict` unless this is the stored offset. In a transaction with an event's
    /// effects, it lets only one replica apply them.
    pub fn expected(self, offset: i64) -> Self {
        Self { expected: Some(offset), ..self }
    }

    fn into_call(self) -> Call<bool, On> {
        let Self { route, consumer, offset, expected } = self;
        route.call(consumer.map(|consumer| rules::SaveOffset { consumer, offset, expected }))
    }
}

finishes_as_call!(SaveOffset -> bool);

impl<T: Serialize, On: Clone> Stream<T, On> {
    /// Appends an event. Gives its offset.
    pub fn publish(&self, payload: &T) -> Publish<i64, On> {
        self.builder([payload], |offsets| offsets.first().copied().unwrap_or_default())
    }

    /// Appends events, all or none. Gives their offsets.
    pub fn publish_many<'a>(&self, payloads: impl IntoIterator<Item = &'a T>) -> Publish<Vec<i64>, On>
    where
        T: 'a,
    {
        self.builder(payloads, |offsets| offsets)
    }

    fn builder<'a, R>(&self, payloads: impl IntoIterator<Item = &'a T>, map: fn(Vec<i64>) -> R) -> Publish<R, On>
    where
        T: 'a,
    {
        let payloads = payloads.into_iter().map(|payload| codec::encode(payload, self.route.max_payload_bytes()));
        Publish { route: self.route.clone(), stream: self.name.clone(), key: None, payloads: payloads.collect(), map }
    }
}

/// Events about to be published. Await it; it is a [`Call`] in all else.
#[must_use = "nothing is published until this is awaited or run"]
pub struct Publish<R, On = Store> {
    route: Route<On>,
    stream: Name,
    key: Option<Result<Name>>,
    payloads: Result<Vec<Payload>>,
    map: fn(Vec<i64>) -> R,
}

impl<R: Send + 'static, On> Publish<R, On> {
    /// A key for the events to carry. It does nothing more.
    pub fn key(self, key: &str) -> Self {
        Self { key: Some(Name::label("key", key)), ..self }
    }

    fn into_call(self) -> Call<R, On> {
        let Self { route, stream, key, payloads, map } = self;
        route.call_mapped(
            payloads.and_then(|payloads| Ok(rules::Publish { stream, key: key.transpose()?, payloads })),
            map,
        )
    }
}

finishes_as_call!(Publish<R> -> R);

impl<R, On> std::fmt::Debug for Publish<R, On> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Publish").field("stream", &self.stream).finish_non_exhaustive()
    }
}

impl<T: 'static, On: Clone> Stream<T, On> {
    /// Reads up to `limit` events after the offset `after`, in order; at most 10,000.
    pub fn read(&self, after: i64, limit: u32) -> Call<Vec<StreamEvent<T>>, On> {
        self.read_from(Ok(After::Offset(after)), limit)
    }

    /// [Reads](Self::read) after a consumer's saved offset, and leaves that as it is.
    pub fn read_for(&self, consumer: &str, limit: u32) -> Call<Vec<StreamEvent<T>>, On> {
        self.read_from(self.consumer(consumer).map(|consumer| After::Consumer(consumer.name)), limit)
    }

    fn read_from(&self, after: Result<After>, limit: u32) -> Call<Vec<StreamEvent<T>>, On> {
        let read = after.map(|after| rules::Read {
            stream: self.name.clone(),
            after,
            limit: limit.into(),
            tells_of_gaps: true,
        });
        self.route.clone().call_mapped(read, |entries| entries.into_iter().map(StreamEvent::new).collect())
    }
}

/// One event in a stream.
pub struct StreamEvent<T> {
    entry: Entry,
    payload: PhantomData<fn() -> T>,
}

impl<T> StreamEvent<T> {
    pub(crate) fn new(entry: Entry) -> Self {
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

    /// Whether the events just before it were trimmed, so that this reader has passed over them.
    pub fn missed(&self) -> bool {
        self.entry.missed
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

impl<T> std::fmt::Debug for StreamEvent<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StreamEvent").field("offset", &self.offset()).field("key", &self.key()).finish_non_exhaustive()
    }
}
