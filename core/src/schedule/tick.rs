//! Firing what is due.
//!
//! A runner moves a schedule on only if it is still as that runner read it, and enqueues in the same
//! step. So any number may run, none leads, and one that freezes half way holds nothing up.

use serde::Serialize;

use super::{
    missed::Missed,
    spec::{Spec, Zone},
};
use crate::{
    Access, Context, Event, EventKind, Executor, Name, Operation, Result, Topic, ZoneOffset,
    number::MAX,
    sql::{params, statement},
};

statement! {
    DUE()
    both: "
        SELECT name, spec, time_zone, missed, queue, next_at FROM quaystore_schedules
        WHERE paused = 0 AND next_at <= :now ORDER BY next_at, name"
}

statement! {
    FIRST_AHEAD()
    both: "SELECT min(next_at) FROM quaystore_schedules WHERE paused = 0 AND next_at > :now"
}

statement! {
    /// Moves a schedule on, unless somebody else has moved or changed it.
    /// `+ 0` makes the planner find it by its name, and not by the index of due schedules.
    ADVANCE(name, spec, time_zone, queue, was_at, next_at)
    sqlite: "
        UPDATE quaystore_schedules SET next_at = :next_at
        WHERE name = :name AND next_at + 0 = :was_at AND spec = :spec AND time_zone = :time_zone
            AND queue = :queue AND paused + 0 = 0"
}

statement! {
    /// Enqueues a job for each boundary.
    ENQUEUE(name, boundaries)
    sqlite: "
        {insert_jobs(
            SELECT :now AS now, s.queue, s.payload, CAST(NULL AS bigint) AS delay_ms, :now AS run_at, s.priority,
                s.expires_in_ms, CAST(NULL AS text) AS key, CAST(NULL AS text) AS dedupe_key, 0 AS follow_up,
                list.value AS scheduled_for, s.max_attempts, s.visibility_ms, s.backoff_base_ms, s.backoff_max_ms,
                s.result_ttl_ms, s.dead_retention_ms
            FROM quaystore_schedules s, json_each(:boundaries) list WHERE s.name = :name)}"
}

statement! {
    /// Both of the above in one statement, so that it needs no transaction.
    ADVANCE_AND_ENQUEUE(name, spec, time_zone, queue, was_at, next_at, boundaries)
    postgres: "
        WITH advanced AS (
            UPDATE quaystore_schedules SET next_at = :next_at
            WHERE name = :name AND next_at + 0 = :was_at AND spec = :spec AND time_zone = :time_zone
                AND queue = :queue AND paused + 0 = 0
            RETURNING *),
        enqueued AS ({insert_jobs(
            SELECT :now AS now, s.queue, s.payload, CAST(NULL AS bigint) AS delay_ms, :now AS run_at, s.priority,
                s.expires_in_ms, CAST(NULL AS text) AS key, CAST(NULL AS text) AS dedupe_key, 0 AS follow_up,
                list.value AS scheduled_for, s.max_attempts, s.visibility_ms, s.backoff_base_ms, s.backoff_max_ms,
                s.result_ttl_ms, s.dead_retention_ms
            FROM advanced s, unnest(:boundaries) list(value) WHERE s.name = :name)})
        SELECT 1 FROM advanced"
}

struct Due {
    name: Name,
    spec: String,
    time_zone: String,
    missed: Missed,
    queue: Name,
    at: i64,
}

impl Due {
    fn parse(&self, offsets: ZoneOffset) -> Result<Spec<'_>> {
        Spec::parse(&self.spec, Zone { name: &self.time_zone, offsets })
    }

    /// Returns how many jobs this runner enqueued.
    async fn fire<E: Executor>(&self, cx: &mut Context<E>) -> Result<u64> {
        let now = cx.now().await?;
        let spec = self.parse(cx.inputs.zone_offset)?;
        let boundaries: Vec<_> = self.missed.boundaries(&spec, self.at, now).into_iter().map(Some).collect();
        let next_at = spec.next(self.at, now).unwrap_or(MAX);
        let text = self.spec.as_str();
        let zone = self.time_zone.as_str();
        let params = params![&self.name, text, zone, &self.queue, self.at, next_at, &boundaries];
        let advance = if cx.on_postgres() { &ADVANCE_AND_ENQUEUE } else { &ADVANCE };
        if cx.execute(advance, params).await? == 0 || boundaries.is_empty() {
            return Ok(0);
        }
        if !cx.on_postgres() {
            cx.execute(&ENQUEUE, params![&self.name, &boundaries]).await?;
        }
        let count = boundaries.len() as u64;
        cx.report(Event::new(EventKind::ScheduleFired, &self.name).count(count).delay_ms(now - self.at));
        cx.wake(Topic::Queue(self.queue.clone()));
        Ok(count)
    }
}

/// The schedules that are due and can be read here. Another host may know a zone that this one
/// does not, so one that cannot be read is left as it is, and reported if `reports`.
async fn due<E: Executor>(cx: &mut Context<E>, reports: bool) -> Result<Vec<Due>> {
    cx.now().await?;
    let mut due = cx.query(&DUE, &[]).await?.map(|row| {
        let name = row.name()?;
        let spec = row.text()?;
        let time_zone = row.text()?;
        let missed = row.text()?.parse().unwrap_or_default();
        Ok(Due { name, spec, time_zone, missed, queue: row.name()?, at: row.int()? })
    })?;
    due.retain(|schedule| match schedule.parse(cx.inputs.zone_offset) {
        Err(error) if reports => {
            cx.report(Event::new(EventKind::ScheduleUnreadable, &schedule.name).detail(error.to_string()));
            false
        }
        parsed => parsed.is_ok(),
    });
    Ok(due)
}

async fn first_ahead<E: Executor>(cx: &mut Context<E>) -> Result<Option<i64>> {
    Ok(cx.query(&FIRST_AHEAD, &[]).await?.one()?.maybe_int()?.filter(|at| *at < MAX))
}

/// When a schedule next fires. The time may have passed.
pub(crate) async fn next_due<E: Executor>(cx: &mut Context<E>) -> Result<Option<i64>> {
    match due(cx, false).await?.first() {
        Some(first) => Ok(Some(first.at)),
        None => first_ahead(cx).await,
    }
}

/// Fires every schedule that is due.
pub struct Tick;

/// What a [`Tick`] did.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ticked {
    /// How many jobs it enqueued.
    pub fired: u64,
    /// How long until the next boundary.
    pub next_in_ms: Option<i64>,
}

async fn ticked<E: Executor>(cx: &mut Context<E>, fired: u64) -> Result<Ticked> {
    let now = cx.now().await?;
    Ok(Ticked { fired, next_in_ms: first_ahead(cx).await?.map(|at| at - now) })
}

impl Operation for Tick {
    type Output = Ticked;
    const NAME: &'static str = "tickSchedules";

    fn access(&self) -> Access {
        Access::LookFirst
    }

    async fn look<E: Executor>(&self, cx: &mut Context<E>) -> Result<Option<Ticked>> {
        if due(cx, true).await?.is_empty() { ticked(cx, 0).await.map(Some) } else { Ok(None) }
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Ticked> {
        let mut fired = 0;
        for schedule in due(cx, true).await? {
            fired += schedule.fire(cx).await?;
        }
        ticked(cx, fired).await
    }
}
