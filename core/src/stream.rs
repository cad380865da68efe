//! Streams: a durable log per name, and its consumers' offsets.
//!
//! Offsets come from a head row per stream. A publisher keeps that row locked until it commits, so
//! offsets rise in commit order and a reader never passes an event that has yet to appear.

use serde::Serialize;

use crate::{
    Access, Context, Error, ErrorCode, Executor, Name, Operation, Payload, Result, Topic,
    error::quoted,
    number::{self, not_negative, saturate},
    sql::{params, statement},
};

/// How many events a subscription reads at a time, which bounds its memory.
pub const PAGE: i64 = 256;

statement! {
    ADVANCE_HEAD(stream, count)
    sqlite: "{advance_head(:stream, :count)}"
}

statement! {
    HEAD(stream)
    sqlite: "SELECT head FROM quaystore_streams WHERE name = :stream"
}

statement! {
    APPEND(stream, seq, key, payload)
    sqlite: "
        INSERT INTO quaystore_events (stream, seq, published_at, key, payload)
        VALUES (:stream, :seq, :now, :key, :payload)"
}

statement! {
    /// All three of the above in one round trip.
    PUBLISH(stream, count, key, payloads)
    postgres: "
        WITH advanced AS ({advance_head(:stream, :count)} RETURNING head),
        appended AS (
            INSERT INTO quaystore_events (stream, seq, published_at, key, payload)
            SELECT :stream, head - :count + n, :now, :key, payload
            FROM advanced, unnest(:payloads) WITH ORDINALITY AS list(payload, n))
        SELECT head FROM advanced"
}

statement! {
    READ(stream, after, consumer, limit)
    both: "
        SELECT seq, published_at, key, payload FROM quaystore_events {sqlite INDEXED BY quaystore_events_order}
        WHERE stream = :stream AND seq > coalesce(
            :after, (SELECT seq FROM quaystore_consumers WHERE stream = :stream AND name = :consumer), 0)
        ORDER BY seq LIMIT :limit"
}

statement! {
    GET_OFFSET(stream, consumer)
    both: "SELECT seq FROM quaystore_consumers WHERE stream = :stream AND name = :consumer"
}

statement! {
    SAVE_OFFSET(stream, consumer, offset, expected)
    both: "{save_offset(:stream, :consumer, :offset, :expected)}"
}

statement! {
    RESET_OFFSET(stream, consumer, offset)
    both: "
        INSERT INTO quaystore_consumers (stream, name, seq) VALUES (:stream, :consumer, :offset)
        ON CONFLICT (stream, name) DO UPDATE SET seq = excluded.seq"
}

statement! {
    TRIM(stream, horizon)
    both: "
        DELETE FROM quaystore_events {sqlite INDEXED BY quaystore_events_order}
        WHERE stream = :stream AND seq <= :horizon"
}

/// One entry in a stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// Its place in the stream, from 1.
    pub offset: i64,
    /// When it was published.
    pub published_at: i64,
    /// The key it was published with.
    pub key: Option<String>,
    /// Its JSON text.
    pub payload_text: String,
}

/// Appends events, all or none, and returns their offsets.
pub struct Publish {
    /// The stream.
    pub stream: Name,
    /// A key that each event carries.
    pub key: Option<Name>,
    /// The events.
    pub payloads: Vec<Payload>,
}

impl Operation for Publish {
    type Output = Vec<i64>;
    const NAME: &'static str = "publish";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Vec<i64>> {
        let stream = &self.stream;
        let count = self.payloads.len() as i64;
        if count == 0 {
            return Ok(Vec::new());
        }
        cx.wake(Topic::Stream(stream.clone()));
        let head = if cx.on_postgres() {
            let payloads: Vec<_> = self.payloads.iter().map(|payload| Some(payload.as_str())).collect();
            cx.query(&PUBLISH, params![stream, count, &self.key, &payloads]).await?.one()?.int()?
        } else {
            cx.execute(&ADVANCE_HEAD, params![stream, count]).await?;
            let head = cx.query(&HEAD, params![stream]).await?.one()?.int()?;
            for (payload, seq) in self.payloads.iter().zip(head - count + 1..) {
                cx.execute(&APPEND, params![stream, seq, &self.key, payload.as_str()]).await?;
            }
            head
        };
        Ok((head - count + 1..=head).collect())
    }
}

