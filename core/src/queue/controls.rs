//! The limits that claims obey, and how much room those on the queue as a whole leave.

use serde::Serialize;

use crate::{
    Context, Executor, Name, Result,
    number::MAX,
    rate::{self, Rate},
    sql::{Locked, Row, params, statement},
};

statement! {
    LOCK_QUEUE_ROW(queue)
    postgres: "SELECT 1 FROM quaystore_queues WHERE name = :queue FOR UPDATE :skip_locked"
}

statement! {
    COUNT_RUNNING(queue, limit)
    both: "
        SELECT count(*) FROM (
            SELECT 1 FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_due}
            WHERE queue = :queue AND state = 'running' AND due_at IS NOT NULL LIMIT :limit) running"
}

/// What a dead job does to its key's line on an ordered queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OnDead {
    /// The line goes on without it. If redriven, it joins the back.
    #[default]
    Skip,
    /// It keeps the head until it is redriven or purged.
    Block,
}

/// The settings that claims obey.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Controls {
    pub(crate) paused_until: Option<i64>,
    pub(crate) max_running: Option<i64>,
    pub(crate) max_running_per_key: Option<i64>,
    pub(crate) ordered: bool,
    pub(crate) dead_blocks: bool,
    pub(crate) rate: Option<Rate>,
    pub(crate) rate_per_key: Option<Rate>,
}

/// The settings that version 0.1 does not know.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extras {
    /// How long jobs are kept once they have ended.
    pub(crate) history_ms: Option<i64>,
    /// Whether keys take turns.
    pub(crate) fair: bool,
}

impl Extras {
    pub(super) fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self { history_ms: row.maybe_int()?, fair: row.flag()? })
    }
}

/// How many claims may start now, and from when one may.
pub(crate) struct Room {
    pub(crate) claims: i64,
    /// `None` if that depends on a running job's end rather than on time.
    pub(super) opens_at: Option<i64>,
}

impl Controls {
    pub(super) fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self {
            paused_until: row.maybe_int()?,
            max_running: row.maybe_int()?,
            max_running_per_key: row.maybe_int()?,
            ordered: row.flag()?,
            dead_blocks: row.flag()?,
            rate: Rate::read(row)?,
            rate_per_key: Rate::read(row)?,
        })
    }

    /// Whether any of them goes by key.
    pub(super) fn are_per_key(&self) -> bool {
        self.ordered || self.max_running_per_key.is_some() || self.rate_per_key.is_some()
    }

    pub(super) fn longest_window_ms(&self) -> i64 {
        [self.rate, self.rate_per_key].into_iter().flatten().map(|rate| rate.per_ms).max().unwrap_or(0)
    }

    /// Whether a claim has any to obey. `CLAIM_AT_ONCE` asks the same in SQL.
    pub(super) fn apply_at(&self, now: i64) -> bool {
        self.paused_until.is_some_and(|until| until > now)
            || self.max_running.is_some()
            || self.rate.is_some()
            || self.are_per_key()
    }

    /// What the pause and the queue-wide limits allow.
    pub(crate) async fn room<E: Executor>(&self, cx: &mut Context<E>, queue: &Name, now: i64) -> Result<Room> {
        if let Some(until) = self.paused_until.filter(|until| *until > now) {
            return Ok(Room { claims: 0, opens_at: Some(until) });
        }
        let mut room = Room { claims: MAX, opens_at: Some(-MAX) };
        if let Some(limit) = self.max_running {
            room.claims = limit - cx.query(&COUNT_RUNNING, params![queue, limit]).await?.one()?.int()?;
        }
        if room.claims == 0 {
            room.opens_at = None;
        } else if let Some(limit) = self.rate {
            let window = rate::window(cx, queue, rate::QUEUE_WIDE, limit).await?;
            room = Room { claims: room.claims.min(window.free), opens_at: window.full_until.or(room.opens_at) };
        }
        Ok(room)
    }
}

/// Makes claims on a controlled queue run one at a time, as SQLite's write lock does already. On Postgres the lock
/// has a statement of its own: one that also counted would count from a snapshot older than the lock.
///
/// On Postgres it gives false if it skipped the row, or the queue has no stored settings.
pub(super) async fn lock_queue_row<E: Executor>(cx: &mut Context<E>, queue: &Name, locked: Locked) -> Result<bool> {
    if !cx.on_postgres() {
        return Ok(true);
    }
    cx.executor.begin().await?;
    Ok(cx.query_locking(&LOCK_QUEUE_ROW, params![queue], locked).await?.first().is_some())
}
