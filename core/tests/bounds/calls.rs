//! The calls whose cost must not depend on any backlog.

use quaystore_core::{
    Name, dashboard, due, lock, monitoring, notify,
    queue::{self, EnqueueOptions, Filter, JobState, JobStatus, OnDead, OnDuplicate, Order, Outcome, Settings},
    rate::{Rate, RateLimit},
    receipt, schedule, schema, stream, workflow,
};
use serde_json::json;

use crate::{
    runs::live_runs,
    scene::{Action, Scene, check_in, history, ordered, small, with_meta},
    support::{self, name},
};

const POLICY: dashboard::Policy = dashboard::Policy { is_read_only: false, is_redacting: false, max_payload_bytes: 9 };

/// These run on each backlog before it is worked off.
pub const CALLS: &[Action] = &[
    ("reading", |Scene { bench, .. }| {
        bench.run(due::NextDue { served: None });
        bench.run(schema::ReadFormat);
        bench.run(queue::Get { queue: name("q"), id: 1 });
        let _ = bench.try_run(queue::ReadResult { queue: name("q"), id: 1 });
        bench.run(queue::FindEnded { queue: name("q"), ids: Some(vec![1, 2]) });
        bench.run(queue::FindEnded { queue: name("q"), ids: None });
    }),
    ("listing and purging a small queue", |Scene { bench, .. }| {
        bench.enqueue("small", 3, EnqueueOptions::default());
        for state in [None, Some(JobState::Pending), Some(JobState::Processing), Some(JobState::Dead)] {
            bench.run(queue::List { queue: name("small"), state, after: None, limit: Some(2) });
            state.map(|state| bench.run(queue::Purge { queue: name("small"), state, ids: None }));
        }
    }),
    ("enqueuing job after job", |Scene { bench, .. }| {
        for _ in 0..40 {
            bench.enqueue("in a row", 1, EnqueueOptions::default());
        }
    }),
    ("searching", |Scene { bench, .. }| {
        let of_text = Filter { payload: Some("x".into()), ..Default::default() };
        let of_key = Filter { key: Some(name("hot")), ..Default::default() };
        let of_dead = Filter { statuses: Some(vec![JobStatus::Dead]), ..Default::default() };
        for filter in [of_text, of_key, of_dead] {
            for order in [Order::Newest, Order::Oldest] {
                bench.run(queue::Search::new(name("q"), filter.clone(), Some(order), Some(2)).unwrap());
            }
        }
    }),
    ("a job's life", |Scene { bench, .. }| {
        let replace = EnqueueOptions {
            dedupe_key: Some(name("d")),
            on_duplicate: Some(OnDuplicate::Replace),
            ..Default::default()
        };
        bench.run(
            queue::Configure::new(
                name("life"),
                Settings { max_running: Some(Some(99)), rate: Rate::new(99, 9).ok().map(Some), ..Default::default() },
            )
            .unwrap(),
        );
        let ids = bench.enqueue("life", 9, EnqueueOptions::default());
        bench.enqueue("life", 1, EnqueueOptions { max_attempts: Some(1), ..Default::default() });
        bench.enqueue("life", 1, replace);
        let mut claims = bench.claim("life", 11);
        bench.run(queue::Heartbeat::new(name("life"), claims[10], None).unwrap());
        bench.run(queue::KeepAlive(claims[10]));
        bench.settle("life", claims.split_off(8), &[Outcome::Retry(None, None)]);
        bench.settle("life", claims.split_off(6), &[Outcome::Fail(None), Outcome::Release(None)]);
        bench.settle("life", claims.split_off(5), &[Outcome::Ack(None)]);
        bench.settle("life", claims.clone(), &[Outcome::Ack(None)]);
        bench.run(queue::KeepAlive(claims[0]));
        bench.run(queue::Redrive { queue: name("life"), ids: Some(ids.clone()) });
        bench.run(queue::Cancel { queue: name("life"), id: ids[6] });
        bench.run(queue::Purge { queue: name("life"), state: JobState::Pending, ids: Some(ids) });
        bench.run(queue::Pause { queue: name("life"), until: Some(0) });
        bench.run(queue::Resume(name("life")));
    }),
    ("a job's record", |Scene { bench, .. }| {
        bench.run(queue::Configure::new(name("record"), history(9)).unwrap());
        let replace =
            || EnqueueOptions { dedupe_key: Some(name("d")), on_duplicate: Some(OnDuplicate::Replace), ..with_meta() };
        let id = bench.enqueue("record", 1, with_meta())[0];
        bench.enqueue("record", 1, replace());
        let claims = bench.claim("record", 2);
        bench.enqueue("record", 1, replace());
        bench.run(queue::SetProgress(claims[0], queue::JobProgress::encoded("1".to_owned()).unwrap()));
        bench.settle("record", claims, &[Outcome::Ack(None), Outcome::Retry(None, None)]);
        bench.run(queue::ReadJob(id));
        let ids = bench.enqueue("record", 9, EnqueueOptions::default());
        bench.run(queue::Cancel { queue: name("record"), id: ids[8] });
        let neighbours = bench.claim("record", 9);
        bench.settle("record", neighbours, &[Outcome::Ack(None)]);
    }),
    ("a run's life", |Scene { bench, .. }| live_runs(bench)),
    ("searching runs", |Scene { bench, .. }| {
        for statuses in [None, Some(vec![workflow::RunStatus::Waiting])] {
            bench.run(workflow::SearchRuns::new(Name::workflow("other").unwrap(), statuses, None, Some(2)).unwrap());
        }
    }),
    ("the dashboard", |Scene { bench, .. }| {
        let queue = json!({ "kind": "queue", "name": "q" });
        bench
            .run(queue::Configure::new(name("lines"), Settings { on_dead: Some(OnDead::Block), ..ordered() }).unwrap());
        for (read, args) in [
            ("queues", json!({ "most": 20 })),
            ("jobs", json!({ "queue": queue, "limit": 2 })),
            ("jobStatuses", json!({ "ids": [1, 2] })),
            ("preview", json!({ "queue": queue, "action": "delete", "ids": [1, 2] })),
            ("deadGroups", json!({ "queue": queue })),
            ("runStatuses", json!({ "ids": [1, 2] })),
            ("schedules", json!({})),
            ("locks", json!({})),
        ] {
            bench.run(dashboard::Ask::read(read, &args.to_string(), POLICY).unwrap());
        }
    }),
    ("a worker's check-in", |Scene { bench, .. }| {
        bench.run(support::batch("q", check_in(0, true)));
        bench.run(monitoring::ListWorkers);
        bench.run(monitoring::ReadMinutes { queue: name("q"), since: None });
    }),
    ("streams", |Scene { bench, .. }| {
        let consumer = stream::Consumer { stream: name("s"), name: name("c") };
        bench.run(stream::Publish { stream: name("s"), key: None, payloads: vec![small()] });
        bench.run(dashboard::Ask::read("streams", "", POLICY).unwrap());
        bench.run(stream::Follow { consumer: consumer.clone(), after: 0 });
        bench.run(stream::SaveOffset { consumer: consumer.clone(), offset: 1, expected: None });
        bench.run(stream::ResetOffset::new(consumer, 0).unwrap());
        let after = stream::After::Consumer(name("c"));
        bench.run(stream::Read { stream: name("s"), after, limit: 2, tells_of_gaps: true });
    }),
    ("notifications, locks, limiters and receipts", |Scene { bench, size, .. }| {
        bench.run(notify::Notify { channel: name("c"), payload: small() });
        bench.run(notify::ReadNotifications { after: None });
        bench.run(notify::ReadNotifications { after: Some(*size as i64 - 9) });
        let token = bench.run(lock::TryLock::new(name("l"), name("o"), 9).unwrap()).token;
        bench.run(lock::Renew::new(name("l"), token, 9).unwrap());
        bench.run(lock::Release { name: name("l"), token });
        bench.run(RateLimit { name: name("l"), rate: Rate::new(1, 9).unwrap() });
        let of = || receipt::Recall { client: name("tab"), request: 1 };
        bench.run(receipt::Keep { of: of(), reply: String::new(), oldest_open: 1 });
        bench.run(of());
        bench.run(receipt::KeepOnly(Vec::new()));
    }),
    ("a schedule's life", |scene| {
        scene.schedule("n", "@every 1h", small(), EnqueueOptions { dedupe_key: Some(name("d")), ..Default::default() });
        scene.bench.run(schedule::Fire(name("n")));
        scene.bench.run(schedule::Fire(name("n")));
        scene.bench.run(schedule::SetPaused { name: name("n"), paused: true });
        scene.bench.run(schedule::Unschedule(name("n")));
    }),
];
