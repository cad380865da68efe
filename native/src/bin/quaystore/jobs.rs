//! `jobs`: listing jobs without claiming them.

use clap::{Args, value_parser};
use quaystore::{JobInfo, JobState};

use crate::{
    database::{Database, QueueName},
    failure::Result,
    job_fields::{Fields, budget},
    output,
    table::{self, excerpt, or_dash},
    time::{self, epoch_ms},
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

/// A state's name, as `--state` takes it.
pub fn state_name(state: JobState) -> String {
    format!("{state:?}").to_lowercase()
}

/// Its attempts, out of its budget.
pub fn attempts(job: &JobInfo) -> String {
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
