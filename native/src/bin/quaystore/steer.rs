//! `run-now`, `reschedule`, `redrive`, `cancel` and `purge`: changing jobs, by id or by what they hold.

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal},
    time::{Duration, SystemTime},
};

use clap::{ArgGroup, Args};
use quaystore::{JobState, Queue, RescheduleOptions, stats::QueueStats};

use crate::{
    database::{Database, QueueName},
    failure::{Exit, Failure, Result},
    filter::{Conditions, announce_deleting, delete_if_agreed, to_the_end},
    jobs::state_name,
    options::set,
    output::{self, count},
    time,
};

// How a command says what it did.
#[derive(Args)]
struct Report {
    /// Print the count as JSON
    #[arg(long)]
    json: bool,
}

impl Report {
    fn total(&self, verb: &str, total: u64, noun: &str) -> Result {
        if self.json {
            return output::print_json(&serde_json::json!({ "count": total }));
        }
        output::print(&format!("{verb} {}", count(total, noun)))
    }

    /// Prints how many jobs were changed, and fails if some that were asked for were not.
    fn by_id(&self, verb: &str, asked: &[i64], changed: &[i64], why_not: &str) -> Result {
        let printed = self.total(verb, changed.len() as u64, "job");
        let missed = &BTreeSet::from_iter(asked) - &BTreeSet::from_iter(changed);
        if missed.is_empty() {
            return printed;
        }
        let ids: Vec<_> = missed.iter().map(ToString::to_string).collect();
        Err(Failure::new(Exit::Failed, format!("passed over job {}: {why_not}", ids.join(", "))))
    }
}

// Jobs of one queue: those with some ids, those that match, or all.
#[derive(Args)]
struct Chosen {
    #[command(flatten)]
    queue: QueueName,
    /// The jobs' ids
    #[arg(required_unless_present_any = ["all", "conditions"], conflicts_with_all = ["all", "conditions"], value_name = "ID")]
    ids: Vec<i64>,
    /// Every job that the command applies to
    #[arg(long, conflicts_with = "conditions")]
    all: bool,
    #[command(flatten)]
    conditions: Conditions,
}

impl Chosen {
    fn why_not_moved(&self) -> String {
        format!("not pending in {}, or expired", self.queue)
    }
}

/// The arguments of `run-now`.
#[derive(Args)]
pub struct RunNow {
    #[command(flatten)]
    chosen: Chosen,
    #[command(flatten)]
    report: Report,
}

impl RunNow {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let Self { chosen, report } = self;
        let queue = chosen.queue.existing(database.open().await?).await?;
        if chosen.ids.is_empty() {
            let total = to_the_end(&chosen.conditions.filter(), |filter| queue.run_now_where(filter)).await?;
            return report.total("readied", total, "job");
        }
        let moved = queue.run_now(chosen.ids.clone()).await?;
        report.by_id("readied", &chosen.ids, &moved, &chosen.why_not_moved())
    }
}

/// The arguments of `reschedule`.
#[derive(Args)]
#[command(group(ArgGroup::new("change").required(true).multiple(true)))]
pub struct Reschedule {
    #[command(flatten)]
    chosen: Chosen,
    /// How long from now until the jobs are ready
    #[arg(long, group = "change", value_parser = time::duration, value_name = "DURATION", conflicts_with = "run_at")]
    delay: Option<Duration>,
    /// When the jobs are ready, such as 2030-01-31T09:00:00Z
    #[arg(long, group = "change", value_parser = time::instant, value_name = "TIME")]
    run_at: Option<SystemTime>,
    /// Higher runs first
    #[arg(long, group = "change", allow_negative_numbers = true, value_name = "N")]
    priority: Option<i64>,
    #[command(flatten)]
    report: Report,
}

impl Reschedule {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let Self { chosen, report, .. } = &self;
        let queue = chosen.queue.existing(database.open().await?).await?;
        let options = set(RescheduleOptions::new(), self.delay, RescheduleOptions::delay);
        let options = set(options, self.run_at, RescheduleOptions::run_at);
        let options = set(options, self.priority, RescheduleOptions::priority);
        if chosen.ids.is_empty() {
            let filter = chosen.conditions.filter();
            let total = to_the_end(&filter, |filter| queue.reschedule_where(filter, options.clone())).await?;
            return report.total("rescheduled", total, "job");
        }
        let moved = queue.reschedule(chosen.ids.clone(), options).await?;
        report.by_id("rescheduled", &chosen.ids, &moved, &chosen.why_not_moved())
    }
}

