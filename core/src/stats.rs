//! A picture of the whole store, for operators. It reads every live job's index entry.

use serde::Serialize;

use crate::{
    Access, Context, Executor, Name, Operation, Result,
    number::{MAX, never},
    queue::{jobs_by, queue_names},
    sql::{params, statement},
};

statement!(
    QUEUE(queue) = "
    SELECT ready.count, waiting.count - waiting.retrying - waiting.behind, waiting.retrying,
        (SELECT count(*) FROM ",
    jobs_by!("due"),
    "WHERE queue = :queue AND state = 'running' AND due_at IS NOT NULL),
        waiting.behind + (SELECT count(*) FROM ",
    jobs_by!("key"),
    "WHERE queue = :queue AND state = 'held' AND key IS NOT NULL),
        (SELECT count(*) FROM ",
    jobs_by!("dead"),
    "WHERE queue = :queue AND died_at IS NOT NULL),
        ended.count,
        ready.oldest, ended.oldest,
        (SELECT min(run_at) FROM ",
    jobs_by!("key"),
    "WHERE queue = :queue AND state = 'held' AND key IS NOT NULL),
        (SELECT paused_until FROM quaystore_queues WHERE name = :queue AND paused_until > :now)
    FROM (SELECT count(*) AS count, min(run_at) AS oldest FROM ",
    jobs_by!("ready"),
    "
          WHERE queue = :queue AND state = 'ready') ready,
        (SELECT count(*) AS count, min(due_at) AS oldest FROM ",
    jobs_by!("due"),
    "
          WHERE queue = :queue AND state = 'waiting' AND due_at <= :now) ended,
        (SELECT count(*) AS count, count(CASE WHEN attempts > 0 AND due_at < ",
    never!(),
    " THEN 1 END) AS retrying,
                count(CASE follow_up WHEN 1 THEN 1 END) AS behind
          FROM ",
    jobs_by!("due"),
    "WHERE queue = :queue AND state = 'waiting' AND due_at > :now) waiting"
);

statement!(
    HOT_KEYS(queue) = "
    SELECT key, CAST(sum(pending) AS bigint) AS pending, CAST(sum(running) AS bigint) FROM (
        SELECT key, CASE state WHEN 'running' THEN 0 ELSE count(*) END AS pending,
            CASE state WHEN 'running' THEN count(*) ELSE 0 END AS running
        FROM ",
    jobs_by!("key"),
    "WHERE queue = :queue AND key IS NOT NULL AND state <> 'dead' GROUP BY state, key) by_state
    GROUP BY key ORDER BY sum(pending + running) DESC, key LIMIT 10"
);

statement!(
    STREAMS() = "
    SELECT name, head, coalesce(head + 1 - (SELECT min(seq) FROM quaystore_events WHERE stream = name), 0)
    FROM quaystore_streams ORDER BY name"
);
statement!(CONSUMERS(stream) = "SELECT name, seq FROM quaystore_consumers WHERE stream = :stream ORDER BY name");
statement!(
    LOCKS() = "SELECT name, owner, token, expires_at FROM quaystore_locks WHERE expires_at > :now ORDER BY name"
);
statement!(
    OVERDUE() =
        "SELECT name, :now - next_at FROM quaystore_schedules WHERE paused = 0 AND next_at <= :now ORDER BY name"
);

/// The state of a store. Instants are epoch milliseconds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Stats {
    /// When it was read.
    pub at: i64,
    /// Each queue and outbox that has jobs or settings, by name.
    pub queues: Vec<QueueStats>,
    /// Each stream that was ever published to, by name.
    pub streams: Vec<StreamStats>,
    /// The locks that are held, by name.
    pub locks: Vec<LockStats>,
    /// The schedules whose time has come. Any that stay here mean that no runner is running.
    pub overdue_schedules: Vec<OverdueSchedule>,
}

/// One queue's jobs, each counted once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct QueueStats {
    /// Its name.
    pub name: String,
    /// Whether it is an outbox.
    pub outbox: bool,
    /// Jobs whose time has come.
    pub ready: i64,
    /// Jobs waiting for their first attempt's time, and expired ones waiting for a sweep.
    pub delayed: i64,
    /// Jobs waiting to be tried again.
    pub retrying: i64,
    /// Claimed jobs.
    pub running: i64,
    /// Jobs that a claim found behind their key's limit, or behind a running duplicate.
    pub held_back: i64,
    /// Dead jobs.
    pub dead: i64,
    /// How long the oldest ready or held-back job has waited since its time came.
    #[serde(rename = "oldestAge")]
    pub oldest_age_ms: Option<i64>,
    /// Whether claims are paused.
    pub paused: bool,
    /// When the pause ends by itself.
    pub paused_until: Option<i64>,
    /// The ten keys with the most live jobs, the most first.
    pub hot_keys: Vec<KeyStats>,
}

/// One key's live jobs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct KeyStats {
    /// The key.
    pub key: String,
    /// Its pending jobs.
    pub pending: i64,
    /// Its claimed jobs.
    pub running: i64,
}

/// One stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StreamStats {
    /// Its name.
    pub name: String,
    /// The offset of its newest event.
    pub head: i64,
    /// How many events have not been trimmed.
    pub length: i64,
    /// Those who have saved an offset, by name.
    pub consumers: Vec<ConsumerStats>,
}

/// One consumer of a stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ConsumerStats {
    /// Its name.
    pub name: String,
    /// Its saved offset.
    pub offset: i64,
    /// How far that is behind the head.
    pub lag: i64,
}

/// One held lock.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LockStats {
    /// Its name.
    pub name: String,
    /// Who holds it.
    pub owner: String,
    /// The holder's fencing token.
    pub token: i64,
    /// When it lapses.
    pub expires_at: i64,
}

/// A schedule that should have fired.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct OverdueSchedule {
    /// Its name.
    pub name: String,
    /// How long ago.
    #[serde(rename = "overdueBy")]
    pub overdue_by_ms: i64,
}

