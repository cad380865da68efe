//! Stats in Prometheus's text format. Hot keys and lock names are left out, since each new one would
//! make a new series.

use quaystore::stats::{QueueStats, Stats};

/// Every metric, without the last newline.
pub fn render(stats: &Stats) -> String {
    let queues = || stats.queues.iter().map(|queue| (queue_labels(queue), queue));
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
    ]
    .join("\n")
}

fn gauge(name: &str, help: &str, samples: impl IntoIterator<Item = (String, impl std::fmt::Display)>) -> String {
    let samples = samples.into_iter().map(|(labels, value)| match &*labels {
        "" => format!("\nquaystore_{name} {value}"),
        _ => format!("\nquaystore_{name}{{{labels}}} {value}"),
    });
    format!("# HELP quaystore_{name} {help}\n# TYPE quaystore_{name} gauge{}", samples.collect::<String>())
}

fn queue_labels(queue: &QueueStats) -> String {
    format!("{},outbox=\"{}\"", label("queue", &queue.name), queue.outbox)
}

fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
