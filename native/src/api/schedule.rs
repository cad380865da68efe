//! Schedules, and the runner that fires them.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use quaystore_core::{Name, Topic, queue::EnqueueOptions, schedule as rules, timing};
use serde::Serialize;
use tokio_util::sync::DropGuard;

use super::{
    call::Call,
    queue::{Queue, budget},
    store::Store,
};
use crate::{
    Error, Missed, Result,
    runtime::{clock, codec, telemetry},
};

fn schedule_name(name: &str) -> Result<Name> {
    Name::new("schedule name", name)
}

impl Store {
    /// Creates or updates the schedule `name`, which enqueues `payload` at each boundary of `spec`:
    /// `@every <n><s|m|h|d>`, or cron with 5 or 6 fields. Registering again keeps a pause and, for
    /// the same spec and zone, the next fire time.
    ///
    /// Nothing fires unless [a runner](Self::run_schedules) runs.
    pub fn schedule<T: Serialize>(&self, name: &str, spec: &str, queue: &Queue<T>, payload: &T) -> NewSchedule {
        let payload = match Arc::ptr_eq(&queue.route.state, self.state()) {
            true => codec::encode(payload, self.state().options.max_payload_bytes),
            false => Err(Error::invalid("the queue is another store's; take a handle from this one")),
        };
        let definition = payload.map(|payload| rules::Definition {
            spec: spec.to_owned(),
            time_zone: None,
            missed: Missed::default(),
            queue: queue.rules.clone(),
            payload,
            job: EnqueueOptions::default(),
        });
        NewSchedule { store: self.clone(), name: schedule_name(name), definition }
    }

    /// Every schedule, by name.
    pub fn schedules(&self) -> Call<Vec<Schedule>> {
        self.route().call_mapped(Ok(rules::ListSchedules), |all| all.into_iter().map(Schedule).collect())
    }

    /// Removes a schedule. Gives whether there was one.
    pub fn unschedule(&self, name: &str) -> Call<bool> {
        self.route().call(schedule_name(name).map(rules::Unschedule))
    }

    /// Pauses a schedule. Gives whether there is one.
    pub fn pause_schedule(&self, name: &str) -> Call<bool> {
        self.route().call(schedule_name(name).map(|name| rules::SetPaused { name, paused: true }))
    }

    /// Resumes a schedule from its next boundary. Gives whether there is one.
    pub fn resume_schedule(&self, name: &str) -> Call<bool> {
        self.route().call(schedule_name(name).map(|name| rules::SetPaused { name, paused: false }))
    }

    /// Enqueues a schedule's job now, even if it is paused, and leaves its next boundary as it is.
    /// Gives the job's id, which is that of a live job with its dedupe key if there is one, or `None`
    /// if there is no such schedule. For a workflow, [`JobDetails::run_id`](crate::JobDetails::run_id)
    /// then gives the run.
    pub fn fire_schedule(&self, name: &str) -> Call<Option<i64>> {
        self.route().call(schedule_name(name).map(rules::Fire))
    }

    /// Fires what is due. Gives how many jobs it enqueued.
    pub fn tick_schedules(&self) -> Call<u64> {
        self.route().call_mapped(Ok(rules::Tick), |ticked| ticked.fired)
    }

    /// Fires schedules on time until stopped. Run one in every process: each boundary fires once.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime, as `tokio::spawn` does.
    pub fn run_schedules(&self) -> ScheduleRunner {
        let stop = self.state().closed.child_token();
        let task = tokio::spawn(stop.clone().run_until_cancelled_owned(self.clone().tick_for_ever()));
        ScheduleRunner { stop: stop.drop_guard(), task }
    }

    async fn tick_for_ever(self) {
        let mut waiter = self.state().hub.subscribe(Topic::Schedules);
        let safety_poll = self.state().options.safety_poll;
        let mut failures = 0;
        loop {
            match self.run(rules::Tick).await {
                Ok(ticked) => {
                    failures = 0;
                    waiter.woken_within(ticked.next_in_ms.map_or(safety_poll, clock::duration).min(safety_poll)).await;
                }
                Err(error) => {
                    failures += 1;
                    telemetry::survived("tickSchedules", &error);
                    tokio::time::sleep(clock::duration(timing::after_failures_ms(failures))).await;
                }
            }
        }
    }
}

/// A running schedule runner. Dropping it stops it.
#[derive(Debug)]
#[must_use = "a runner stops when it is dropped"]
pub struct ScheduleRunner {
    stop: DropGuard,
    task: tokio::task::JoinHandle<Option<()>>,
}

impl ScheduleRunner {
    /// Stops the runner.
    ///
    /// Cancel-safe: it stops all the same.
    pub async fn stop(self) {
        drop(self.stop);
        let _ = self.task.await;
    }
}