async fn queue_stats<E: Executor>(cx: &mut Context<E>, queue: &Name, now: i64) -> Result<QueueStats> {
    let hot_keys = cx.query(&HOT_KEYS, params![queue]).await?;
    let mut rows = cx.query(&QUEUE, params![queue]).await?;
    let mut row = rows.one()?;
    let (ready, delayed, retrying) = (row.int()?, row.int()?, row.int()?);
    let (running, held_back, dead, delay_ended) = (row.int()?, row.int()?, row.int()?, row.int()?);
    let oldest = [row.maybe_int()?, row.maybe_int()?, row.maybe_int()?].into_iter().flatten().min();
    let paused_until = row.maybe_int()?;
    Ok(QueueStats {
        name: queue.given().to_owned(),
        outbox: queue.is_outbox(),
        ready: ready + delay_ended,
        delayed,
        retrying,
        running,
        held_back,
        dead,
        oldest_age_ms: oldest.map(|at| (now - at).clamp(0, MAX)),
        paused: paused_until.is_some(),
        paused_until: paused_until.filter(|until| *until < MAX),
        hot_keys: hot_keys.map(|row| Ok(KeyStats { key: row.text()?, pending: row.int()?, running: row.int()? }))?,
    })
}

async fn stream_stats<E: Executor>(cx: &mut Context<E>) -> Result<Vec<StreamStats>> {
    let mut streams = cx.query(&STREAMS, &[]).await?.map(|row| {
        Ok(StreamStats { name: row.text()?, head: row.int()?, length: row.int()?, consumers: Vec::new() })
    })?;
    for stream in &mut streams {
        stream.consumers = cx.query(&CONSUMERS, params![stream.name.as_str()]).await?.map(|row| {
            let (name, offset) = (row.text()?, row.int()?);
            Ok(ConsumerStats { name, offset, lag: (stream.head - offset).max(0) })
        })?;
    }
    Ok(streams)
}

/// Reads [`Stats`].
pub struct ReadStats;

impl Operation for ReadStats {
    type Output = Stats;
    const NAME: &'static str = "stats";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Stats> {
        let at = cx.now().await?;
        let mut queues = Vec::new();
        for queue in queue_names(cx).await? {
            queues.push(queue_stats(cx, &queue, at).await?);
        }
        let streams = stream_stats(cx).await?;
        let locks = cx.query(&LOCKS, &[]).await?.map(|row| {
            Ok(LockStats { name: row.text()?, owner: row.text()?, token: row.int()?, expires_at: row.int()? })
        })?;
        let overdue = cx.query(&OVERDUE, &[]).await?;
        let overdue_schedules =
            overdue.map(|row| Ok(OverdueSchedule { name: row.text()?, overdue_by_ms: row.int()? }))?;
        Ok(Stats { at, queues, streams, locks, overdue_schedules })
    }
}
