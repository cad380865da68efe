//! Streams: a durable log per name, and its consumers' offsets.
//!
//! Offsets come from a head row per stream. A publisher keeps that row locked until it commits, so
//! offsets rise in commit order and a reader never passes an event that has yet to appear.

use serde::Serialize;

use crate::{
    Access, Context, Error, ErrorCode, Event, EventKind, Executor, Name, Operation, Payload, Result, Topic,
    error::quoted,
    limits::{BATCH_BYTES, Budget},
    number::{self, not_negative, saturate},
    sql::{Row, params, statement},
};

/// The most events that a subscription reads at a time.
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
    READ(stream, after, limit)
    both: "
        SELECT seq, published_at, key, payload FROM quaystore_events {sqlite INDEXED BY quaystore_events_order}
        WHERE stream = :stream AND seq > :after ORDER BY seq LIMIT :limit"
}

statement! {
    /// It leaves out the payloads that are over `largest`, since a page of those could be too much to hold.
    READ_SMALL(stream, after, limit, largest)
    both: "
        SELECT octet_length(payload), seq, published_at, key,
            CASE WHEN octet_length(payload) <= :largest THEN payload ELSE '' END
        FROM quaystore_events {sqlite INDEXED BY quaystore_events_order}
        WHERE stream = :stream AND seq > :after ORDER BY seq LIMIT :limit"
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
    /// Whether the events just before it were trimmed, so that the reader has passed over them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub missed: bool,
}

impl Entry {
    fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self {
            offset: row.int()?,
            published_at: row.int()?,
            key: row.maybe_text()?,
            payload_text: row.text()?,
            missed: false,
        })
    }
}

/// Flags the first of the entries that were read after the offset `after`, if it is not the next. Offsets have no
/// gaps, so the events between were trimmed. Gives how many they were.
fn flag_gap(entries: &mut [Entry], after: i64) -> Option<u64> {
    let first = entries.first_mut()?;
    let missed = first.offset - after.max(0) - 1;
    first.missed = missed > 0;
    first.missed.then_some(missed as u64)
}

fn missed_event(stream: &Name, consumer: &Name, count: u64) -> Event {
    Event::new(EventKind::EventsMissed, stream).count(count).detail(&**consumer)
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
    /// Whether to flag and report trimmed events. A tab of version 0.1 knows no such flag.
    pub tells_of_gaps: bool,
}

impl Operation for Read {
    type Output = Vec<Entry>;
    const NAME: &'static str = "read";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Vec<Entry>> {
        let after = match &self.after {
            After::Offset(offset) => saturate(*offset),
            After::Consumer(name) => saved_offset(cx, &self.stream, name).await?,
        };
        let rows = cx.query(&READ, params![&self.stream, after, number::count(self.limit)]).await?;
        let mut entries = rows.map(Entry::read)?;
        if self.tells_of_gaps
            && let Some(count) = flag_gap(&mut entries, after)
            && let After::Consumer(name) = &self.after
        {
            cx.report(missed_event(&self.stream, name, count));
        }
        Ok(entries)
    }
}

/// Reads a subscription's next page, which is bounded by bytes too.
pub struct Follow {
    /// Whose subscription it is.
    pub consumer: Consumer,
    /// The last offset that it has read.
    pub after: i64,
}

/// What a subscription holds at a time.
#[derive(Debug, Serialize)]
pub struct Page {
    /// The events, in order.
    pub entries: Vec<Entry>,
    /// Whether there may be more already.
    pub more: bool,
}

impl Operation for Follow {
    type Output = Page;
    const NAME: &'static str = Read::NAME;

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Page> {
        let Consumer { stream, name } = &self.consumer;
        let rows = cx.query(&READ_SMALL, params![stream, self.after, PAGE, BATCH_BYTES / PAGE]).await?;
        let found = rows.map(|row| Ok((row.int()?, Entry::read(row)?)))?;
        let found_count = found.len();

        let mut budget = Budget { rows: PAGE, bytes: BATCH_BYTES };
        let fitting = found.into_iter().take_while(|(bytes, _)| budget.take(*bytes));
        let mut entries: Vec<_> = fitting.map(|(_, entry)| entry).collect();
        let more = entries.len() < found_count || found_count as i64 == PAGE;
        if entries.iter().any(|entry| entry.payload_text.is_empty()) {
            entries = cx.query(&READ, params![stream, self.after, entries.len() as i64]).await?.map(Entry::read)?;
        }
        if let Some(count) = flag_gap(&mut entries, self.after) {
            cx.report(missed_event(stream, name, count));
        }
        Ok(Page { entries, more })
    }
}

async fn saved_offset<E: Executor>(cx: &mut Context<E>, stream: &Name, consumer: &Name) -> Result<i64> {
    Ok(cx.query(&GET_OFFSET, params![stream, consumer]).await?.ints()?.pop().unwrap_or(0))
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
        saved_offset(cx, &self.0.stream, &self.0.name).await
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
