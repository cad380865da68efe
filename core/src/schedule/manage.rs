//! Registering, listing, pausing and removing schedules.

use serde::Serialize;

use super::{
    missed::Missed,
    recover::{Upcoming, recover},
    spec::{self, Spec, Zone},
    zone_names,
};
use crate::{
    Access, Context, Error, Event, Executor, Name, Operation, Payload, Result, Topic, ZoneOffset,
    number::MAX,
    queue::{EnqueueOptions, Queue, QueueOptions, RunStamps},
    sql::{Row, params, statement},
};

statement! {
    REGISTER(
        name, spec, given_spec, time_zone, missed, next_at, queue, priority, expires_in_ms, payload, key, dedupe_key,
        version, max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms,
    )
    both: "
        INSERT INTO quaystore_schedules AS s (
            name, spec, time_zone, missed, next_at, queue, priority, expires_in_ms, payload, {added key, dedupe_key, version,}
            max_attempts, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms, dead_retention_ms)
        VALUES (
            :name, :spec, :time_zone, :missed, :next_at, :queue, :priority, :expires_in_ms, :payload,
            {added :key, :dedupe_key, :version,}
            :max_attempts, :visibility_ms, :backoff_base_ms, :backoff_max_ms, :result_ttl_ms, :dead_retention_ms)
        ON CONFLICT (name) DO UPDATE SET
            next_at = CASE WHEN s.spec IN (:given_spec, '@keyed ' || :given_spec) AND s.time_zone = :time_zone
                THEN s.next_at ELSE :next_at END,
            {added key = :key, dedupe_key = :dedupe_key, version = :version,}
            spec = :spec, time_zone = :time_zone, missed = :missed, queue = :queue, priority = :priority,
            expires_in_ms = :expires_in_ms, payload = :payload, max_attempts = :max_attempts,
            visibility_ms = :visibility_ms, backoff_base_ms = :backoff_base_ms, backoff_max_ms = :backoff_max_ms,
            result_ttl_ms = :result_ttl_ms, dead_retention_ms = :dead_retention_ms
        RETURNING name, spec, time_zone, missed, paused, next_at, queue, priority, max_attempts, expires_in_ms, payload,
            {added key, dedupe_key, last_fired_at}{unadded CAST(NULL AS text), CAST(NULL AS text), CAST(NULL AS bigint)}"
}

statement! {
    LIST()
    both: "
        SELECT name, spec, time_zone, missed, paused, next_at, queue, priority, max_attempts, expires_in_ms, payload,
            {added key, dedupe_key, last_fired_at}{unadded CAST(NULL AS text), CAST(NULL AS text), CAST(NULL AS bigint)}
        FROM quaystore_schedules ORDER BY name"
}

statement! {
    GET(name)
    both: "
        SELECT name, spec, time_zone, missed, paused, next_at, queue, priority, max_attempts, expires_in_ms, payload,
            {added key, dedupe_key, last_fired_at}{unadded CAST(NULL AS text), CAST(NULL AS text), CAST(NULL AS bigint)}
        FROM quaystore_schedules WHERE name = :name {postgres FOR UPDATE}"
}

statement! {
    REMOVE(name)
    both: "DELETE FROM quaystore_schedules WHERE name = :name"
}

statement! {
    SET_PAUSED(name, paused, next_at)
    both: "UPDATE quaystore_schedules SET paused = :paused, next_at = :next_at WHERE name = :name"
}

/// A copy of a schedule's row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "each shell documents the fields that it exposes")]
pub struct Schedule {
    pub name: Name,
    pub spec: String,
    pub time_zone: String,
    pub missed: Missed,
    pub paused: bool,
    pub next_at: i64,
    pub queue: String,
    pub outbox: bool,
    pub workflow: bool,
    pub priority: i64,
    pub max_attempts: Option<i64>,
    #[serde(rename = "expiresIn")]
    pub expires_in_ms: Option<i64>,
    pub payload_text: String,
    pub key: Option<String>,
    pub dedupe_key: Option<String>,
    pub last_fired_at: Option<i64>,
    #[serde(skip)]
    pub(super) stored_queue: Name,
    #[serde(skip)]
    pub(super) is_keyed: bool,
}

