//! `enqueue`: JSON Lines into a queue.

use std::{
    path::PathBuf,
    time::{Duration, SystemTime},
};

use clap::{Args, value_parser};
use quaystore::{EnqueueOptions, QueueOptions};

use crate::{
    database::{Database, QueueName},
    failure::Result,
    input::Input,
    options::set,
    time,
};

/// The arguments of `enqueue`.
#[derive(Args)]
pub struct Enqueue {
    #[command(flatten)]
    queue: QueueName,
    /// A file of JSON Lines [default: standard input]
    file: Option<PathBuf>,
    /// Print each job's id in place of the count
    #[arg(long)]
    print_ids: bool,
    /// How long until the jobs are ready
    #[arg(long, value_parser = time::duration, value_name = "DURATION", conflicts_with = "run_at")]
    delay: Option<Duration>,
    /// When the jobs are ready, such as 2030-01-31T09:00:00Z
    #[arg(long, value_parser = time::instant, value_name = "TIME")]
    run_at: Option<SystemTime>,
    /// Higher runs first
    #[arg(long, default_value_t = 0, allow_negative_numbers = true, value_name = "N")]
    priority: i64,
    /// The tenant or entity that per-key order and limits go by
    #[arg(long)]
    key: Option<String>,
    /// How long until the jobs can no longer be claimed
    #[arg(long, value_parser = time::positive_duration, value_name = "DURATION")]
    expires_in: Option<Duration>,
    /// How many claims each job gets [default: the queue's]
    #[arg(long, value_parser = value_parser!(u32).range(1..), value_name = "N")]
    max_attempts: Option<u32>,
    /// How long a crashed worker's job waits to be claimed again [default: the queue's]
    #[arg(long, value_parser = time::positive_duration, value_name = "DURATION")]
    visibility_timeout: Option<Duration>,
    /// The longest delay before the first retry, doubled for each later one [default: the queue's]
    #[arg(long, value_parser = time::duration, value_name = "DURATION")]
    backoff_base: Option<Duration>,
    /// The longest delay before any retry [default: the queue's]
    #[arg(long, value_parser = time::duration, value_name = "DURATION")]
    backoff_max: Option<Duration>,
}

impl Enqueue {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let input = Input::open(self.file.as_deref())?;
        let store = database.open_or_create().await?;
        let queue = self.queue.on(store)?.with_options(self.queue_options())?;
        let stored = input.store(store, database.max_payload_bytes, async |tx, payloads| {
            queue.within(tx).enqueue_many(payloads).options(self.job_options()).await
        });
        stored.await?.report(self.print_ids, "enqueued", "job")
    }

    fn job_options(&self) -> EnqueueOptions {
        let options = EnqueueOptions::new().priority(self.priority);
        let options = set(options, self.delay, EnqueueOptions::delay);
        let options = set(options, self.run_at, EnqueueOptions::run_at);
        let options = set(options, self.key.as_deref(), EnqueueOptions::key);
        let options = set(options, self.expires_in, EnqueueOptions::expires_in);
        set(options, self.max_attempts, EnqueueOptions::max_attempts)
    }

    fn queue_options(&self) -> QueueOptions {
        let options = set(QueueOptions::new(), self.visibility_timeout, QueueOptions::visibility_timeout);
        let options = set(options, self.backoff_base, QueueOptions::backoff_base);
        set(options, self.backoff_max, QueueOptions::backoff_max)
    }
}
