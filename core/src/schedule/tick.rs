//! Firing what is due.
//!
//! A runner moves a schedule on only if it is still as that runner read it, and enqueues in the same
//! step. So any number may run, and none leads. One that freezes half way holds nothing up, unless its tick is one
//! Postgres transaction, as on the application's pool. The server then ends that after 30 s.

use serde::Serialize;

use super::{
    fire::{self, Destination},
    manage::lock,
    missed::Missed,
    recover,
    spec::{self, Spec, Zone},
};
use crate::{
    Access, Context, Event, EventKind, Executor, Name, Operation, Result, Topic,
    limits::Budget,
    number::MAX,
    sort,
    sql::{Row, params, statement},
};

/// The most schedules that one step fires.
const PAGE: i64 = 100;

statement! {
    DUE(until, limit, skip)
    both: "
        SELECT name, spec, time_zone, missed, queue, next_at, octet_length(payload)
        FROM quaystore_schedules {sqlite INDEXED BY quaystore_schedules_due}
        WHERE paused = 0 AND next_at <= :until ORDER BY next_at LIMIT :limit OFFSET :skip"
}

statement! {
    FIRST_AFTER(after)
    both: "SELECT min(next_at) FROM quaystore_schedules WHERE paused = 0 AND next_at > :after"
}

statement! {
    /// Moves a schedule on, unless somebody else has moved or changed it.
    /// It takes `fired_at` and `boundaries` only so that it has the same parameters as the next statement.
    /// `+ 0` makes the planner find it by its name, and not by the index of due schedules.
    ADVANCE(name, spec, time_zone, queue, was_at, next_at, fired_at, boundaries)
    both: "
        UPDATE quaystore_schedules SET next_at = :next_at
        WHERE name = :name AND next_at + 0 = :was_at AND spec = :spec AND time_zone = :time_zone
            AND queue = :queue AND paused + 0 = 0"
}

statement! {
    /// Moves a schedule on, and enqueues a job with no keys for each boundary. As one statement it needs no transaction.
    ADVANCE_AND_ENQUEUE(name, spec, time_zone, queue, was_at, next_at, fired_at, boundaries)
    postgres: "
        WITH advanced AS (
            UPDATE quaystore_schedules SET next_at = :next_at {added , last_fired_at = coalesce(:fired_at, last_fired_at)}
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
    payload_bytes: i64,
}

impl Due {
    fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self {
            name: row.name()?,
            spec: row.text()?,
            time_zone: row.text()?,
            missed: row.text()?.parse().unwrap_or_default(),
            queue: row.name()?,
            at: row.int()?,
            payload_bytes: row.int()?,
        })
    }

    fn is_keyed(&self) -> bool {
        self.spec.starts_with(spec::KEYED)
    }

    fn parse<E: Executor>(&self, cx: &Context<E>) -> Result<Spec<'_>> {
        if self.is_keyed() {
            cx.need_additions("a schedule with a key")?;
        }
        Spec::parse(spec::given(&self.spec), Zone { name: &self.time_zone, offsets: cx.inputs.zone_offset })
    }

    /// Returns how many jobs this runner enqueued, or `None` if somebody else moved the schedule first.
    async fn fire<E: Executor>(&self, cx: &mut Context<E>) -> Result<Option<u64>> {
        let now = cx.now().await?;
        let spec = self.parse(cx)?;
        let boundaries: Vec<_> = self.missed.boundaries(&spec, self.at, now).into_iter().map(Some).collect();
        let next_at = spec.next(self.at, now).unwrap_or(MAX);
        let text = self.spec.as_str();
        let zone = self.time_zone.as_str();
        let fired_at = (!boundaries.is_empty()).then_some(now);
        let params = params![&self.name, text, zone, &self.queue, self.at, next_at, fired_at, &boundaries];
        let keyed = if self.is_keyed() { lock(cx, &self.name).await? } else { None };
        let is_one_statement = cx.on_postgres() && !self.is_keyed();
        let advance = if is_one_statement { &ADVANCE_AND_ENQUEUE } else { &ADVANCE };
        if cx.execute(advance, params).await? == 0 {
            return Ok(None);
        }
        let mut count = boundaries.len() as u64;
        if count > 0 && !is_one_statement {
            let plain = Destination { queue: &self.queue, key: None, dedupe_key: None };
            let destination = keyed.as_ref().map_or(plain, Destination::of);
            count = fire::enqueue(cx, &self.name, destination, &boundaries).await?.len() as u64;
        }
        if count == 0 {
            return Ok(Some(0));
        }
        cx.report(Event::new(EventKind::ScheduleFired, &self.name).count(count).delay_ms(now - self.at));
        cx.wake(Topic::Queue(self.queue.clone()));
        Ok(Some(count))
    }
}

