//! `schedules`: listing them, and adding, firing, pausing, resuming or removing one.

use std::time::Duration;

use clap::{Args, Subcommand, value_parser};
use quaystore::{Missed, NewSchedule, Schedule, Store};
use serde::Serialize;

use crate::{
    database::Database,
    failure::{Exit, Failure, Result},
    job_fields::budget,
    options::set,
    output,
    payload::{self, Payload},
    table,
    target::Target,
    time,
};

/// The arguments of `schedules`.
#[derive(Args)]
pub struct Schedules {
    #[command(subcommand)]
    change: Option<Change>,
    /// Print lines of JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Change {
    /// Create a schedule, or replace the one with this name
    Add(Box<Add>),
    /// Enqueue its job or start its run now, even if it is paused
    Fire {
        /// The schedule's name
        name: String,
    },
    /// Stop a schedule from firing
    Pause {
        /// The schedule's name
        name: String,
    },
    /// Let it fire again, from its next boundary
    Resume {
        /// The schedule's name
        name: String,
    },
    /// Delete it
    Remove {
        /// The schedule's name
        name: String,
    },
}

#[derive(Args)]
struct Add {
    /// The schedule's name
    name: String,
    /// Cron, such as '0 9 * * MON-FRI', or an interval, such as '@every 10m'
    spec: String,
    #[command(flatten)]
    queue: Target,
    /// Each job's payload
    #[arg(long, default_value = "null", value_parser = payload::parse, allow_negative_numbers = true, value_name = "JSON")]
    payload: Payload,
    /// The IANA zone that cron is read in [default: UTC]
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<String>,
    /// Which of the times missed in downtime to fire: all, once or skip [default: all]
    #[arg(long)]
    missed: Option<Missed>,
    /// Higher runs first
    #[arg(long, allow_negative_numbers = true, value_name = "N")]
    priority: Option<i64>,
    /// How many claims each job gets [default: the queue's]
    #[arg(long, value_parser = value_parser!(u32).range(1..), value_name = "N")]
    max_attempts: Option<u32>,
    /// How long after it fires each job expires
    #[arg(long, value_parser = time::positive_duration, value_name = "DURATION")]
    expires_in: Option<Duration>,
    /// Each job's key
    #[arg(long)]
    key: Option<String>,
    /// While a job with this key is pending or processing, make no other
    #[arg(long, value_name = "KEY")]
    dedupe_key: Option<String>,
}

impl Add {
    async fn run(&self, store: &Store, json: bool) -> Result {
        let new = store.schedule(&self.name, &self.spec, &self.queue.on(store)?, &self.payload);
        let new = set(new, self.time_zone.as_deref(), NewSchedule::time_zone);
        let new = set(new, self.missed, NewSchedule::missed);
        let new = set(new, self.priority, NewSchedule::priority);
        let new = set(new, self.max_attempts, NewSchedule::max_attempts);
        let new = set(new, self.key.as_deref(), NewSchedule::key);
        let new = set(new, self.dedupe_key.as_deref(), NewSchedule::dedupe_key);
        let schedule = set(new, self.expires_in, NewSchedule::expires_in).await?;
        if json {
            return output::print_json(&Fields::of(&schedule));
        }
        output::print(&format!("stored schedule {:?}; next: {}", self.name, next(&schedule)))
    }
}

async fn fire(store: &Store, name: &str, json: bool) -> Result {
    let id = store.fire_schedule(name).await?.ok_or_else(|| missing(name))?;
    if json {
        return output::print_json(&serde_json::json!({ "id": id }));
    }
    output::print(&format!("fired schedule {name:?} as job {id}"))
}

fn missing(name: &str) -> Failure {
    Failure::new(Exit::Failed, format!("there is no schedule {name:?}"))
}

impl Schedules {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let store = database.open().await?;
        if let Some(change) = self.change {
            return change.make(store, self.json).await;
        }
        let schedules = store.schedules().await?;
        if self.json {
            return schedules.iter().try_for_each(|schedule| output::print_json(&Fields::of(schedule)));
        }
        output::print(&table::render(
            ["SCHEDULE", "SPEC", "ZONE", "QUEUE", "NEXT", "PAYLOAD", "LAST FIRED"],
            schedules.iter().map(row),
        ))
    }
}

impl Change {
    async fn make(&self, store: &Store, json: bool) -> Result {
        let (verb, name, call) = match self {
            Self::Add(add) => return add.run(store, json).await,
            Self::Fire { name } => return fire(store, name, json).await,
            Self::Pause { name } => ("paused", name, store.pause_schedule(name)),
            Self::Resume { name } => ("resumed", name, store.resume_schedule(name)),
            Self::Remove { name } => ("removed", name, store.unschedule(name)),
        };
        if !call.await? {
            return Err(missing(name));
        }
        if json {
            return output::print_json(&serde_json::json!({ "name": name, verb: true }));
        }
        output::print(&format!("{verb} schedule {name:?}"))
    }
}

fn next(schedule: &Schedule) -> String {
    if schedule.paused() { "paused".to_owned() } else { time::show_instant(time::epoch_ms(schedule.next_at())) }
}

fn row(schedule: &Schedule) -> [String; 7] {
    [
        schedule.name().to_owned(),
        schedule.spec().to_owned(),
        schedule.time_zone().to_owned(),
        table::queue_cell(schedule.queue(), schedule.outbox(), schedule.workflow()),
        next(schedule),
        table::excerpt(schedule.payload_text()),
        table::or_dash(schedule.last_fired_at().map(time::epoch_ms).map(time::show_instant)),
    ]
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Fields<'a> {
    name: &'a str,
    spec: &'a str,
    time_zone: &'a str,
    missed: Missed,
    paused: bool,
    next_at: i64,
    queue: &'a str,
    outbox: bool,
    workflow: bool,
    priority: i64,
    /// Left out if the schedule sets none, and as for a job, null if there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_attempts: Option<Option<u32>>,
    expires_in: Option<i64>,
    key: Option<&'a str>,
    dedupe_key: Option<&'a str>,
    last_fired_at: Option<i64>,
    payload: Payload,
}

impl<'a> Fields<'a> {
    fn of(schedule: &'a Schedule) -> Self {
        Self {
            name: schedule.name(),
            spec: schedule.spec(),
            time_zone: schedule.time_zone(),
            missed: schedule.missed(),
            paused: schedule.paused(),
            next_at: time::epoch_ms(schedule.next_at()),
            queue: schedule.queue(),
            outbox: schedule.outbox(),
            workflow: schedule.workflow(),
            priority: schedule.priority(),
            max_attempts: schedule.max_attempts().map(budget),
            expires_in: schedule.expires_in().map(time::millis),
            key: schedule.key(),
            dedupe_key: schedule.dedupe_key(),
            last_fired_at: schedule.last_fired_at().map(time::epoch_ms),
            payload: payload::embed(schedule.payload_text()),
        }
    }
}
