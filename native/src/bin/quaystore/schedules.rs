//! `schedules`: listing them, and pausing, resuming or removing one.

use clap::{Args, Subcommand};
use quaystore::{Missed, Schedule, Store};
use serde::Serialize;

use crate::{
    database::Database,
    failure::{Exit, Failure, Result},
    jobs::budget,
    output,
    payload::{self, Payload},
    table, time,
};

/// The arguments of `schedules`.
#[derive(Args)]
pub struct Schedules {
    #[command(subcommand)]
    change: Option<Change>,
    /// Print each schedule as a line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Change {
    /// Stop a schedule from firing
    Pause { name: String },
    /// Let it fire again, from its next boundary
    Resume { name: String },
    /// Delete it
    Remove { name: String },
}

impl Schedules {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let store = database.open().await?;
        if let Some(change) = self.change {
            return change.make(store).await;
        }
        let schedules = store.schedules().await?;
        if self.json {
            return schedules.iter().try_for_each(|schedule| output::print_json(&Fields::of(schedule)));
        }
        output::print(&table::render(
            ["SCHEDULE", "SPEC", "ZONE", "QUEUE", "NEXT", "PAYLOAD"],
            schedules.iter().map(row),
        ))
    }
}

impl Change {
    async fn make(&self, store: &Store) -> Result {
        let (verb, name, call) = match self {
            Self::Pause { name } => ("paused", name, store.pause_schedule(name)),
            Self::Resume { name } => ("resumed", name, store.resume_schedule(name)),
            Self::Remove { name } => ("removed", name, store.unschedule(name)),
        };
        if !call.await? {
            return Err(Failure::new(Exit::Failed, format!("there is no schedule {name:?}")));
        }
        output::print(&format!("{verb} schedule {name:?}"))
    }
}

fn row(schedule: &Schedule) -> [String; 6] {
    let next =
        if schedule.paused() { "paused".to_owned() } else { time::show_instant(time::epoch_ms(schedule.next_at())) };
    let payload = table::excerpt(schedule.payload_text());
    let queue = format!("{}{}", schedule.queue(), if schedule.outbox() { " (outbox)" } else { "" });
    [schedule.name(), schedule.spec(), schedule.time_zone(), &queue, &next, &payload].map(str::to_owned)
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
    priority: i64,
    /// Left out if the schedule sets none, and as for a job, null if there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_attempts: Option<Option<u32>>,
    expires_in: Option<i64>,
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
            priority: schedule.priority(),
            max_attempts: schedule.max_attempts().map(budget),
            expires_in: schedule.expires_in().map(time::millis),
            payload: payload::embed(schedule.payload_text()),
        }
    }
}
