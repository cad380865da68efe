//! A queue's stored settings, and the limits that bind the queue as a whole.

use serde::Serialize;

use super::{Locked, QueueOptions, jobs_by, keys};
use crate::{
    Context, Error, Event, EventKind, Executor, Name, Operation, Result, Topic,
    number::{MAX, positive, saturate},
    rate::{self, Rate},
    sql::{Row, params, statement},
    stats, time,
};

/// SQL for the columns that [`Controls::read`] takes.
macro_rules! control_columns {
    () => {
        " paused_until, max_running, max_running_per_key, ordered, dead_blocks,
          rate_limit, rate_per_ms, key_rate_limit, key_rate_per_ms "
    };
}

/// SQL for [`Controls::apply_at`].
macro_rules! has_controls {
    () => {
        "EXISTS (SELECT 1 FROM quaystore_queues WHERE name = :queue AND (paused_until > :now OR ordered = 1
            OR coalesce(max_running, max_running_per_key, rate_limit, key_rate_limit) IS NOT NULL))"
    };
}

pub(super) use {control_columns, has_controls};

statement!(TAKE_TURN(queue) = "SELECT 1 FROM quaystore_queues WHERE name = :queue FOR UPDATE");
statement!(TRY_TURN(queue) = "SELECT 1 FROM quaystore_queues WHERE name = :queue FOR UPDATE SKIP LOCKED");

statement! { COUNT_RUNNING(queue, limit) = "
    SELECT count(*) FROM (SELECT 1 FROM ", jobs_by!("due"), "
        WHERE queue = :queue AND state = 'running' AND due_at IS NOT NULL LIMIT :limit) running"
}

statement!(ENSURE_ROW(queue) = "INSERT INTO quaystore_queues (name) VALUES (:queue) ON CONFLICT DO NOTHING");

statement! { READ_SETTINGS(queue) = "
    SELECT", control_columns!(), ",
        max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms
    FROM quaystore_queues WHERE name = :queue {postgres FOR UPDATE}"
}

statement! {
    WRITE_SETTINGS(queue, max_running, max_running_per_key, ordered, dead_blocks, rate_limit, rate_per_ms,
    key_rate_limit, key_rate_per_ms, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms,
    dead_retention_ms) = "
    UPDATE quaystore_queues SET max_running = :max_running, max_running_per_key = :max_running_per_key,
        ordered = :ordered, dead_blocks = :dead_blocks, rate_limit = :rate_limit, rate_per_ms = :rate_per_ms,
        key_rate_limit = :key_rate_limit, key_rate_per_ms = :key_rate_per_ms, max_attempts = :max_attempts,
        visibility_ms = :visibility_ms, backoff_base_ms = :backoff_base_ms, backoff_max_ms = :backoff_max_ms,
        result_ttl_ms = :result_ttl_ms, dead_retention_ms = :dead_retention_ms
    WHERE name = :queue"
}

statement! { PAUSE(queue, until) = "
    INSERT INTO quaystore_queues (name, paused_until) VALUES (:queue, :until)
    ON CONFLICT (name) DO UPDATE SET paused_until = excluded.paused_until"
}

statement!(RESUME(queue) = "UPDATE quaystore_queues SET paused_until = NULL WHERE name = :queue");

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
pub(super) struct Controls {
    paused_until: Option<i64>,
    max_running: Option<i64>,
    pub(super) max_running_per_key: Option<i64>,
    pub(super) ordered: bool,
    pub(super) dead_blocks: bool,
    pub(super) rate: Option<Rate>,
    pub(super) rate_per_key: Option<Rate>,
}

/// How many claims may start now, and from when one may.
pub(super) struct Room {
    pub(super) claims: i64,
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

    pub(super) fn shown(&self) -> stats::QueueControls {
        let shown = |rate: Rate| stats::Rate { limit: rate.limit, per: time::duration(rate.per_ms) };
        stats::QueueControls {
            max_running: self.max_running,
            max_running_per_key: self.max_running_per_key,
            ordered: self.ordered,
            on_dead: if self.dead_blocks { OnDead::Block } else { OnDead::Skip },
            rate: self.rate.map(shown),
            rate_per_key: self.rate_per_key.map(shown),
        }
    }

    pub(super) fn bind_keys(&self) -> bool {
        self.ordered || self.max_running_per_key.is_some() || self.rate_per_key.is_some()
    }

    pub(super) fn apply_at(&self, now: i64) -> bool {
        self.paused_until.is_some_and(|until| until > now)
            || self.max_running.is_some()
            || self.rate.is_some()
            || self.bind_keys()
    }

