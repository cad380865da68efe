//! `search`: finding jobs by what they hold.

use clap::{Args, value_parser};

use crate::{
    database::{Database, QueueName},
    failure::Result,
    filter::Conditions,
    job_fields::RecordFields,
    jobs, output, table,
};

const PAGE: u64 = 100;

/// The arguments of `search`.
#[derive(Args)]
pub struct Search {
    #[command(flatten)]
    queue: QueueName,
    #[command(flatten)]
    conditions: Conditions,
    /// Begin with the oldest job, and not the newest
    #[arg(long)]
    oldest_first: bool,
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

impl Search {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let queue = self.queue.existing(database.open().await?).await?;
        let mut left = if self.all { u64::MAX } else { self.limit };
        let mut cursor = None;
        let mut rows = Vec::new();
        loop {
            let search = queue.search(&self.conditions.filter().cursor(cursor)).limit(left.min(PAGE) as u32);
            let page = if self.oldest_first { search.oldest_first() } else { search }.await?;
            for job in &page.jobs {
                if self.json {
                    output::print_json(&RecordFields::of(job))?;
                } else {
                    rows.push(jobs::row(job.row(), job.status().to_string()));
                }
            }
            left -= page.jobs.len() as u64;
            cursor = page.cursor;
            if cursor.is_none() || left == 0 {
                break;
            }
        }
        if !self.json {
            output::print(&table::render(jobs::header("STATUS"), rows))?;
        }
        if cursor.is_some() {
            output::note("There may be more; raise --limit, or pass --all.");
        }
        Ok(())
    }
}
