//! `stats`: the state of the whole store.

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, SystemTime},
};

use clap::Args;
use quaystore::{
    OnDead, Rate, Store,
    stats::{QueueControls, QueueStats, Stats, StreamStats, WorkflowControls, WorkflowStats},
};

use crate::{
    database::Database,
    failure::{Failure, Result},
    locks, output,
    prometheus::{self, Activity},
    table::{self, or_dash},
    time,
};

/// The arguments of `stats`.
#[derive(Args)]
pub struct ShowStats {
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
    /// Print Prometheus's text format
    #[arg(long, conflicts_with = "json")]
    prometheus: bool,
    /// Print them again and again, until interrupted
    #[arg(long)]
    watch: bool,
    /// The time between two readings
    #[arg(long, requires = "watch", default_value = "2s", value_parser = time::positive_duration, value_name = "DURATION")]
    interval: Duration,
}

impl ShowStats {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let store = database.open().await?;
        self.print(&self.read(store).await?)?;
        if !self.watch {
            return Ok(());
        }
        loop {
            tokio::time::sleep(self.interval).await;
            match self.read(store).await {
                Ok(reading) => self.print(&reading)?,
                // An outage is when somebody most wants to keep watching.
                Err(error) => output::note(&format!("error: {error}")),
            }
        }
    }

    async fn read(&self, store: &Store) -> quaystore::Result<(Stats, Activity)> {
        let stats = store.stats().await?;
        Ok((stats, if self.prometheus { Activity::read(store).await? } else { Activity::default() }))
    }

    fn print(&self, (stats, activity): &(Stats, Activity)) -> Result {
        if self.json {
            output::print_json(stats)
        } else if self.prometheus {
            output::print(&prometheus::render(stats, activity))
        } else if self.watch {
            if io::stdout().is_terminal() {
                io::stdout().write_all(b"\x1b[H\x1b[2J").map_err(Failure::of_output)?;
            }
            output::print(&format!("{}\n\n{}\n", time::show_instant(time::epoch_ms(stats.at)), tables(stats)))
        } else {
            output::print(&tables(stats))
        }
    }
}

/// The table of queues, and each of the others that has rows.
fn tables(stats: &Stats) -> String {
    let header = ["QUEUE", "READY", "DELAYED", "RETRYING", "RUNNING", "HELD BACK", "DEAD", "OLDEST", "PAUSED"];
    let queues = table::render(header, stats.queues.iter().map(queue_row));
    let keys = stats.queues.iter().flat_map(|queue| {
        let keys = queue.hot_keys.iter();
        keys.map(|key| [key.key.clone(), queue_name(queue), key.pending.to_string(), key.running.to_string()])
    });
    let overdue = stats.overdue_schedules.iter().map(|late| [late.name.clone(), time::show_duration(late.overdue_by)]);
    let of_queues =
        stats.queues.iter().filter_map(|queue| controls_row(queue_name(queue), &queue_controls(&queue.controls)));
    let of_workflows = stats.workflows.iter().filter_map(|each| {
        controls_row(table::queue_cell(&each.name, false, true), &workflow_controls(&each.controls))
    });
    let others = [
        table::render(
            ["WORKFLOW", "RUNNING", "WAITING", "DONE", "FAILED", "CANCELLED", "OLDEST", "PAUSED"],
            stats.workflows.iter().map(workflow_row),
        ),
        table::render(["QUEUE", "CONTROLS"], of_queues.chain(of_workflows)),
        table::render(["HOT KEY", "QUEUE", "PENDING", "RUNNING"], keys),
        table::render(
            ["STREAM", "HEAD", "LENGTH", "CONSUMER", "OFFSET", "LAG"],
            stats.streams.iter().flat_map(stream_rows),
        ),
        locks::table(stats),
        table::render(["SCHEDULE", "OVERDUE BY"], overdue),
    ];
    others.into_iter().filter(|table| table.contains('\n')).fold(queues, |all, table| format!("{all}\n\n{table}"))
}

fn queue_name(queue: &QueueStats) -> String {
    table::queue_cell(&queue.name, queue.outbox, false)
}

fn paused_cell(is_paused: bool, until: Option<SystemTime>) -> String {
    let until = until.map(|until| format!("until {}", time::show_instant(time::epoch_ms(until))));
    or_dash(until.as_deref().or(is_paused.then_some("yes")))
}

fn queue_row(queue: &QueueStats) -> [String; 9] {
    [
        queue_name(queue),
        queue.ready.to_string(),
        queue.delayed.to_string(),
        queue.retrying.to_string(),
        queue.running.to_string(),
        queue.held_back.to_string(),
        queue.dead.to_string(),
        or_dash(queue.oldest_age.map(time::show_duration)),
        paused_cell(queue.paused, queue.paused_until),
    ]
}

fn workflow_row(workflow: &WorkflowStats) -> [String; 8] {
    [
        workflow.name.clone(),
        workflow.running.to_string(),
        workflow.waiting.to_string(),
        workflow.done.to_string(),
        workflow.failed.to_string(),
        workflow.cancelled.to_string(),
        or_dash(workflow.oldest_age.map(time::show_duration)),
        paused_cell(workflow.paused, workflow.paused_until),
    ]
}

fn show_rate(rate: Rate) -> String {
    format!("{} in {}", rate.limit, time::show_duration(rate.per))
}

fn queue_controls(controls: &QueueControls) -> [Option<String>; 8] {
    [
        controls.ordered.then(|| "ordered".to_owned()),
        (controls.on_dead == OnDead::Block).then(|| "dead jobs block".to_owned()),
        controls.fair.then(|| "fair".to_owned()),
        controls.max_running.map(|most| format!("{most} running")),
        controls.max_running_per_key.map(|most| format!("{most} running per key")),
        controls.rate.map(show_rate),
        controls.rate_per_key.map(|rate| format!("{} per key", show_rate(rate))),
        controls.history.map(|length| format!("history for {}", time::show_duration(length))),
    ]
}

fn workflow_controls(controls: &WorkflowControls) -> [Option<String>; 6] {
    [
        controls.ordered.then(|| "ordered".to_owned()),
        controls.fair.then(|| "fair".to_owned()),
        controls.max_running.map(|most| format!("{most} running")),
        controls.max_running_per_key.map(|most| format!("{most} running per key")),
        controls.rate.map(show_rate),
        controls.rate_per_key.map(|rate| format!("{} per key", show_rate(rate))),
    ]
}

/// There is no row if no control is set.
fn controls_row(name: String, controls: &[Option<String>]) -> Option<[String; 2]> {
    let set: Vec<_> = controls.iter().flatten().map(String::as_str).collect();
    (!set.is_empty()).then(|| [name, set.join(", ")])
}

/// A row for each consumer, or one for the stream alone.
fn stream_rows(stream: &StreamStats) -> Vec<[String; 6]> {
    let row = |[consumer, offset, lag]: [String; 3]| {
        [stream.name.clone(), stream.head.to_string(), stream.length.to_string(), consumer, offset, lag]
    };
    if stream.consumers.is_empty() {
        return vec![row(["-"; 3].map(str::to_owned))];
    }
    stream
        .consumers
        .iter()
        .map(|each| row([each.name.clone(), each.offset.to_string(), each.lag.to_string()]))
        .collect()
}
