//! `redrive`, `cancel`, `purge`, `pause` and `resume`: the admin commands.

use std::{
    collections::BTreeSet,
    time::{Duration, SystemTime},
};

use clap::Args;
use quaystore::JobState;

use crate::{
    database::{Database, QueueName},
    failure::{Exit, Failure, Result},
    jobs::state_name,
    output::{self, count},
    time,
};

/// The arguments of `redrive`.
#[derive(Args)]
pub struct Redrive {
    #[command(flatten)]
    queue: QueueName,
    /// The dead jobs' ids
    #[arg(required_unless_present = "all", value_name = "ID")]
    ids: Vec<i64>,
    /// Every dead job
    #[arg(long, conflicts_with = "ids")]
    all: bool,
}

impl Redrive {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let queue = self.queue.existing(database.open().await?).await?;
        let revived = if self.all { queue.redrive_all() } else { queue.redrive(self.ids.clone()) }.await?;
        report("redrove", &self.ids, &revived, &format!("not dead in {}, or a live job has its dedupe key", self.queue))
    }
}

/// The arguments of `cancel`.
#[derive(Args)]
pub struct Cancel {
    #[command(flatten)]
    queue: QueueName,
    /// The jobs' ids
    #[arg(required = true, value_name = "ID")]
    ids: Vec<i64>,
}

impl Cancel {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let store = database.open().await?;
        let queue = self.queue.existing(store).await?;
        let tx = store.begin().await?;
        let mut cancelled = Vec::new();
        for &id in &self.ids {
            cancelled.extend(queue.within(&tx).cancel(id).await?.then_some(id));
        }
        tx.commit().await?;
        report("cancelled", &self.ids, &cancelled, &format!("not pending or processing in {}", self.queue))
    }
}

/// Prints how many jobs were changed, and fails if some that were asked for were not.
fn report(verb: &str, asked: &[i64], changed: &[i64], why_not: &str) -> Result {
    let printed = output::print(&format!("{verb} {}", count(changed.len() as u64, "job")));
    let missed = &BTreeSet::from_iter(asked) - &BTreeSet::from_iter(changed);
    if missed.is_empty() {
        return printed;
    }
    let ids: Vec<_> = missed.iter().map(ToString::to_string).collect();
    Err(Failure::new(Exit::Failed, format!("passed over job {}: {why_not}", ids.join(", "))))
}

/// The arguments of `purge`.
#[derive(Args)]
pub struct Purge {
    #[command(flatten)]
    queue: QueueName,
    /// Which jobs to delete: pending, processing or dead
    #[arg(long)]
    state: JobState,
    /// Only the jobs with these ids
    #[arg(long, num_args = 1.., value_name = "ID")]
    id: Option<Vec<i64>>,
}

impl Purge {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let queue = self.queue.existing(database.open().await?).await?;
        let state = state_name(self.state);
        let asked = self.id.map(BTreeSet::from_iter);
        let purged =
            asked.clone().map_or_else(|| queue.purge(self.state), |ids| queue.purge_ids(self.state, ids)).await?;
        let printed = output::print(&format!("purged {}", count(purged, &format!("{state} job"))));
        match asked.map_or(0, |ids| ids.len() as u64 - purged) {
            0 => printed,
            missed => {
                let why = format!("passed over {}: not {state} in {}", count(missed, "job"), self.queue);
                Err(Failure::new(Exit::Failed, why))
            }
        }
    }
}

/// The arguments of `pause`.
#[derive(Args)]
pub struct Pause {
    #[command(flatten)]
    queue: QueueName,
    /// Resume by itself after this long
    #[arg(long = "for", value_parser = time::positive_duration, value_name = "DURATION")]
    length: Option<Duration>,
    /// Resume by itself at this time, such as 2030-01-31T09:00:00Z
    #[arg(long, value_parser = time::instant, value_name = "TIME", conflicts_with = "length")]
    until: Option<SystemTime>,
}

impl Pause {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let store = database.open().await?;
        let queue = self.queue.existing(store).await?;
        let stats = store.stats().await?;
        let now = stats.at;
        if self.until.is_some_and(|until| until <= now) {
            return Err(Failure::new(Exit::Usage, "the time given to --until has passed"));
        }
        if !self.queue.is_in(&stats) {
            output::note(&format!("warning: {} has no jobs and no settings; is its name right?", self.queue));
        }
        let Some(until) = self.until.or_else(|| now.checked_add(self.length?)) else {
            queue.pause().await?;
            return output::print(&format!("paused {}", self.queue));
        };
        queue.pause_until(until).await?;
        output::print(&format!("paused {} until {}", self.queue, time::show_instant(time::epoch_ms(until))))
    }
}

/// The arguments of `resume`.
#[derive(Args)]
pub struct Resume {
    #[command(flatten)]
    queue: QueueName,
}

impl Resume {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        self.queue.existing(database.open().await?).await?.resume().await?;
        output::print(&format!("resumed {}", self.queue))
    }
}