    /// What the pause and the queue-wide limits allow.
    pub(super) async fn room<E: Executor>(&self, cx: &mut Context<E>, queue: &Name, now: i64) -> Result<Room> {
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

/// Makes claims on a controlled queue run one at a time. On Postgres the lock has a statement of
/// its own: one that also counted would count from a snapshot older than the lock.
///
/// Gives false if it skipped, or the queue has no stored settings.
pub(super) async fn take_turn<E: Executor>(cx: &mut Context<E>, queue: &Name, locked: Locked) -> Result<bool> {
    if !cx.on_postgres() {
        return Ok(true);
    }
    cx.executor.begin().await?;
    let statement = if locked == Locked::Wait { &TAKE_TURN } else { &TRY_TURN };
    Ok(cx.query(statement, params![queue]).await?.first().is_some())
}

/// Changes to a queue's stored settings. `None` leaves a setting alone and `Some(None)` clears it.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs, reason = "each shell documents the settings")]
pub struct Settings {
    pub max_running: Option<Option<i64>>,
    pub max_running_per_key: Option<Option<i64>>,
    pub ordered: Option<bool>,
    pub on_dead: Option<OnDead>,
    pub rate: Option<Option<Rate>>,
    pub rate_per_key: Option<Option<Rate>>,
    pub max_attempts: Option<Option<i64>>,
    pub visibility_ms: Option<Option<i64>>,
    pub backoff_base_ms: Option<Option<i64>>,
    pub backoff_max_ms: Option<Option<i64>>,
    pub result_ttl_ms: Option<Option<i64>>,
    pub dead_retention_ms: Option<Option<i64>>,
}

impl Settings {
    fn over_controls(&self, old: Controls) -> Result<Controls> {
        let limit = |what, new: Option<Option<i64>>, old| new.unwrap_or(old).map(|n| positive(what, n)).transpose();
        let ordered = self.ordered.unwrap_or(old.ordered);
        let new = Controls {
            paused_until: old.paused_until,
            max_running: limit("the running limit", self.max_running, old.max_running)?,
            max_running_per_key: limit("the running limit per key", self.max_running_per_key, old.max_running_per_key)?,
            ordered,
            dead_blocks: self.on_dead.map_or(old.dead_blocks && ordered, |on_dead| on_dead == OnDead::Block),
            rate: self.rate.unwrap_or(old.rate),
            rate_per_key: self.rate_per_key.unwrap_or(old.rate_per_key),
        };
        if new.dead_blocks && !ordered {
            return Err(Error::invalid("a dead job can block a line only on an ordered queue; set ordered too"));
        }
        if ordered && new.max_running_per_key.is_some_and(|limit| limit > 1) {
            return Err(Error::invalid(
                "an ordered queue runs one job of a key at a time; clear the running limit per key, or ordered",
            ));
        }
        Ok(new)
    }

    fn over_options(&self, old: QueueOptions) -> Result<QueueOptions> {
        let new = QueueOptions {
            max_attempts: self.max_attempts.unwrap_or(old.max_attempts),
            visibility_ms: self.visibility_ms.unwrap_or(old.visibility_ms),
            backoff_base_ms: self.backoff_base_ms.unwrap_or(old.backoff_base_ms),
            backoff_max_ms: self.backoff_max_ms.unwrap_or(old.backoff_max_ms),
            result_ttl_ms: self.result_ttl_ms.unwrap_or(old.result_ttl_ms),
            dead_retention_ms: self.dead_retention_ms.unwrap_or(old.dead_retention_ms),
        };
        new.checked()
    }
}

/// Merges changes into a queue's stored settings.
pub struct Configure {
    queue: Name,
    changes: Settings,
}

impl Configure {
    /// Checks what can be checked without the stored settings.
    pub fn new(queue: Name, changes: Settings) -> Result<Self> {
        changes.over_options(QueueOptions::default())?;
        for limit in [changes.max_running, changes.max_running_per_key].into_iter().flatten().flatten() {
            positive("a running limit", limit)?;
        }
        Ok(Self { queue, changes })
    }
}

impl Operation for Configure {
    type Output = ();
    const NAME: &'static str = "configure";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<()> {
        let queue = &self.queue;
        cx.executor.begin().await?;
        cx.execute(&ENSURE_ROW, params![queue]).await?;
        let mut rows = cx.query(&READ_SETTINGS, params![queue]).await?;
        let mut row = rows.one()?;
        let old = Controls::read(&mut row)?;
        let new = self.changes.over_controls(old)?;
        let options = self.changes.over_options(QueueOptions::read(&mut row)?)?;

        let (limit, per) = (|rate: Option<Rate>| rate.map(|r| r.limit), |rate: Option<Rate>| rate.map(|r| r.per_ms));
        let params = options.after(params![
            queue,
            new.max_running,
            new.max_running_per_key,
            new.ordered,
            new.dead_blocks,
            limit(new.rate),
            per(new.rate),
            limit(new.rate_per_key),
            per(new.rate_per_key),
        ]);
        cx.execute(&WRITE_SETTINGS, &params).await?;

        rate::forget(cx, queue, per(old.rate) != per(new.rate), per(old.rate_per_key) != per(new.rate_per_key)).await?;
        if (Controls { max_running: old.max_running, rate: old.rate, ..new }) != old {
            keys::free_all(cx, queue).await?;
        }
        cx.wake(Topic::Queue(queue.clone()));
        Ok(())
    }
}

/// Stops claims on a queue, for good or until a time.
pub struct Pause {
    /// The queue.
    pub queue: Name,
    /// When claims start again by themselves.
    pub until: Option<i64>,
}

impl Operation for Pause {
    type Output = ();
    const NAME: &'static str = "pause";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<()> {
        cx.execute(&PAUSE, params![&self.queue, self.until.map_or(MAX, saturate)]).await?;
        cx.report(Event::new(EventKind::Paused, &self.queue));
        // The new pause may end sooner than the one that workers are waiting out.
        cx.wake(Topic::Queue(self.queue.clone()));
        Ok(())
    }
}

/// Ends a queue's pause.
pub struct Resume(pub Name);

impl Operation for Resume {
    type Output = ();
    const NAME: &'static str = "resume";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<()> {
        cx.execute(&RESUME, params![&self.0]).await?;
        cx.report(Event::new(EventKind::Resumed, &self.0));
        cx.wake(Topic::Queue(self.0.clone()));
        Ok(())
    }
}
