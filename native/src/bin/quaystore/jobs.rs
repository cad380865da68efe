//! `jobs` and `show`: reading jobs without claiming them.

use std::time::SystemTime;

use clap::{Args, value_parser};
use quaystore::{JobInfo, JobState};
use serde::Serialize;

use crate::{
    database::{Database, QueueName},
    failure::{Exit, Failure, Result},
    output::{self, escape},
    payload::{self, Payload},
    table::{self, excerpt, or_dash},
    time::{self, epoch_ms, millis},
};

const PAGE: u64 = 100;

/// The arguments of `jobs`.
#[derive(Args)]
pub struct List {
    #[command(flatten)]
    queue: QueueName,
    /// Only jobs that are pending, processing or dead
    #[arg(long)]
    state: Option<JobState>,
    /// Only jobs with this key
    #[arg(long)]
    key: Option<String>,
    /// Only jobs with a higher id
    #[arg(long, default_value_t = 0, hide_default_value = true, value_name = "ID")]
    after: i64,
    /// The most jobs to list
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u64).range(1..), value_name = "N")]
    limit: u64,
    /// List them all
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Print each job in full, as a line of JSON
    #[arg(long)]
    json: bool,
}

impl List {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let queue = self.queue.existing(database.open().await?).await?;
        let page = |after: i64, limit: u64| {
            let list = queue.list().after(after).limit(limit.min(PAGE) as u32);
            if let Some(state) = self.state { list.state(state) } else { list }
        };
        let mut after = self.after;
        let mut left = if self.all { u64::MAX } else { self.limit };
        let mut rows = Vec::new();
        while left > 0 {
            let mut jobs = page(after, left).await?;
            let Some(last) = jobs.last() else { break };
            after = last.id();
            jobs.retain(|job| self.key.is_none() || job.key() == self.key.as_deref());
            left = left.saturating_sub(jobs.len() as u64);
            if self.json {
                jobs.iter().try_for_each(|job| output::print_json(&Fields::of(job)))?;
            } else {
                rows.extend(jobs.iter().map(|job| row(job, state_name(job.state()))));
            }
        }
        if !self.json {
            output::print(&table::render(header("STATE"), rows))?;
        }
        if left == 0 && !page(after, 1).await?.is_empty() {
            output::note(&format!("There are more jobs; go on with --after {after}, or pass --all."));
        }
        Ok(())
    }
}

/// The arguments of `show`.
#[derive(Args)]
pub struct Show {
    #[command(flatten)]
    queue: QueueName,
    /// The job's id
    id: i64,
    /// Print it as a line of JSON
    #[arg(long)]
    json: bool,
    /// Print only its payload, exactly as stored
    #[arg(long, conflicts_with = "json")]
    payload_only: bool,
}

impl Show {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let Some(job) = self.queue.existing(database.open().await?).await?.get(self.id).await? else {
            let message =
                format!("{} has no job {}; a job is deleted once it is done or cancelled", self.queue, self.id);
            return Err(Failure::new(Exit::Failed, message));
        };
        if self.json {
            output::print_json(&Fields::of(&job))
        } else if self.payload_only {
            output::print(job.payload_text())
        } else {
            output::print(&details(&job))
        }
    }
}

/// A state's name, as `--state` takes it.
pub fn state_name(state: JobState) -> String {
    format!("{state:?}").to_lowercase()
}

/// An attempt budget, unless it has no limit.
pub fn budget(attempts: u32) -> Option<u32> {
    Some(attempts).filter(|budget| *budget < u32::MAX)
}

fn attempts(job: &JobInfo) -> String {
    budget(job.max_attempts())
        .map_or_else(|| job.attempts().to_string(), |budget| format!("{}/{budget}", job.attempts()))
}

/// The header over [`row`]s. `standing` names the column that has a job's state or its status.
pub fn header(standing: &str) -> [&str; 7] {
    ["ID", standing, "ATTEMPTS", "RUN AT", "KEY", "PAYLOAD", "LAST ERROR"]
}

