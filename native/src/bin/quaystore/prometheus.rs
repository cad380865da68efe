//! Stats in Prometheus's text format. Hot keys and lock names are left out, since each new one would
//! make a new series. Workflows have families of their own, so that every series of a family has the same labels.

use std::fmt::Display;

use quaystore::{
    Result, Store,
    stats::{QueueTotals, Stats, Times, Totals, WorkerInfo, WorkflowStats},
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

    /// Gives that of the workflows, and then that of the queues and outboxes.
    fn split(&self) -> (Self, Self) {
        let (workflow_totals, totals) = self.totals.iter().cloned().partition(|totals| totals.workflow);
        let (workflow_workers, workers) = self.workers.iter().cloned().partition(|worker| worker.workflow);
        (Self { totals: workflow_totals, workers: workflow_workers }, Self { totals, workers })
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
    let (of_workflows, of_queues) = activity.split();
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
        gauge("workers", "Workers that are alive.", of_queues.workers_by_queue()),
        of_queues.counter("jobs_done_total", "Jobs that workers have acked.", |totals| totals.done),
        of_queues.counter("attempts_failed_total", "Attempts that have failed.", |totals| totals.failed),
        of_queues.counter("jobs_dead_total", "Jobs that have gone dead.", |totals| totals.dead),
        of_queues.summary("job_wait_seconds", "How long jobs had been ready when claimed.", |totals| totals.wait),
        of_queues.summary("job_run_seconds", "How long handlers ran.", |totals| totals.run),
        workflow_metrics(&stats.workflows, &of_workflows),
    ]
    .join("\n")
}

fn workflow_metrics(workflows: &[WorkflowStats], activity: &Activity) -> String {
    let workflows = || workflows.iter().map(|workflow| (label("workflow", &workflow.name), workflow));
    let runs = workflows().flat_map(|(labels, workflow)| {
        let counts = [
            ("running", workflow.running),
            ("waiting", workflow.waiting),
            ("done", workflow.done),
            ("failed", workflow.failed),
            ("cancelled", workflow.cancelled),
        ];
        counts.map(|(status, count)| (format!("{labels},{}", label("status", status)), count))
    });
    let ages = workflows().map(|(labels, workflow)| (labels, workflow.oldest_age.unwrap_or_default().as_secs_f64()));
    let paused = workflows().map(|(labels, workflow)| (labels, u8::from(workflow.paused)));
    [
        gauge("runs", "Runs of workflows that are live or kept, by status.", runs),
        gauge("oldest_run_age_seconds", "How long the oldest run that needs only a worker has waited.", ages),
        gauge("workflow_paused", "1 while runs may not begin or resume.", paused),
        gauge("workflow_workers", "Workers of workflows that are alive.", activity.workers_by_queue()),
        activity.counter("runs_done_total", "Runs that workers have finished.", |totals| totals.done),
        activity.counter("runs_failed_total", "Runs that have failed.", |totals| totals.dead),
        activity.summary("pass_wait_seconds", "How long runs had needed a worker when claimed.", |totals| totals.wait),
        activity.summary("pass_run_seconds", "How long passes over runs took.", |totals| totals.run),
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