impl Schedule {
    fn read(row: &mut Row<'_>) -> Result<Self> {
        let name = row.name()?;
        let spec = row.text()?;
        let time_zone = row.text()?;
        let missed = row.text()?;
        let paused = row.flag()?;
        let next_at = row.int()?;
        let queue = row.name()?;
        let is_keyed = spec.starts_with(spec::KEYED);
        Ok(Self {
            name,
            spec: spec::given(&spec).to_owned(),
            time_zone,
            missed: missed.parse().unwrap_or_default(),
            paused,
            next_at,
            queue: queue.given().to_owned(),
            outbox: queue.is_outbox(),
            workflow: queue.is_workflow(),
            priority: row.int()?,
            max_attempts: row.maybe_int()?,
            expires_in_ms: row.maybe_int()?,
            payload_text: row.text()?,
            key: row.maybe_text()?.filter(|_| is_keyed),
            dedupe_key: row.maybe_text()?.filter(|_| is_keyed),
            last_fired_at: row.maybe_int()?,
            stored_queue: queue,
            is_keyed,
        })
    }
}

/// Reads a schedule, and locks it for the rest of the operation.
pub(super) async fn lock<E: Executor>(cx: &mut Context<E>, name: &Name) -> Result<Option<Schedule>> {
    cx.executor.begin().await?;
    Ok(cx.query(&GET, params![name]).await?.map(Schedule::read)?.pop())
}

/// What a user asks a schedule to do.
#[derive(Clone, Debug)]
pub struct Definition {
    /// `@every <n><s|m|h|d>`, or cron.
    pub spec: String,
    /// The zone that cron is read in: UTC by default.
    pub time_zone: Option<String>,
    /// What to do after downtime.
    pub missed: Missed,
    /// Where its jobs go, and their stamps.
    pub queue: Queue,
    /// Each job's payload.
    pub payload: Payload,
    /// Each job's priority, attempt budget, expiry, key and dedupe key. The other fields are not used.
    pub job: EnqueueOptions,
}

/// Creates or updates a schedule. It keeps its pause and, for the same spec and zone, its next time.
pub struct Register {
    name: Name,
    definition: Definition,
}

impl Register {
    /// Checks the spec, the zone and the job's options.
    pub fn new(name: Name, mut definition: Definition, offsets: ZoneOffset) -> Result<Self> {
        definition.job = definition.job.checked()?;
        let has_job_limits = definition.job.max_attempts.is_some() || definition.job.expires_in_ms.is_some();
        if definition.queue.name.is_workflow() && has_job_limits {
            return Err(Error::invalid("a schedule of a workflow takes no max attempts and no expiry"));
        }
        let register = Self { name, definition };
        register.first_boundary(0, offsets)?;
        Ok(register)
    }

    fn zone(&self) -> &str {
        self.definition.time_zone.as_deref().unwrap_or("UTC")
    }

    fn first_boundary(&self, now: i64, offsets: ZoneOffset) -> Result<i64> {
        let text = &self.definition.spec;
        let next = Spec::parse(text, Zone { name: self.zone(), offsets })?.next(now, now);
        next.ok_or_else(|| spec::invalid(text, "it can never fire"))
    }

    /// Version 0.1 took any name that the host knew, and a schedule that has such a name may keep it.
    async fn refuse_new_zone_unless_iana<E: Executor>(&self, cx: &mut Context<E>) -> Result<()> {
        if zone_names::is_iana(self.zone()) {
            return Ok(());
        }
        match cx.query(&GET, params![&self.name]).await?.map(Schedule::read)?.pop() {
            Some(stored) if stored.time_zone == self.zone() => Ok(()),
            _ => Err(zone_names::refusal(self.zone(), cx.inputs.zone_offset)),
        }
    }

    fn doubts(&self, offsets: ZoneOffset) -> Result<impl Iterator<Item = String> + use<>> {
        let spec = Spec::parse(&self.definition.spec, Zone { name: self.zone(), offsets })?;
        Ok(spec.doubt().into_iter().chain(zone_names::doubt(self.zone(), offsets)))
    }
}

