//! Every kind of backlog, and the operations that work one off.

use quaystore_core::{
    Name, lock, notify,
    queue::{self, EnqueueOptions, Filter, Move, OnDead, Outcome, Settings},
    rate::{Rate, RateLimit},
    schedule, stream,
};
use serde_json::json;

use crate::{
    scene::{Action, DAY, Scene, check_in, delayed, fair, history, keyed, ordered, other_flow, small, with_meta},
    support::{self, name},
};

/// Each is built at the time 0, and is then met a day later.
pub const BACKLOGS: &[Action] = &[
    ("ready jobs", |scene| scene.fill("q", |_| EnqueueOptions::default())),
    ("another queue's jobs", |scene| scene.fill("other", |_| EnqueueOptions::default())),
    ("jobs that fall due", |scene| scene.fill("q", |_| delayed(9))),
    ("jobs that expire", |scene| scene.fill("q", |_| EnqueueOptions { expires_in_ms: Some(9), ..Default::default() })),
    ("keyed jobs that expire", |scene| {
        scene.configure(ordered());
        scene.fill("q", |n| EnqueueOptions { expires_in_ms: Some(9), ..keyed(&n.to_string()) });
    }),
    ("claims that lapse", |scene| {
        scene.fill("q", |n| EnqueueOptions { max_attempts: Some(1 + 2 * (n as i64 % 2)), ..Default::default() });
        scene.claim_all();
    }),
    ("dead jobs past their retention, half of them blocking", |scene| {
        scene.configure(Settings { on_dead: Some(OnDead::Block), dead_retention_ms: Some(Some(9)), ..ordered() });
        scene.fill("q", |n| if n % 2 == 0 { keyed(&n.to_string()) } else { EnqueueOptions::default() });
        let claims = scene.claim_all();
        scene.bench.settle("q", claims, &[Outcome::Fail(None)]);
    }),
    ("results that lapse", |scene| {
        scene.configure(Settings { result_ttl_ms: Some(Some(9)), ..Default::default() });
        scene.fill("q", |_| EnqueueOptions::default());
        let claims = scene.claim_all();
        scene.bench.settle("q", claims, &[Outcome::Ack(Some(scene.payload.clone()))]);
    }),
    ("one key's jobs", |scene| {
        scene.configure(Settings { max_running_per_key: Some(Some(1)), ..Default::default() });
        scene.fill("q", |_| keyed("hot"));
    }),
    ("keys behind delayed heads", |scene| {
        scene.configure(ordered());
        scene.fill("q", |n| EnqueueOptions { delay_ms: Some(9 * DAY), ..keyed(&n.to_string()) });
        scene.fill("q", |n| keyed(&n.to_string()));
    }),
    ("keys whose rates ease", |scene| {
        scene.configure(Settings { rate_per_key: Some(Rate::new(1, 9).ok()), ..Default::default() });
        scene.fill("q", |n| keyed(&n.to_string()));
        scene.fill("q", |n| keyed(&n.to_string()));
        let claims = scene.claim_all();
        scene.bench.settle("q", claims, &[Outcome::Ack(None)]);
    }),
    ("starts from the future", |scene| {
        scene.configure(Settings { rate_per_key: Some(Rate::new(1, 9).ok()), ..Default::default() });
        scene.fill("q", |n| keyed(&n.to_string()));
        scene.bench.now = 999 * DAY;
        let claims = scene.claim_all();
        scene.bench.settle("q", claims, &[Outcome::Ack(None)]);
    }),
    ("history", |scene| scene.fill_history(9 * DAY)),
    ("history that expires", |scene| scene.fill_history(9)),
    ("dead jobs that retire to the history", |scene| {
        scene.configure(Settings { dead_retention_ms: Some(Some(9)), ..history(9 * DAY) });
        scene.fill("q", |_| EnqueueOptions::default());
        let claims = scene.claim_all();
        scene.bench.settle("q", claims, &[Outcome::Fail(None)]);
    }),
    ("the notes of jobs that 0.1 has ended", |scene| {
        scene.fill("q", |_| with_meta());
        scene.bench.connection.execute("DELETE FROM quaystore_jobs", []).unwrap();
    }),
    ("many keys that take turns", |scene| {
        scene.configure(fair());
        scene.fill("q", |n| keyed(&n.to_string()));
    }),
    ("a fair queue's one key, ahead of jobs with none", |scene| {
        scene.configure(fair());
        scene.fill("q", |_| keyed("hot"));
        scene.fill("q", |_| EnqueueOptions::default());
    }),
    ("a fair and ordered queue's one key", |scene| {
        scene.configure(Settings { fair: Some(true), ..ordered() });
        scene.fill("q", |_| keyed("hot"));
    }),
    ("old workers and their totals", |scene| {
        scene.bench.now = -DAY;
        for n in 0..scene.size {
            scene.bench.run(support::batch(&n.to_string(), check_in(n + 1, false)));
        }
    }),
    ("runs that are ready", |scene| scene.fill_runs(other_flow())),
    ("runs past their retention", |scene| {
        scene.fill_runs(other_flow());
        let end = "DELETE FROM quaystore_jobs; UPDATE quaystore_runs SET state = 'done', finished_at = 0, due_at = 9";
        scene.bench.connection.execute_batch(end).unwrap();
    }),
    ("schedules that fall due", Scene::fill_schedules),
    ("schedules from the future", |scene| {
        scene.bench.now = 999 * DAY;
        scene.fill_schedules();
    }),
    ("events, notifications, locks and limiters", |scene| {
        let payloads = vec![scene.payload.clone(); scene.size];
        scene.bench.run(stream::Publish { stream: name("s"), key: None, payloads });
        for n in (0..scene.size).map(|n| name(&n.to_string())) {
            scene.bench.run(notify::Notify { channel: n.clone(), payload: small() });
            scene.bench.run(lock::TryLock::new(n.clone(), n.clone(), 9).unwrap());
            scene.bench.run(RateLimit { name: n, rate: Rate::new(1, 9).unwrap() });
        }
    }),
];

/// Each of these works a backlog off, so each gets a database of its own.
pub const UPKEEP: &[Action] = &[
    ("a direct claim", |scene| drop(scene.bench.claim("q", 2))),
    ("a worker", |scene| {
        let batch = json!({ "slots": 2, "ahead": 500, "sweep": true, "holder": "owner" });
        loop {
            let report = json!(scene.bench.run(support::batch("q", batch.clone())).0);
            if report["claims"] != json!([]) || !scene.bench.effects.cut_short {
                break;
            }
        }
        scene.bench.run(queue::LapseAbandoned { live_tabs: None });
    }),
    ("a step of each change to all that match", |Scene { bench, .. }| {
        let later = queue::Action::Move(Move::new(Some(9), None, Some(1)).unwrap());
        for action in [queue::Action::Redrive, later, queue::Action::Purge] {
            bench.run(queue::Where::new(name("q"), Filter { all: true, ..Default::default() }, action).unwrap());
        }
    }),
    ("a sweep and a tick", |scene| {
        scene.bench.run(queue::Sweep(name("q")));
        scene.bench.run(queue::Sweep(Name::workflow("other").unwrap()));
        scene.bench.run(schedule::Tick);
    }),
];
