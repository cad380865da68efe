//! Notifications: delivered at commit to whoever is listening, with no replay.
//!
//! Postgres carries them on the store's one `LISTEN` channel, with the user's channel name inside
//! the message, since its own names stop at 63 bytes. SQLite keeps the newest in a table, which each
//! store reads from where it left off.

use serde::Serialize;

use crate::{
    Access, Context, Executor, Name, Operation, Payload, Result, Topic,
    sql::{params, statement},
};

/// The payload limit. With the longest channel name, a message stays under Postgres's 8,000 bytes.
pub const MAX_PAYLOAD_BYTES: usize = 7_000;

/// How many notifications a listener may fall behind before it misses some.
pub const BACKLOG: usize = 10_000;

const PAGE: i64 = 1_000;

statement! {
    SEND(name, payload)
    sqlite: "INSERT INTO quaystore_notifications (channel, payload) VALUES (:name, :payload)"
    postgres: "SELECT {send_notification(:name, :payload)}"
}

statement! {
    SEND_WAKES(topics)
    postgres: "SELECT pg_notify(:channel, topic) FROM unnest(:topics) AS topic"
}

statement! {
    NEWEST()
    sqlite: "SELECT coalesce(max(id), 0) FROM quaystore_notifications"
}

statement! {
    READ(after, limit)
    sqlite: "SELECT id, channel, payload FROM quaystore_notifications WHERE id > :after ORDER BY id LIMIT :limit"
}

/// Sends a notification at commit.
pub struct Notify {
    /// The channel.
    pub channel: Name,
    /// A payload that was checked against [`MAX_PAYLOAD_BYTES`].
    pub payload: Payload,
}

impl Operation for Notify {
    type Output = ();
    const NAME: &'static str = "notify";

    fn needs_settings(&self) -> bool {
        false
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<()> {
        cx.execute(&SEND, params![&self.channel, self.payload.as_str()]).await?;
        if !cx.on_postgres() {
            cx.wake(Topic::Notifications);
        }
        Ok(())
    }
}

/// Wakes the waiters of every store on a Postgres schema.
pub struct SendWakes(pub Vec<Topic>);

impl Operation for SendWakes {
    type Output = ();
    const NAME: &'static str = "sendWakes";

    fn needs_settings(&self) -> bool {
        false
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<()> {
        let encoded: Vec<_> = self.0.iter().map(Topic::encode).collect();
        let topics: Vec<_> = encoded.iter().map(|topic| Some(topic.as_str())).collect();
        cx.execute(&SEND_WAKES, params![&topics]).await.map(drop)
    }
}

/// A notification as it is delivered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Notification {
    /// Its row on SQLite, and 0 on Postgres.
    pub id: i64,
    /// The channel.
    pub channel: Name,
    /// Its JSON text.
    pub payload_text: String,
}

impl Notification {
    /// Reads a message from the Postgres channel, unless it is something else, such as a wake.
    pub fn decode(message: &str) -> Option<Self> {
        let (length, rest) = message.strip_prefix('n')?.split_once(' ')?;
        let (channel, payload) = rest.split_at_checked(length.parse().ok()?)?;
        Some(Self { id: 0, channel: Name::stored(channel), payload_text: payload.to_owned() })
    }
}

/// Reads on from a place in SQLite's notification table.
pub struct ReadNotifications {
    /// The last row seen. `None` asks only where the table ends now.
    pub after: Option<i64>,
}

/// Some of SQLite's notification table.
#[derive(Debug, Serialize)]
pub struct Page {
    /// The notifications, on every channel.
    pub notifications: Vec<Notification>,
    /// Whether rows before them were pruned unread.
    pub missed: bool,
    /// Where to read on from.
    pub last: i64,
    /// Whether there may be more already.
    pub more: bool,
}

impl Operation for ReadNotifications {
    type Output = Page;
    const NAME: &'static str = "listen";
    // A place taken from uncommitted rows could be past the next notification.
    const JOINS: bool = false;

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Page> {
        let Some(after) = self.after else {
            let last = cx.query(&NEWEST, &[]).await?.one()?.int()?;
            return Ok(Page { notifications: Vec::new(), missed: false, last, more: false });
        };
        let rows = cx.query(&READ, params![after, PAGE]).await?;
        let notifications =
            rows.map(|row| Ok(Notification { id: row.int()?, channel: row.name()?, payload_text: row.text()? }))?;
        Ok(Page {
            missed: notifications.first().is_some_and(|first| first.id > after + 1),
            last: notifications.last().map_or(after, |last| last.id),
            more: notifications.len() as i64 == PAGE,
            notifications,
        })
    }
}
