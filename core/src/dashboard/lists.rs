//! Schedules, streams and locks, a page at a time.

use serde::Serialize;

use super::{
    subject::Subject,
    texts::{RedactField, Shown, Texts},
};
use crate::{
    Context, Executor, Result, schedule,
    sql::{params, statement},
    stats::{self, LockStats, StreamStats},
};

const PAGE: i64 = 100;

statement! {
    SCHEDULES(after, limit)
    both: "
        SELECT name, spec, time_zone, paused, next_at, {added last_fired_at}{unadded CAST(NULL AS bigint)}, queue,
            CASE WHEN octet_length(payload) <= 4096 THEN payload END
        FROM quaystore_schedules WHERE name > :after ORDER BY name LIMIT :limit"
}

/// Some rows, and whether there may be more after them.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Listing<T> {
    rows: Vec<T>,
    is_full: bool,
}

impl<T> Listing<T> {
    fn of(rows: Vec<T>) -> Self {
        Self { is_full: rows.len() as i64 == PAGE, rows }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Schedule {
    name: String,
    spec: String,
    time_zone: String,
    is_paused: bool,
    next_at: i64,
    last_fired_at: Option<i64>,
    subject: Subject,
    /// A large one is left out.
    payload: Option<Shown>,
}

pub(super) async fn schedules<E: Executor>(
    cx: &mut Context<E>,
    after: &str,
    texts: &mut Texts,
) -> Result<Listing<Schedule>> {
    let rows = cx.query(&SCHEDULES, params![after, PAGE]).await?.map(|row| {
        let name = row.text()?;
        let spec = schedule::given_spec(&row.text()?).to_owned();
        let time_zone = row.text()?;
        let is_paused = row.flag()?;
        let next_at = row.int()?;
        let last_fired_at = row.maybe_int()?;
        let queue = row.name()?;
        let payload = texts.add(&queue, RedactField::Payload, row.maybe_text()?);
        Ok(Schedule { name, spec, time_zone, is_paused, next_at, last_fired_at, subject: Subject::of(&queue), payload })
    });
    rows.map(Listing::of)
}

/// Each has its first consumers, as many as a page.
pub(super) async fn streams<E: Executor>(cx: &mut Context<E>, after: &str) -> Result<Listing<StreamStats>> {
    stats::read_streams(cx, after, PAGE).await.map(Listing::of)
}

/// Those that lapse soonest.
pub(super) async fn locks<E: Executor>(cx: &mut Context<E>) -> Result<Listing<LockStats>> {
    stats::read_locks(cx, PAGE).await.map(Listing::of)
}
