//! Enqueuing a schedule's jobs, and firing one by hand.

use super::manage::{Schedule, lock};
use crate::{
    Context, Event, EventKind, Executor, Name, Operation, Payload, Result, Topic,
    queue::QueueOptions,
    sql::{params, statement},
    workflow::{self, Start, StartOptions},
};

statement! {
    BURY_EXPIRED(queue, dedupe_key)
    both: "{bury_expired_duplicate(:now, :queue, :dedupe_key)}"
}

statement! {
    /// Enqueues a job for each boundary, unless its dedupe key is live.
    /// Without `WHERE true`, SQLite would read `ON` as part of the join.
    ENQUEUE(name, boundaries, key, dedupe_key)
    both: "
        {insert_jobs(
            SELECT :now AS now, s.queue, s.payload, CAST(NULL AS bigint) AS delay_ms, :now AS run_at, s.priority,
                s.expires_in_ms, :key AS key, :dedupe_key AS dedupe_key, 0 AS follow_up,
                list.value AS scheduled_for, s.max_attempts, s.visibility_ms, s.backoff_base_ms, s.backoff_max_ms,
                s.result_ttl_ms, s.dead_retention_ms
            FROM quaystore_schedules s, {sqlite json_each(:boundaries) list}{postgres unnest(:boundaries) list(value)}
            WHERE s.name = :name)}
        WHERE true ON CONFLICT DO NOTHING RETURNING id"
}

statement! {
    DUPLICATE(queue, dedupe_key)
    both: "SELECT d.id FROM {live_duplicates(:queue, :dedupe_key)} ORDER BY d.follow_up DESC LIMIT 1"
}

statement! {
    RUN_STAMPS(name)
    both: "
        SELECT payload, priority, version,
            max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms
        FROM quaystore_schedules WHERE name = :name"
}

statement! {
    NOTE_FIRED(name)
    both: "UPDATE quaystore_schedules SET last_fired_at = :now WHERE name = :name"
}

/// Where one schedule's jobs go.
#[derive(Clone, Copy)]
pub(super) struct Destination<'a> {
    pub(super) queue: &'a Name,
    pub(super) key: Option<&'a str>,
    pub(super) dedupe_key: Option<&'a str>,
}

impl<'a> Destination<'a> {
    pub(super) fn of(schedule: &'a Schedule) -> Self {
        Self { queue: &schedule.stored_queue, key: schedule.key.as_deref(), dedupe_key: schedule.dedupe_key.as_deref() }
    }
}

/// Enqueues the jobs of a schedule whose row is locked, and gives the ids of those that were no duplicates.
pub(super) async fn enqueue<E: Executor>(
    cx: &mut Context<E>,
    name: &Name,
    destination: Destination<'_>,
    boundaries: &[Option<i64>],
) -> Result<Vec<i64>> {
    let Destination { queue, key, dedupe_key } = destination;
    if dedupe_key.is_some() {
        // A duplicate that has expired must not stand for the new job.
        while cx.execute(&BURY_EXPIRED, params![queue, dedupe_key]).await? > 0 {}
    }
    let ids = if queue.is_workflow() {
        start_runs(cx, name, destination, boundaries).await?
    } else {
        cx.query(&ENQUEUE, params![name, boundaries, key, dedupe_key]).await?.ints()?
    };
    if !ids.is_empty() && cx.inputs.has_additions {
        cx.execute(&NOTE_FIRED, params![name]).await?;
    }
    Ok(ids)
}

/// Starts a run for each boundary, unless the dedupe key is live. Gives the ids of their jobs.
async fn start_runs<E: Executor>(
    cx: &mut Context<E>,
    name: &Name,
    Destination { queue, key, dedupe_key }: Destination<'_>,
    boundaries: &[Option<i64>],
) -> Result<Vec<i64>> {
    let mut rows = cx.query(&RUN_STAMPS, params![name]).await?;
    let mut row = rows.one()?;
    let input = Payload::encoded(row.text()?, usize::MAX)?;
    let options = StartOptions { key: key.map(Name::stored), priority: row.int()?, ..StartOptions::default() };
    let version = row.maybe_text()?;
    let stamps = QueueOptions::read(&mut row)?;
    // The schedule keeps a run's retention in the column for the result's TTL.
    let handle = workflow::handle(queue.given(), stamps, stamps.result_ttl_ms, version)?;
    let mut start = Start::new(handle, vec![(input, options)])?;
    start.dedupe_key = dedupe_key.map(str::to_owned);
    let mut ids = Vec::new();
    for boundary in boundaries {
        if dedupe_key.is_some() && cx.query(&DUPLICATE, params![queue, dedupe_key]).await?.first().is_some() {
            break;
        }
        start.scheduled_for = *boundary;
        ids.extend(start.insert(cx).await?.first().map(|(job_id, _)| *job_id));
    }
    Ok(ids)
}

/// Enqueues a schedule's job now, even if it is paused, and leaves its next boundary as it is. Returns the id of the
/// job, or of the duplicate that stands for it, or `None` if there is no such schedule.
pub struct Fire(pub Name);

impl Operation for Fire {
    type Output = Option<i64>;
    const NAME: &'static str = "fireSchedule";
    const REPEATS: bool = true;

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Option<i64>> {
        let name = &self.0;
        let Some(schedule) = lock(cx, name).await? else { return Ok(None) };
        if schedule.is_keyed {
            cx.need_additions("a schedule with a key")?;
        }
        let now = cx.now().await?;
        let queue = &schedule.stored_queue;
        let mut id = enqueue(cx, name, Destination::of(&schedule), &[Some(now)]).await?.pop();
        if id.is_some() {
            cx.report(Event::new(EventKind::ScheduleFired, name).count(1).delay_ms(0));
            cx.wake(Topic::Queue(queue.clone()));
        } else if let Some(dedupe_key) = &schedule.dedupe_key {
            id = cx.query(&DUPLICATE, params![queue, dedupe_key]).await?.ints()?.pop();
            // The duplicate has ended since, so there is room for a new job.
            cx.effects.cut_short = id.is_none();
        }
        Ok(id)
    }
}
