//! `pause` and `resume`.

use std::time::{Duration, SystemTime};

use clap::Args;

use crate::{
    database::Database,
    failure::{Exit, Failure, Result},
    output,
    target::Target,
    time,
};

/// The arguments of `pause`.
#[derive(Args)]
pub struct Pause {
    #[command(flatten)]
    queue: Target,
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
    queue: Target,
}

impl Resume {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        self.queue.existing(database.open().await?).await?.resume().await?;
        output::print(&format!("resumed {}", self.queue))
    }
}