/// A job in a table.
pub fn row(job: &JobInfo, standing: String) -> [String; 7] {
    [
        job.id().to_string(),
        standing,
        attempts(job),
        time::show_instant(epoch_ms(job.run_at())),
        or_dash(job.key().map(excerpt)),
        excerpt(job.payload_text()),
        or_dash(job.last_error().map(excerpt)),
    ]
}

fn details(job: &JobInfo) -> String {
    let instant = |time: SystemTime| time::show_instant(epoch_ms(time));
    let label = |text: &str| escape(text).into_owned();
    let lines = |text: &str| text.lines().map(escape).collect::<Vec<_>>().join(&format!("\n{:20}", ""));
    let fields = [
        ("id", Some(job.id().to_string())),
        ("state", Some(state_name(job.state()))),
        ("attempts", Some(attempts(job))),
        ("priority", Some(job.priority().to_string())),
        ("key", job.key().map(label)),
        ("dedupe key", job.dedupe_key().map(label)),
        ("worker", job.worker().map(label)),
        ("enqueued at", Some(instant(job.enqueued_at()))),
        ("scheduled for", job.scheduled_for().map(instant)),
        ("run at", Some(instant(job.run_at()))),
        ("expires at", job.expires_at().map(instant)),
        ("claimed at", job.claimed_at().map(instant)),
        ("claim expires at", job.claim_expires_at().map(instant)),
        ("died at", job.died_at().map(instant)),
        ("visibility timeout", Some(time::show_duration(job.visibility_timeout()))),
        ("backoff base", Some(time::show_duration(job.backoff_base()))),
        ("backoff max", Some(time::show_duration(job.backoff_max()))),
        ("result ttl", job.result_ttl().map(time::show_duration)),
        ("dead retention", job.dead_retention().map(time::show_duration)),
        ("payload", Some(lines(job.payload_text()))),
        ("last error", job.last_error().map(lines)),
    ];
    fields.into_iter().filter_map(|(name, value)| Some(format!("{name:20}{}", value?))).collect::<Vec<_>>().join("\n")
}

/// A job as JSON. Instants are epoch milliseconds, and durations are milliseconds.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fields<'a> {
    id: i64,
    state: JobState,
    attempts: u32,
    max_attempts: Option<u32>,
    priority: i64,
    key: Option<&'a str>,
    dedupe_key: Option<&'a str>,
    worker: Option<&'a str>,
    token: i64,
    enqueued_at: i64,
    scheduled_for: Option<i64>,
    run_at: i64,
    expires_at: Option<i64>,
    claimed_at: Option<i64>,
    claim_expires_at: Option<i64>,
    died_at: Option<i64>,
    visibility_timeout: i64,
    backoff_base: i64,
    backoff_max: i64,
    result_ttl: Option<i64>,
    dead_retention: Option<i64>,
    last_error: Option<&'a str>,
    payload: Payload,
}

impl<'a> Fields<'a> {
    /// Takes them from `job`.
    pub fn of(job: &'a JobInfo) -> Self {
        Self {
            id: job.id(),
            state: job.state(),
            attempts: job.attempts(),
            max_attempts: budget(job.max_attempts()),
            priority: job.priority(),
            key: job.key(),
            dedupe_key: job.dedupe_key(),
            worker: job.worker(),
            token: job.token(),
            enqueued_at: epoch_ms(job.enqueued_at()),
            scheduled_for: job.scheduled_for().map(epoch_ms),
            run_at: epoch_ms(job.run_at()),
            expires_at: job.expires_at().map(epoch_ms),
            claimed_at: job.claimed_at().map(epoch_ms),
            claim_expires_at: job.claim_expires_at().map(epoch_ms),
            died_at: job.died_at().map(epoch_ms),
            visibility_timeout: millis(job.visibility_timeout()),
            backoff_base: millis(job.backoff_base()),
            backoff_max: millis(job.backoff_max()),
            result_ttl: job.result_ttl().map(millis),
            dead_retention: job.dead_retention().map(millis),
            last_error: job.last_error(),
            payload: payload::embed(job.payload_text()),
        }
    }
}