impl Operation for Register {
    type Output = Schedule;
    const NAME: &'static str = "schedule";
    const REPEATS: bool = true;

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Schedule> {
        let Definition { spec, missed, queue, payload, job, .. } = &self.definition;
        let next_at = self.first_boundary(cx.now().await?, cx.inputs.zone_offset)?;
        self.refuse_new_zone_unless_iana(cx).await?;
        let is_first_step = cx.effects.progress.seen_in_future.is_none();
        if is_first_step {
            for doubt in self.doubts(cx.inputs.zone_offset)? {
                cx.report(Event::warning(&self.name, doubt));
            }
        }
        let mut stored_spec = spec.clone();
        if job.key.is_some() || job.dedupe_key.is_some() || queue.name.is_workflow() {
            cx.need_additions("a schedule with a key or a workflow")?;
            stored_spec.insert_str(0, spec::KEYED);
        }
        let mut stamps =
            QueueOptions { max_attempts: job.max_attempts.or(queue.options.max_attempts), ..queue.options };
        let mut version = None;
        // A run's retention is how long its result is kept, so it takes that column.
        if let Some(RunStamps(retention_ms, runs_version)) = &queue.runs {
            stamps.result_ttl_ms = *retention_ms;
            version = runs_version.as_deref();
        }
        let params = stamps.appended_to(params![
            &self.name,
            &stored_spec,
            spec,
            self.zone(),
            missed.as_str(),
            next_at,
            &queue.name,
            job.priority,
            job.expires_in_ms,
            payload.as_str(),
            &job.key,
            &job.dedupe_key,
            version,
        ]);
        cx.wake(Topic::Schedules);
        let mut stored = Schedule::read(&mut cx.query(&REGISTER, &params).await?.one()?)?;
        // The schedule has kept its old next time, which a clock that was far ahead may have set.
        if stored.next_at > next_at {
            let Schedule { name, spec, time_zone, next_at, .. } = stored.clone();
            let upcoming = Upcoming { name, spec, time_zone, next_at };
            if let Some(corrected) = recover(cx, &[upcoming]).await?.pop() {
                stored.next_at = corrected;
            }
        }
        Ok(stored)
    }
}

/// Reads every schedule, by name.
pub struct ListSchedules;

impl Operation for ListSchedules {
    type Output = Vec<Schedule>;
    const NAME: &'static str = "schedules";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Vec<Schedule>> {
        cx.query(&LIST, &[]).await?.map(Schedule::read)
    }
}

/// Removes a schedule, and returns whether there was one.
pub struct Unschedule(pub Name);

impl Operation for Unschedule {
    type Output = bool;
    const NAME: &'static str = "unschedule";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<bool> {
        cx.wake(Topic::Schedules);
        Ok(cx.execute(&REMOVE, params![&self.0]).await? > 0)
    }
}

/// Pauses or resumes a schedule, and returns whether there is one. A pause is not downtime: the
/// boundaries inside it never fire.
pub struct SetPaused {
    /// The schedule.
    pub name: Name,
    /// Whether it is to be paused.
    pub paused: bool,
}

impl Operation for SetPaused {
    type Output = bool;
    const NAME: &'static str = "pauseSchedule";

    fn name(&self) -> &'static str {
        if self.paused { Self::NAME } else { "resumeSchedule" }
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<bool> {
        let Some(stored) = lock(cx, &self.name).await? else { return Ok(false) };
        let now = cx.now().await?;
        let mut next_at = stored.next_at;
        if stored.paused && !self.paused && next_at < now {
            let zone = Zone { name: &stored.time_zone, offsets: cx.inputs.zone_offset };
            next_at = Spec::parse(&stored.spec, zone)?.next(next_at, now).unwrap_or(MAX);
        }
        cx.execute(&SET_PAUSED, params![&self.name, self.paused, next_at]).await?;
        cx.wake(Topic::Schedules);
        Ok(true)
    }
}
