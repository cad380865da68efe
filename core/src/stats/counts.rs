//! Counting a queue's jobs by status, in full or only so far.

use serde::Serialize;

use crate::{
    Context, Executor, Name, Result,
    sql::{params, statement},
};

statement! {
    /// It reads at most `:most` entries from each range of an index.
    QUEUE(queue, most)
    both: "
        SELECT ready.count, ready.oldest, ended.count, ended.oldest, held.count, held.oldest,
            waiting.count, waiting.retrying, waiting.behind,
            (SELECT count(*) FROM (
                SELECT 1 FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_due}
                WHERE queue = :queue AND state = 'running' AND due_at > :now LIMIT :most) running),
            (SELECT count(*) FROM (
                SELECT 1 FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_dead}
                WHERE queue = :queue AND died_at IS NOT NULL LIMIT :most) dead)
        FROM
            (SELECT count(*) AS count, min(run_at) AS oldest FROM (
                SELECT run_at FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_ready}
                WHERE queue = :queue AND state = 'ready' LIMIT :most) jobs) ready,
            -- Their delays or claims have ended, so these are ready in all but their stored state.
            (SELECT count(*) AS count, min(due_at) AS oldest FROM (
                SELECT due_at FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_due}
                WHERE queue = :queue AND state IN ('waiting', 'running') AND due_at <= :now LIMIT :most) jobs) ended,
            (SELECT count(*) AS count, min(run_at) AS oldest FROM (
                SELECT run_at FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_key}
                WHERE queue = :queue AND state = 'held' AND key IS NOT NULL LIMIT :most) jobs) held,
            (SELECT count(*) AS count,
                count(CASE WHEN attempts > 0 AND due_at < :never THEN 1 END) AS retrying,
                count(CASE follow_up WHEN 1 THEN 1 END) AS behind
             FROM (
                SELECT attempts, due_at, follow_up FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_due}
                WHERE queue = :queue AND state = 'waiting' AND due_at > :now LIMIT :most) jobs) waiting"
}

/// A number of jobs or runs.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Count {
    pub(crate) count: i64,
    /// Whether the counting stopped early, so that there may be more.
    pub(crate) is_capped: bool,
}

/// One queue's jobs, each counted once.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct JobCounts {
    pub(crate) ready: Count,
    pub(crate) delayed: Count,
    pub(crate) retrying: Count,
    pub(crate) running: Count,
    pub(crate) held_back: Count,
    pub(crate) dead: Count,
    /// The earliest ready time among the ready and held jobs that were counted.
    pub(crate) oldest: Option<i64>,
    /// Whether one that was not counted may be older.
    is_oldest_capped: bool,
}

impl JobCounts {
    /// Stops at `most` jobs of each kind.
    pub(crate) async fn read<E: Executor>(cx: &mut Context<E>, queue: &Name, most: i64) -> Result<Self> {
        let mut rows = cx.query(&QUEUE, params![queue, most]).await?;
        let mut row = rows.one()?;
        let ready = row.int()?;
        let oldest_ready = row.maybe_int()?;
        let ended = row.int()?;
        let oldest_ended = row.maybe_int()?;
        let held = row.int()?;
        let oldest_held = row.maybe_int()?;
        let waiting = row.int()?;
        let retrying = row.int()?;
        let behind = row.int()?;
        let running = row.int()?;
        let dead = row.int()?;
        // A count is capped if any of the index ranges that it comes from gave `most` entries.
        let counted = |count, largest_range| Count { count, is_capped: largest_range == most };
        Ok(Self {
            ready: counted(ready + ended, ready.max(ended)),
            delayed: counted(waiting - retrying - behind, waiting),
            retrying: counted(retrying, waiting),
            running: counted(running, running),
            held_back: counted(held + behind, held.max(waiting)),
            dead: counted(dead, dead),
            oldest: [oldest_ready, oldest_ended, oldest_held].into_iter().flatten().min(),
            is_oldest_capped: [ready, ended, held].contains(&most),
        })
    }

    pub(crate) fn total(&self) -> i64 {
        [self.ready, self.delayed, self.retrying, self.running, self.held_back, self.dead]
            .iter()
            .map(|of| of.count)
            .sum()
    }
}
