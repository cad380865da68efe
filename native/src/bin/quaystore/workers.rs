//! `workers`: which workers are alive.

use clap::Args;
use quaystore::stats::WorkerInfo;

use crate::{
    database::Database,
    failure::Result,
    output,
    table::{self, or_dash, queue_cell},
    time::{epoch_ms, show_instant},
};

/// The arguments of `workers`.
#[derive(Args)]
pub struct Workers {
    /// Print each worker as a line of JSON
    #[arg(long)]
    json: bool,
}

impl Workers {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let workers = database.open().await?.workers().await?;
        if self.json {
            return workers.iter().try_for_each(output::print_json);
        }
        let header = ["WORKER", "QUEUE", "HOST", "PROCESS", "RUNNING", "CONCURRENCY", "STARTED", "LAST SEEN"];
        output::print(&table::render(header, workers.into_iter().map(row)))
    }
}

fn row(worker: WorkerInfo) -> [String; 8] {
    [
        worker.name,
        queue_cell(&worker.queue, worker.outbox, worker.workflow),
        worker.host,
        or_dash(worker.process.map(|id| id.to_string())),
        worker.running.to_string(),
        worker.concurrency.to_string(),
        show_instant(epoch_ms(worker.started_at)),
        show_instant(epoch_ms(worker.last_seen_at)),
    ]
}
