//! What a queue has coming: one read that tells a claim what to do and a waiter how long to wait.

use super::controls::{Controls, Extras};
use crate::{
    Context, Executor, Name, Result, clock_fault,
    number::{MAX, earlier},
    sql::{params, statement},
};

statement! {
    /// The fields of [`QueueSnapshot`], in order. Each subquery reads one index entry.
    SNAPSHOT(queue)
    both: "
        SELECT :now,
            EXISTS (
                SELECT 1 FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_ready}
                WHERE queue = :queue AND state = 'ready'),
            (SELECT due_at FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_due}
             WHERE queue = :queue AND state = 'running' AND due_at IS NOT NULL ORDER BY due_at LIMIT 1),
            (SELECT due_at FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_due}
             WHERE queue = :queue AND state = 'waiting' AND due_at IS NOT NULL ORDER BY due_at LIMIT 1),
            -- Hiding the state keeps Postgres from searching the large index of ready jobs for it.
            (SELECT expires_at FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_expiry}
             WHERE queue = :queue AND state = {sqlite 'ready'}{postgres (SELECT 'ready')} AND expires_at IS NOT NULL
             ORDER BY expires_at LIMIT 1),
            CASE WHEN name IS NOT NULL THEN (
                SELECT expires_at FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_expiry}
                WHERE queue = :queue AND state = 'waiting' AND expires_at IS NOT NULL ORDER BY expires_at LIMIT 1) END,
            CASE WHEN name IS NOT NULL THEN (
                SELECT expires_at FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_expiry}
                WHERE queue = :queue AND state = 'held' AND expires_at IS NOT NULL ORDER BY expires_at LIMIT 1) END,
            (SELECT min(due_at) FROM quaystore_key_checks WHERE queue = :queue),
            CASE WHEN coalesce(rate_limit, key_rate_limit) IS NOT NULL THEN (
                SELECT lapses_at FROM quaystore_rate_log {sqlite INDEXED BY quaystore_rate_log_lapse}
                WHERE scope = :queue ORDER BY lapses_at DESC LIMIT 1) END,
            paused_until, max_running, max_running_per_key, ordered, dead_blocks,
            rate_limit, rate_per_ms, key_rate_limit, key_rate_per_ms,
            {unadded CAST(NULL AS bigint), 0}
            {added CASE WHEN name IS NOT NULL THEN (
                    SELECT history_ms FROM quaystore_queue_extras WHERE queue = :queue) END,
                CASE WHEN name IS NOT NULL THEN (SELECT fair FROM quaystore_queue_extras WHERE queue = :queue) END}
        FROM (SELECT 1) one LEFT JOIN quaystore_queues ON name = :queue"
}

statement! {
    /// One step of a walk over the distinct names, which reads a few index entries for each.
    QUEUE_AFTER(after)
    both: "
        SELECT min(queue) FROM (
            SELECT min(queue) AS queue FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_ready}
            WHERE state = 'ready' AND queue > :after
            UNION ALL
            SELECT min(queue) FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_due}
            WHERE due_at IS NOT NULL AND queue > :after
            UNION ALL
            SELECT min(queue) FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_key}
            WHERE key IS NOT NULL AND queue > :after
            UNION ALL
            SELECT min(name) FROM quaystore_queues WHERE name > :after) firsts"
}

/// The first queue after the one stored as `after` that has jobs or settings.
pub(crate) async fn queue_after<E: Executor>(cx: &mut Context<E>, after: &str) -> Result<Option<Name>> {
    let name = cx.query(&QUEUE_AFTER, params![after]).await?.one()?.maybe_text()?;
    // A name that plain SQL stored as invalid text may not read back as it is stored.
    Ok(name.filter(|name| **name > *after).map(|name| Name::stored(&name)))
}

/// Every queue that has jobs or settings, by name.
pub(crate) async fn queue_names<E: Executor>(cx: &mut Context<E>) -> Result<Vec<Name>> {
    let mut names: Vec<Name> = Vec::new();
    while let Some(name) = queue_after(cx, names.last().map_or("", |name| name)).await? {
        names.push(name);
    }
    Ok(names)
}

/// A queue's next times, and its controls.
pub(crate) struct QueueSnapshot {
    pub(crate) now: i64,
    pub(super) has_ready: bool,
    /// When the first claim lapses.
    pub(super) lapse_at: Option<i64>,
    pub(super) delay_ends_at: Option<i64>,
    ready_expires_at: Option<i64>,
    /// The same of waiting and of held jobs, on a queue that has settings.
    waiting_expires_at: Option<i64>,
    held_expires_at: Option<i64>,
    pub(super) key_check_at: Option<i64>,
    /// When the newest start leaves its rate's window.
    last_rate_lapse_at: Option<i64>,
    pub(crate) controls: Controls,
    pub(crate) extras: Extras,
}

impl QueueSnapshot {
    pub(crate) async fn read<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<Self> {
        let mut rows = cx.query(&SNAPSHOT, params![queue]).await?;
        let mut row = rows.one()?;
        Ok(Self {
            now: row.int()?,
            has_ready: row.flag()?,
            lapse_at: row.maybe_int()?,
            delay_ends_at: row.maybe_int()?,
            ready_expires_at: row.maybe_int()?,
            waiting_expires_at: row.maybe_int()?,
            held_expires_at: row.maybe_int()?,
            key_check_at: row.maybe_int()?,
            last_rate_lapse_at: row.maybe_int()?,
            controls: Controls::read(&mut row)?,
            extras: Extras::read(&mut row)?,
        })
    }

    pub(crate) fn has_passed(&self, time: Option<i64>) -> bool {
        time.is_some_and(|time| time <= self.now)
    }

    pub(super) fn has_expired_jobs(&self) -> bool {
        [self.ready_expires_at, self.waiting_expires_at, self.held_expires_at].into_iter().any(|at| self.has_passed(at))
    }

    /// Whether its rates count starts that were logged on a clock that was far ahead.
    pub(super) fn has_future_starts(&self) -> bool {
        let started_at = self.last_rate_lapse_at.map(|at| at - self.controls.longest_window_ms());
        started_at.is_some_and(|at| clock_fault::is_from_the_future(at, self.now))
    }

    /// When a claim could next find something to do, if ever. The time may have passed.
    pub(crate) async fn next_due<E: Executor>(&self, cx: &mut Context<E>, queue: &Name) -> Result<Option<i64>> {
        if self.has_future_starts() {
            return Ok(Some(self.now));
        }
        let mut work_at = earlier(self.has_ready.then_some(self.now), self.delay_ends_at);
        if self.controls.are_per_key() {
            work_at = earlier(work_at, self.key_check_at);
        }
        if self.controls.ordered {
            // A delayed head that expires frees its line.
            work_at = earlier(work_at, self.waiting_expires_at);
        }
        if let Some(at) = work_at {
            work_at = self.controls.room(cx, queue, self.now).await?.opens_at.map(|opens_at| at.max(opens_at));
        }
        Ok(earlier(work_at, self.lapse_at).filter(|at| *at < MAX))
    }
}
