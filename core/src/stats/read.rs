//! Reading the stats.

use super::counts::JobCounts;
use super::report::{
    ConsumerStats, KeyStats, LockStats, OverdueSchedule, QueueControls, QueueStats, Rate, Stats, StreamStats,
    WorkflowControls, WorkflowStats,
};
use crate::{
    Access, Context, Executor, Name, Operation, Result,
    number::MAX,
    queue::{OnDead, QueueSnapshot, RunState, queue_names},
    rate, sort,
    sql::{params, statement},
    time::{duration, instant},
    workflow,
};

statement! {
    HOT_KEYS(queue)
    both: "
        SELECT key, CAST(sum(pending) AS bigint) AS pending, CAST(sum(running) AS bigint)
        FROM (
            SELECT key,
                CASE state WHEN 'running' THEN 0 ELSE count(*) END AS pending,
                CASE state WHEN 'running' THEN count(*) ELSE 0 END AS running
            FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_key}
            WHERE queue = :queue AND key IS NOT NULL AND state <> 'dead' GROUP BY state, key) by_state
        GROUP BY key ORDER BY sum(pending + running) DESC, key LIMIT 10"
}

statement! {
    STREAMS(after, limit)
    both: "
        SELECT name, head, coalesce(head + 1 - (SELECT min(seq) FROM quaystore_events WHERE stream = name), 0)
        FROM quaystore_streams WHERE name > :after ORDER BY name LIMIT :limit"
}

statement! {
    CONSUMERS(stream, limit)
    both: "SELECT name, seq FROM quaystore_consumers WHERE stream = :stream ORDER BY name LIMIT :limit"
}

statement! {
    LOCKS(limit)
    both: "
        SELECT name, owner, token, expires_at FROM (
            SELECT name, owner, token, expires_at FROM quaystore_locks {sqlite INDEXED BY quaystore_locks_expiry}
            WHERE expires_at > :now ORDER BY expires_at LIMIT :limit) soonest
        ORDER BY name"
}

statement! {
    OVERDUE()
    both: "SELECT name, :now - next_at FROM quaystore_schedules WHERE paused = 0 AND next_at <= :now ORDER BY name"
}

pub(crate) fn shown_controls(QueueSnapshot { controls, extras, .. }: QueueSnapshot) -> QueueControls {
    let shown_rate = |rate: rate::Rate| Rate { limit: rate.limit, per: duration(rate.per_ms) };
    QueueControls {
        max_running: controls.max_running,
        max_running_per_key: controls.max_running_per_key,
        ordered: controls.ordered,
        on_dead: if controls.dead_blocks { OnDead::Block } else { OnDead::Skip },
        rate: controls.rate.map(shown_rate),
        rate_per_key: controls.rate_per_key.map(shown_rate),
        fair: extras.fair,
        history: extras.history_ms.map(duration),
    }
}

async fn queue_stats<E: Executor>(cx: &mut Context<E>, queue: &Name, now: i64) -> Result<QueueStats> {
    let hot_keys = cx.query(&HOT_KEYS, params![queue]).await?;
    let counts = JobCounts::read(cx, queue, MAX).await?;
    let snapshot = QueueSnapshot::read(cx, queue).await?;
    let paused_until = snapshot.controls.paused_until.filter(|until| *until > now);
    Ok(QueueStats {
        name: queue.given().to_owned(),
        outbox: queue.is_outbox(),
        ready: counts.ready.count,
        delayed: counts.delayed.count,
        retrying: counts.retrying.count,
        running: counts.running.count,
        held_back: counts.held_back.count,
        dead: counts.dead.count,
        oldest_age: counts.oldest.map(|at| duration(now - at)),
        paused: paused_until.is_some(),
        paused_until: paused_until.filter(|until| *until < MAX).map(instant),
        controls: shown_controls(snapshot),
        hot_keys: hot_keys.map(|row| Ok(KeyStats { key: row.text()?, pending: row.int()?, running: row.int()? }))?,
    })
}

/// `all_ended` has the number of ended runs for each workflow and state.
fn workflow_stats(queue: &Name, jobs: QueueStats, all_ended: &[(Name, RunState, i64)]) -> WorkflowStats {
    let ended = |wanted| {
        let found = all_ended.iter().find(|(workflow, state, _)| workflow == queue && *state == wanted);
        found.map_or(0, |(.., count)| *count)
    };
    let QueueControls { max_running, max_running_per_key, ordered, rate, rate_per_key, fair, .. } = jobs.controls;
    WorkflowStats {
        running: jobs.ready + jobs.running + jobs.held_back,
        waiting: jobs.delayed + jobs.retrying,
        done: ended(RunState::Done),
        failed: ended(RunState::Failed),
        cancelled: ended(RunState::Cancelled),
        name: jobs.name,
        oldest_age: jobs.oldest_age,
        paused: jobs.paused,
        paused_until: jobs.paused_until,
        controls: WorkflowControls { max_running, max_running_per_key, ordered, rate, rate_per_key, fair },
    }
}

/// Up to `limit` streams after the one named `after`, each with up to `limit` consumers.
pub(crate) async fn read_streams<E: Executor>(
    cx: &mut Context<E>,
    after: &str,
    limit: i64,
) -> Result<Vec<StreamStats>> {
    let mut streams = cx.query(&STREAMS, params![after, limit]).await?.map(|row| {
        Ok(StreamStats { name: row.text()?, head: row.int()?, length: row.int()?, consumers: Vec::new() })
    })?;
    for stream in &mut streams {
        stream.consumers = cx.query(&CONSUMERS, params![stream.name.as_str(), limit]).await?.map(|row| {
            let name = row.text()?;
            let offset = row.int()?;
            Ok(ConsumerStats { name, offset, lag: (stream.head - offset).max(0) })
        })?;
    }
    Ok(streams)
}

/// The `limit` held locks that lapse soonest, by name.
pub(crate) async fn read_locks<E: Executor>(cx: &mut Context<E>, limit: i64) -> Result<Vec<LockStats>> {
    cx.query(&LOCKS, params![limit]).await?.map(|row| {
        Ok(LockStats { name: row.text()?, owner: row.text()?, token: row.int()?, expires_at: instant(row.int()?) })
    })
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
        let mut workflows = Vec::new();
        let ended = workflow::count_ended(cx).await?;
        let mut names = queue_names(cx).await?;
        names.extend(ended.iter().map(|(queue, ..)| queue.clone()));
        sort::by_key(&mut names, Name::clone);
        names.dedup();
        for queue in names {
            let jobs = queue_stats(cx, &queue, at).await?;
            if queue.is_workflow() {
                workflows.push(workflow_stats(&queue, jobs, &ended));
            } else {
                queues.push(jobs);
            }
        }
        let streams = read_streams(cx, "", MAX).await?;
        let locks = read_locks(cx, MAX).await?;
        let overdue = cx.query(&OVERDUE, &[]).await?;
        let overdue_schedules =
            overdue.map(|row| Ok(OverdueSchedule { name: row.text()?, overdue_by: duration(row.int()?) }))?;
        Ok(Stats { at: instant(at), queues, workflows, streams, locks, overdue_schedules })
    }
}
