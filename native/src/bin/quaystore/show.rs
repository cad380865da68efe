//! `show`: all that is known of one job.

use std::time::SystemTime;

use clap::Args;
use quaystore::{JobDetails, JobFailure};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    database::Database,
    failure::{Exit, Failure, Result},
    job_fields::RecordFields,
    jobs::{attempts, state_name},
    output::{self, escape},
    payload::{self, Payload},
    target::Target,
    time::{self, epoch_ms},
};

/// The arguments of `show`.
#[derive(Args)]
pub struct Show {
    #[command(flatten)]
    queue: Target,
    /// The job's id
    id: i64,
    /// Print it as a line of JSON
    #[arg(long)]
    json: bool,
    /// Print only its payload, exactly as stored
    #[arg(long, conflicts_with = "json")]
    payload_only: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DetailFields<'a> {
    #[serde(flatten)]
    record: RecordFields<'a>,
    run_id: Option<&'a str>,
    progress: Option<Payload>,
    result: Option<Payload>,
    failures: Vec<Value>,
}

impl Show {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let Self { queue, id, .. } = &self;
        let store = database.open().await?;
        queue.existing(store).await?;
        let job = match store.job(*id).await? {
            Some(job) if queue.has(&job) => job,
            other => {
                let why = match other {
                    Some(job) => format!("that job is in {}", Target::of(&job)),
                    None => "a job is deleted once it is done or cancelled, unless its queue keeps history".to_owned(),
                };
                return Err(Failure::new(Exit::Failed, format!("{queue} has no job {id}; {why}")));
            }
        };
        if self.json {
            output::print_json(&DetailFields {
                record: RecordFields::of(&job),
                run_id: job.run_id(),
                progress: job.progress_text().map(payload::embed),
                result: job.result_text().map(payload::embed),
                failures: job.failures().iter().map(failure_fields).collect(),
            })
        } else if self.payload_only {
            output::print(job.payload_text())
        } else {
            output::print(&details(&job))
        }
    }
}

fn failure_fields(failure: &JobFailure) -> Value {
    json!({
        "attempt": failure.attempt(),
        "at": epoch_ms(failure.at()),
        "worker": failure.worker(),
        "error": failure.error(),
        "stack": failure.stack(),
    })
}

fn details(job: &JobDetails) -> String {
    let instant = |time: SystemTime| time::show_instant(epoch_ms(time));
    let label = |text: &str| escape(text).into_owned();
    let lines = |text: &str| text.lines().map(escape).collect::<Vec<_>>().join(&format!("\n{:20}", ""));
    let fields = [
        ("id", Some(job.id().to_string())),
        ("run", job.run_id().map(label)),
        ("state", job.state().map(state_name)),
        ("status", Some(job.status().to_string())),
        ("attempts", Some(attempts(job.row()))),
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
        ("finished at", job.finished_at().filter(|_| job.died_at().is_none()).map(instant)),
        ("visibility timeout", Some(time::show_duration(job.visibility_timeout()))),
        ("backoff base", Some(time::show_duration(job.backoff_base()))),
        ("backoff max", Some(time::show_duration(job.backoff_max()))),
        ("result ttl", job.result_ttl().map(time::show_duration)),
        ("dead retention", job.dead_retention().map(time::show_duration)),
        ("payload", Some(lines(job.payload_text()))),
        ("meta", job.meta_text().map(lines)),
        ("progress", job.progress_text().map(lines)),
        ("result", job.result_text().map(lines)),
        ("last error", job.last_error().map(lines)),
    ];
    let mut shown: Vec<_> =
        fields.into_iter().filter_map(|(name, value)| Some(format!("{name:20}{}", value?))).collect();
    for failure in job.failures() {
        let worker = failure.worker().map(|worker| format!(" on {}", escape(worker))).unwrap_or_default();
        shown.push(format!("\nattempt {} failed at {}{worker}", failure.attempt(), instant(failure.at())));
        for text in [failure.error(), failure.stack()].into_iter().flatten() {
            shown.extend(text.lines().map(|line| format!("    {}", escape(line))));
        }
    }
    shown.join("\n")
}
