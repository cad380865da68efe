//! `locks`: who holds what.

use clap::Args;
use quaystore::stats::Stats;

use crate::{database::Database, failure::Result, output, table, time};

/// The arguments of `locks`.
#[derive(Args)]
pub struct Locks {
    /// Print each lock as a line of JSON
    #[arg(long)]
    json: bool,
}

impl Locks {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let stats = database.open().await?.stats().await?;
        if self.json { stats.locks.iter().try_for_each(output::print_json) } else { output::print(&table(&stats)) }
    }
}

/// The held locks, as a table.
pub fn table(stats: &Stats) -> String {
    let rows = stats.locks.iter().map(|lock| {
        let left = lock.expires_at.duration_since(stats.at).unwrap_or_default();
        [lock.name.clone(), lock.owner.clone(), lock.token.to_string(), time::show_duration(left)]
    });
    table::render(["LOCK", "OWNER", "TOKEN", "EXPIRES IN"], rows)
}