/// The arguments of `redrive`.
#[derive(Args)]
pub struct Redrive {
    #[command(flatten)]
    chosen: Chosen,
    #[command(flatten)]
    report: Report,
}

impl Redrive {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let Self { chosen, report } = self;
        let queue = chosen.queue.existing(database.open().await?).await?;
        if chosen.conditions.are_given() {
            let total = to_the_end(&chosen.conditions.filter(), |filter| queue.redrive_where(filter)).await?;
            return report.total("redrove", total, "job");
        }
        let revived = if chosen.all { queue.redrive_all() } else { queue.redrive(chosen.ids.clone()) }.await?;
        let why_not = format!("not dead in {}, or a live job has its dedupe key", chosen.queue);
        report.by_id("redrove", &chosen.ids, &revived, &why_not)
    }
}

/// The arguments of `cancel`.
#[derive(Args)]
pub struct Cancel {
    #[command(flatten)]
    chosen: Chosen,
    /// Do not ask before cancelling all that match
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    report: Report,
}

impl Cancel {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let Self { chosen, yes, report } = self;
        let store = database.open().await?;
        let queue = chosen.queue.existing(store).await?;
        if chosen.ids.is_empty() {
            let filter = chosen.conditions.filter_of_live()?;
            let total = delete_if_agreed(&queue, &filter, yes, Queue::cancel_where).await?;
            return report.total("cancelled", total, "job");
        }
        let tx = store.begin().await?;
        let mut cancelled = Vec::new();
        for &id in &chosen.ids {
            cancelled.extend(queue.within(&tx).cancel(id).await?.then_some(id));
        }
        tx.commit().await?;
        report.by_id("cancelled", &chosen.ids, &cancelled, &format!("not pending or processing in {}", chosen.queue))
    }
}

/// The arguments of `purge`.
#[derive(Args)]
pub struct Purge {
    #[command(flatten)]
    queue: QueueName,
    /// Delete the jobs that are pending, processing or dead, without asking
    #[arg(long, required_unless_present = "conditions", conflicts_with = "conditions")]
    state: Option<JobState>,
    /// Only the jobs with these ids
    #[arg(long, num_args = 1.., value_name = "ID", conflicts_with = "conditions")]
    id: Option<Vec<i64>>,
    #[command(flatten)]
    conditions: Conditions,
    /// Do not ask before deleting all that match
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    report: Report,
}

impl Purge {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let store = database.open().await?;
        let queue = self.queue.existing(store).await?;
        let Some(state) = self.state else {
            let filter = self.conditions.filter();
            let total = delete_if_agreed(&queue, &filter, self.yes, Queue::purge_where).await?;
            return self.report.total("purged", total, "job");
        };
        // For a script that was written for version 0.1 it neither asks nor says more than it did.
        if self.id.is_none()
            && io::stderr().is_terminal()
            && let Ok(stats) = store.stats().await
        {
            announce_deleting(self.queue.among(&stats).map_or(0, |queue| in_state(queue, state)));
        }
        let asked = self.id.map(BTreeSet::from_iter);
        let purged = asked.clone().map_or_else(|| queue.purge(state), |ids| queue.purge_ids(state, ids)).await?;
        let state = state_name(state);
        let printed = self.report.total("purged", purged, &format!("{state} job"));
        match asked.map_or(0, |ids| ids.len() as u64 - purged) {
            0 => printed,
            missed => {
                let why = format!("passed over {}: not {state} in {}", count(missed, "job"), self.queue);
                Err(Failure::new(Exit::Failed, why))
            }
        }
    }
}

/// A job whose claim has lapsed is counted as pending, though it is processing until a claim takes it back.
fn in_state(queue: &QueueStats, state: JobState) -> u64 {
    let jobs = match state {
        JobState::Dead => queue.dead,
        JobState::Processing => queue.running,
        _ => queue.ready + queue.delayed + queue.retrying + queue.held_back,
    };
    jobs.unsigned_abs()
}