/// A page of the schedules that were due by `until` and can be read here. Another host may know a zone that this one
/// does not, so one that cannot be read is left as it is, and reported if `reports`.
async fn due<E: Executor>(cx: &mut Context<E>, until: i64, limit: i64, reports: bool) -> Result<Vec<Due>> {
    let mut readable = Vec::new();
    let mut seen = 0;
    loop {
        let wanted = limit - readable.len() as i64;
        let page = cx.query(&DUE, params![until, wanted, seen]).await?.map(Due::read)?;
        let is_last_page = (page.len() as i64) < wanted;
        seen += page.len() as i64;
        for schedule in page {
            match schedule.parse(cx).err() {
                None => readable.push(schedule),
                Some(error) if reports => {
                    cx.report(Event::new(EventKind::ScheduleUnreadable, &schedule.name).detail(error.to_string()));
                }
                Some(_) => {}
            }
        }
        if is_last_page || readable.len() as i64 == limit {
            sort::by_key(&mut readable, |schedule| (schedule.at, schedule.name.clone()));
            return Ok(readable);
        }
    }
}

async fn first_after<E: Executor>(cx: &mut Context<E>, after: i64) -> Result<Option<i64>> {
    Ok(cx.query(&FIRST_AFTER, params![after]).await?.one()?.maybe_int()?.filter(|at| *at < MAX))
}

/// When a tick next has something to do. The time may have passed.
pub(crate) async fn next_due<E: Executor>(cx: &mut Context<E>) -> Result<Option<i64>> {
    let now = cx.now().await?;
    if let Some(first) = due(cx, now, 1, false).await?.first() {
        return Ok(Some(first.at));
    }
    let Some(next_at) = first_after(cx, now).await? else { return Ok(None) };
    Ok(Some(if recover::find(cx).await?.is_empty() { next_at } else { now }))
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

/// Gives the time that the tick fires up to, and this step's schedules. Only the first step reports the unreadable.
async fn begin_step<E: Executor>(cx: &mut Context<E>) -> Result<(i64, Vec<Due>)> {
    let is_first = cx.effects.progress.began_at.is_none();
    let now = cx.now().await?;
    let until = *cx.effects.progress.began_at.get_or_insert(now);
    Ok((until, due(cx, until, PAGE, is_first).await?))
}

async fn ticked<E: Executor>(cx: &mut Context<E>, until: i64) -> Result<Ticked> {
    let now = cx.now().await?;
    let next_in_ms = first_after(cx, until).await?.map(|at| at - now);
    Ok(Ticked { fired: cx.effects.progress.count, next_in_ms })
}

impl Operation for Tick {
    type Output = Ticked;
    const NAME: &'static str = "tickSchedules";
    const REPEATS: bool = true;

    fn access(&self) -> Access {
        Access::LookFirst
    }

    async fn look<E: Executor>(&self, cx: &mut Context<E>) -> Result<Option<Ticked>> {
        let (until, due) = begin_step(cx).await?;
        if !due.is_empty() || !recover::find(cx).await?.is_empty() {
            return Ok(None);
        }
        ticked(cx, until).await.map(Some)
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Ticked> {
        let in_future = recover::find(cx).await?;
        let recovered = recover::recover(cx, &in_future).await?;
        // Where one needed it, the next sample may show more.
        cx.effects.cut_short |= !recovered.is_empty();
        let (until, due) = begin_step(cx).await?;
        let is_full_page = due.len() as i64 == PAGE;
        let mut budget = Budget::STEP;
        for schedule in due {
            if budget.is_spent() {
                cx.effects.cut_short = true;
                break;
            }
            let Some(count) = schedule.fire(cx).await? else { continue };
            budget.rows -= count as i64;
            budget.bytes -= (count as i64 + 1) * schedule.payload_bytes;
            cx.effects.progress.count += count;
            cx.effects.cut_short |= is_full_page;
        }
        ticked(cx, until).await
    }
}
