//! Stats in Prometheus's text format. Hot keys and lock names are left out, since each new one would
//! make a new series.

use std::fmt::Display;

use quaystore::{
    Result, Store,
    stats::{QueueTotals, Stats, Times, Totals, WorkerInfo},
};

/// What workers have written.
#[derive(Default)]
pub struct Activity {
    totals: Vec<QueueTotals>,
    workers: Vec<WorkerInfo>,
}

impl Activity {
    /// A database that has not been migrated has none.
    pub async fn read(store: &Store) -> Result<Self> {
        if !store.has_additions() {
            return Ok(Self::default());
        }
        Ok(Self { totals: store.totals().await?, workers: store.workers().await? })
    }

    fn counter(&self, name: &str, help: &str, count: fn(&Totals) -> i64) -> String {
        let samples = self.totals.iter().map(|each| (labels_of_totals(each), count(&each.totals)));
        format!("{}{}", heading(name, help, "counter"), lines(name, samples))
    }

    fn summary(&self, name: &str, help: &str, times: fn(&Totals) -> Times) -> String {
        let all = || self.totals.iter().map(|each| (labels_of_totals(each), times(&each.totals)));
        let sums = lines(&format!("{name}_sum"), all().map(|(labels, times)| (labels, times.total.as_secs_f64())));
        let counts = lines(&format!("{name}_count"), all().map(|(labels, times)| (labels, times.count)));
        format!("{}{sums}{counts}", heading(name, help, "summary"))
    }

    fn workers_by_queue(&self) -> impl Iterator<Item = (String, usize)> {
        let by_queue = self.workers.chunk_by(|worker, next| labels_of_worker(worker) == labels_of_worker(next));
        by_queue.map(|workers| (labels_of_worker(&workers[0]), workers.len()))
    }
}

/// Every metric, without the last newline.
pub fn render(stats: &Stats, activity: &Activity) -> String {
    let queues = || stats.queues.iter().map(|queue| (queue_labels(&queue.name, queue.outbox), queue));
    let streams = || stats.streams.iter().map(|stream| (label("stream", &stream.name), stream));
    let jobs = queues().flat_map(|(labels, queue)| {
        let counts = [
            ("ready", queue.ready),
            ("delayed", queue.delayed),
            ("retrying", queue.retrying),
            ("running", queue.running),
            ("held_back", queue.held_back),
            ("dead", queue.dead),
        ];
        counts.map(|(state, count)| (format!("{labels},{}", label("state", state)), count))
    });
    let runs = stats.workflows.iter().flat_map(|workflow| {
        let counts = [
            ("running", workflow.running),
            ("waiting", workflow.waiting),
            ("done", workflow.done),
            ("failed", workflow.failed),
            ("cancelled", workflow.cancelled),
        ];
        counts.map(|(status, count)| {
            (format!("{},{}", label("workflow", &workflow.name), label("status", status)), count)
        })
    });
    let ages = queues().map(|(labels, queue)| (labels, queue.oldest_age.unwrap_or_default().as_secs_f64()));
    let paused = queues().map(|(labels, queue)| (labels, u8::from(queue.paused)));
    let lags = streams().flat_map(|(labels, stream)| {
        stream.consumers.iter().map(move |each| (format!("{labels},{}", label("consumer", &each.name)), each.lag))
    });
    let overdue =
        stats.overdue_schedules.iter().map(|late| (label("schedule", &late.name), late.overdue_by.as_secs_f64()));
    [
        gauge("jobs", "Jobs in each state.", jobs),
        gauge("oldest_job_age_seconds", "How long the oldest ready or held-back job has waited.", ages),
        gauge("queue_paused", "1 while claims are paused.", paused),
        gauge(
            "stream_head",
            "The offset of the newest event.",
            streams().map(|(labels, stream)| (labels, stream.head)),
        ),
        gauge("stream_events", "Events not yet trimmed.", streams().map(|(labels, stream)| (labels, stream.length))),
        gauge("consumer_lag", "Events after a consumer's saved offset.", lags),
        gauge("locks_held", "Locks that are held.", [(String::new(), stats.locks.len())]),
        gauge("schedule_overdue_seconds", "How long ago a schedule should have fired.", overdue),
        gauge("runs", "Runs of workflows that are live or kept, by status.", runs),
        gauge("workers", "Workers that are alive.", activity.workers_by_queue()),
        activity.counter("jobs_done_total", "Jobs that workers have acked.", |totals| totals.done),
        activity.counter("attempts_failed_total", "Attempts that have failed.", |totals| totals.failed),
        activity.counter("jobs_dead_total", "Jobs that have gone dead.", |totals| totals.dead),
        activity.summary("job_wait_seconds", "How long jobs had been ready when claimed.", |totals| totals.wait),
        activity.summary("job_run_seconds", "How long handlers ran.", |totals| totals.run),
    ]
    .join("\n")
}

fn gauge(name: &str, help: &str, samples: impl IntoIterator<Item = (String, impl Display)>) -> String {
    format!("{}{}", heading(name, help, "gauge"), lines(name, samples))
}

fn heading(name: &str, help: &str, kind: &str) -> String {
    format!("# HELP quaystore_{name} {help}\n# TYPE quaystore_{name} {kind}")
}

/// Each line comes after a newline.
fn lines(name: &str, samples: impl IntoIterator<Item = (String, impl Display)>) -> String {
    let line = |(labels, value): (String, _)| match &*labels {
        "" => format!("\nquaystore_{name} {value}"),
        _ => format!("\nquaystore_{name}{{{labels}}} {value}"),
    };
    samples.into_iter().map(line).collect()
}

fn queue_labels(name: &str, is_outbox: bool) -> String {
    format!("{},outbox=\"{is_outbox}\"", label("queue", name))
}

fn labels_of_totals(totals: &QueueTotals) -> String {
    if totals.workflow { label("workflow", &totals.queue) } else { queue_labels(&totals.queue, totals.outbox) }
}

fn labels_of_worker(worker: &WorkerInfo) -> String {
    if worker.workflow { label("workflow", &worker.queue) } else { queue_labels(&worker.queue, worker.outbox) }
}

fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