/// Where a read starts.
pub enum After {
    /// After this offset.
    Offset(i64),
    /// After this consumer's saved offset.
    Consumer(Name),
}

/// Reads events in order.
pub struct Read {
    /// The stream.
    pub stream: Name,
    /// Where to start.
    pub after: After,
    /// How many at most.
    pub limit: i64,
}

impl Operation for Read {
    type Output = Vec<Entry>;
    const NAME: &'static str = "read";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Vec<Entry>> {
        let (after, consumer) = match &self.after {
            After::Offset(offset) => (Some(saturate(*offset)), None),
            After::Consumer(name) => (None, Some(&**name)),
        };
        cx.query(&READ, params![&self.stream, after, consumer, number::count(self.limit)]).await?.map(|row| {
            Ok(Entry {
                offset: row.int()?,
                published_at: row.int()?,
                key: row.maybe_text()?,
                payload_text: row.text()?,
            })
        })
    }
}

/// A named reader of one stream.
#[derive(Clone, Debug)]
pub struct Consumer {
    /// The stream.
    pub stream: Name,
    /// The consumer.
    pub name: Name,
}

/// Reads the offset that a subscription starts from.
pub struct Subscribe(pub Consumer);

impl Operation for Subscribe {
    type Output = i64;
    const NAME: &'static str = "subscribe";
    // If an offset saved in the transaction rolled back, the subscription would have skipped events.
    const JOINS: bool = false;

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<i64> {
        GetOffset(self.0.clone()).run(cx).await
    }
}

/// Reads a consumer's saved offset, which is 0 until it saves one.
pub struct GetOffset(pub Consumer);

impl Operation for GetOffset {
    type Output = i64;
    const NAME: &'static str = "getOffset";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<i64> {
        Ok(cx.query(&GET_OFFSET, params![&self.0.stream, &self.0.name]).await?.ints()?.pop().unwrap_or(0))
    }
}

/// Moves a consumer's offset forward, and returns whether it moved.
pub struct SaveOffset {
    /// Whose offset.
    pub consumer: Consumer,
    /// The new offset.
    pub offset: i64,
    /// If given, any other stored offset is an `OffsetConflict`.
    pub expected: Option<i64>,
}

impl Operation for SaveOffset {
    type Output = bool;
    const NAME: &'static str = "saveOffset";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<bool> {
        let Consumer { stream, name } = &self.consumer;
        let offset = saturate(self.offset).max(0);
        let expected = self.expected.map(saturate);
        let matched = cx.execute(&SAVE_OFFSET, params![stream, name, offset, expected]).await? > 0;
        if let (Some(expected), false) = (expected, matched) {
            let message =
                format!("consumer {} is no longer at offset {expected}; roll back and read again", quoted(name));
            return Err(Error::new(ErrorCode::OffsetConflict, message));
        }
        Ok(matched && offset > expected.unwrap_or(0))
    }
}

/// Sets a consumer's offset, backward too.
pub struct ResetOffset {
    consumer: Consumer,
    offset: i64,
}

impl ResetOffset {
    /// Checks the offset.
    pub fn new(consumer: Consumer, offset: i64) -> Result<Self> {
        Ok(Self { consumer, offset: not_negative("an offset", offset)? })
    }
}

impl Operation for ResetOffset {
    type Output = ();
    const NAME: &'static str = "resetOffset";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<()> {
        cx.execute(&RESET_OFFSET, params![&self.consumer.stream, &self.consumer.name, self.offset]).await.map(drop)
    }
}

/// Deletes events up to and including an offset, and returns how many.
pub struct Trim {
    /// The stream.
    pub stream: Name,
    /// The last offset to delete.
    pub horizon: i64,
}

impl Operation for Trim {
    type Output = u64;
    const NAME: &'static str = "trim";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<u64> {
        cx.execute(&TRIM, params![&self.stream, saturate(self.horizon)]).await
    }
}