/// A schedule about to be registered. Set its options, then await it; it is a [`Call`] in all else.
#[must_use = "nothing is scheduled until this is awaited"]
pub struct NewSchedule {
    store: Store,
    name: Result<Name>,
    definition: Result<rules::Definition>,
}

impl NewSchedule {
    fn with(mut self, change: impl FnOnce(&mut rules::Definition)) -> Self {
        self.definition.iter_mut().next().map(change);
        self
    }

    fn with_label(self, what: &str, label: &str, change: fn(&mut EnqueueOptions, Name)) -> Self {
        match Name::label(what, label) {
            Ok(label) => self.with(|definition| change(&mut definition.job, label)),
            Err(error) => Self { definition: Err(error), ..self },
        }
    }

    /// The IANA zone that cron is read in. The default is UTC.
    pub fn time_zone(self, zone: &str) -> Self {
        self.with(|definition| definition.time_zone = Some(zone.to_owned()))
    }

    /// What to do about boundaries that pass while no runner runs.
    pub fn missed(self, missed: Missed) -> Self {
        self.with(|definition| definition.missed = missed)
    }

    /// Its jobs' priority.
    pub fn priority(self, priority: i64) -> Self {
        self.with(|definition| definition.job.priority = priority)
    }

    /// Its jobs' attempt budget; `u32::MAX` for no limit.
    pub fn max_attempts(self, attempts: u32) -> Self {
        self.with(|definition| definition.job.max_attempts = Some(budget(attempts)))
    }

    /// Its jobs' key.
    pub fn key(self, key: &str) -> Self {
        self.with_label("key", key, |job, key| job.key = Some(key))
    }

    /// Its jobs' dedupe key. While a job with it is pending or processing, a boundary makes no other.
    pub fn dedupe_key(self, key: &str) -> Self {
        self.with_label("dedupe key", key, |job, key| job.dedupe_key = Some(key))
    }

    /// How long after it fires each job expires.
    pub fn expires_in(self, after: Duration) -> Self {
        self.with(|definition| definition.job.expires_in_ms = Some(clock::millis(after)))
    }
}

impl IntoFuture for NewSchedule {
    type Output = Result<Schedule>;
    type IntoFuture = <Call<Schedule> as IntoFuture>::IntoFuture;

    fn into_future(self) -> Self::IntoFuture {
        let register = self.name.and_then(|name| rules::Register::new(name, self.definition?, clock::zone_offset));
        self.store.route().call_mapped(register, Schedule).into_future()
    }
}

impl std::fmt::Debug for NewSchedule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("NewSchedule").field("name", &self.name).finish_non_exhaustive()
    }
}

/// A schedule as it was when read.
#[derive(Clone, PartialEq, Eq)]
pub struct Schedule(rules::Schedule);

impl Schedule {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Its spec.
    pub fn spec(&self) -> &str {
        &self.0.spec
    }

    /// The zone that its spec is read in.
    pub fn time_zone(&self) -> &str {
        &self.0.time_zone
    }

    /// What it does after downtime.
    pub fn missed(&self) -> Missed {
        self.0.missed
    }

    /// Whether it is paused.
    pub fn paused(&self) -> bool {
        self.0.paused
    }

    /// Its next boundary.
    pub fn next_at(&self) -> SystemTime {
        clock::instant(self.0.next_at)
    }

    /// When it last fired, on time or by hand.
    pub fn last_fired_at(&self) -> Option<SystemTime> {
        self.0.last_fired_at.map(clock::instant)
    }

    /// Its jobs' key.
    pub fn key(&self) -> Option<&str> {
        self.0.key.as_deref()
    }

    /// Its jobs' dedupe key.
    pub fn dedupe_key(&self) -> Option<&str> {
        self.0.dedupe_key.as_deref()
    }

    /// The name of the queue, outbox or workflow that its jobs go to.
    pub fn queue(&self) -> &str {
        &self.0.queue
    }

    /// Whether that is an outbox.
    pub fn outbox(&self) -> bool {
        self.0.outbox
    }

    /// Whether it is a workflow.
    pub fn workflow(&self) -> bool {
        self.0.workflow
    }

    /// Its jobs' payload, as JSON text.
    pub fn payload_text(&self) -> &str {
        &self.0.payload_text
    }

    /// Its jobs' priority.
    pub fn priority(&self) -> i64 {
        self.0.priority
    }

    /// Its jobs' attempt budget, if it or its queue handle set one.
    pub fn max_attempts(&self) -> Option<u32> {
        self.0.max_attempts.map(|attempts| attempts.try_into().unwrap_or(u32::MAX))
    }

    /// How long after it fires each job expires.
    pub fn expires_in(&self) -> Option<Duration> {
        self.0.expires_in_ms.map(clock::duration)
    }
}

impl std::fmt::Debug for Schedule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Schedule").field("name", &self.name()).field("spec", &self.spec()).finish_non_exhaustive()
    }
}
