//! Reading the workers and the totals. They serialize as the npm package shows them, with times in milliseconds.

use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::check_in::{ALIVE_MS, KEEP_MINUTES_MS};
use crate::{
    Access, Context, Executor, Name, Operation, Process, Result,
    number::MAX_COUNT,
    sql::{Row, params, statement},
    time::{duration, in_ms, instant},
};

statement! {
    WORKERS(alive_ms, limit)
    both: "
        SELECT queue, name, host, process, concurrency, running, started_at, seen_at
        FROM quaystore_workers {sqlite INDEXED BY quaystore_workers_seen}
        WHERE seen_at > :now - :alive_ms ORDER BY queue, started_at, name, id LIMIT :limit"
}

statement! {
    RUNNING_TOTALS()
    both: "
        SELECT queue, done, failed, dead, waits, wait_ms, longest_wait_ms, runs, run_ms, longest_run_ms
        FROM quaystore_totals WHERE minute = :never ORDER BY queue"
}

statement! {
    MINUTES(queue, since, keep_ms)
    both: "
        SELECT minute, done, failed, dead, waits, wait_ms, longest_wait_ms, runs, run_ms, longest_run_ms
        FROM quaystore_totals {sqlite INDEXED BY quaystore_totals_queue}
        WHERE queue = :queue AND minute <= :now
            AND minute > {sqlite max}{postgres greatest}(coalesce(:since, 0) - 60000, :now - :keep_ms)
        ORDER BY minute"
}

/// A worker that is alive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkerInfo {
    /// Its name, or else its host and process.
    pub name: String,
    /// The name of its machine.
    pub host: String,
    /// The id of its process, where there are such.
    pub process: Option<i64>,
    /// The queue that it works on.
    pub queue: String,
    /// Whether that is an outbox.
    pub outbox: bool,
    /// Whether it is a workflow.
    pub workflow: bool,
    /// How many handlers it runs at most.
    pub concurrency: i64,
    /// How many jobs it was running when it was last seen.
    pub running: i64,
    /// When it was first seen.
    #[serde(serialize_with = "in_ms")]
    pub started_at: SystemTime,
    /// When it was last seen.
    #[serde(serialize_with = "in_ms")]
    pub last_seen_at: SystemTime,
}

/// Some spans of time. Their mean is `total / count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Times {
    /// How many there were.
    pub count: i64,
    /// Their sum.
    #[serde(serialize_with = "in_ms")]
    pub total: Duration,
    /// The longest.
    #[serde(serialize_with = "in_ms")]
    pub longest: Duration,
}

/// What a queue's workers have done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Totals {
    /// Jobs that were acked.
    pub done: i64,
    /// Attempts that failed, whether or not they were their jobs' last.
    pub failed: i64,
    /// Jobs that went dead.
    pub dead: i64,
    /// How long jobs had been ready when they were claimed.
    pub wait: Times,
    /// How long their handlers ran.
    pub run: Times,
}

/// One queue's totals since the first, which never fall.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct QueueTotals {
    /// The queue.
    pub queue: String,
    /// Whether it is an outbox.
    pub outbox: bool,
    /// Whether it is a workflow. Its `done` and `dead` then count runs, and its times are those of passes.
    pub workflow: bool,
    /// Its totals.
    #[serde(flatten)]
    pub totals: Totals,
}

/// One queue's totals for one minute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MinuteTotals {
    /// When the minute began.
    #[serde(serialize_with = "in_ms")]
    pub minute: SystemTime,
    /// Its totals.
    #[serde(flatten)]
    pub totals: Totals,
}

impl Times {
    fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self { count: row.int()?, total: duration(row.int()?), longest: duration(row.int()?) })
    }
}

impl Totals {
    fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self {
            done: row.int()?,
            failed: row.int()?,
            dead: row.int()?,
            wait: Times::read(row)?,
            run: Times::read(row)?,
        })
    }
}

/// Reads the workers that are alive, by queue and then oldest first.
pub struct ListWorkers;

impl Operation for ListWorkers {
    type Output = Vec<WorkerInfo>;
    const NAME: &'static str = "workers";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Vec<WorkerInfo>> {
        cx.need_additions("the list of workers")?;
        cx.query(&WORKERS, params![ALIVE_MS, MAX_COUNT]).await?.map(|row| {
            let queue = row.name()?;
            let name = row.maybe_text()?;
            let process = Process { host: row.text()?, id: row.maybe_int()? };
            Ok(WorkerInfo {
                name: name.unwrap_or_else(|| process.to_string()),
                host: process.host,
                process: process.id,
                queue: queue.given().to_owned(),
                outbox: queue.is_outbox(),
                workflow: queue.is_workflow(),
                concurrency: row.int()?,
                running: row.int()?,
                started_at: instant(row.int()?),
                last_seen_at: instant(row.int()?),
            })
        })
    }
}

/// Reads every queue's running totals, by name.
pub struct ReadTotals;

impl Operation for ReadTotals {
    type Output = Vec<QueueTotals>;
    const NAME: &'static str = "totals";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Vec<QueueTotals>> {
        cx.need_additions("reading totals")?;
        cx.query(&RUNNING_TOTALS, &[]).await?.map(|row| {
            let queue = row.name()?;
            Ok(QueueTotals {
                queue: queue.given().to_owned(),
                outbox: queue.is_outbox(),
                workflow: queue.is_workflow(),
                totals: Totals::read(row)?,
            })
        })
    }
}

/// Reads a queue's totals for each minute in which anything happened, oldest first.
pub struct ReadMinutes {
    /// The queue.
    pub queue: Name,
    /// Only from the minute that holds this time.
    pub since: Option<i64>,
}

impl Operation for ReadMinutes {
    type Output = Vec<MinuteTotals>;
    const NAME: &'static str = "totalsByMinute";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Vec<MinuteTotals>> {
        cx.need_additions("reading totals")?;
        let rows = cx.query(&MINUTES, params![&self.queue, self.since, KEEP_MINUTES_MS]).await?;
        rows.map(|row| Ok(MinuteTotals { minute: instant(row.int()?), totals: Totals::read(row)? }))
    }
}
