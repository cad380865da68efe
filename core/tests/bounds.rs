//! No commit costs more for a larger backlog, and working through one costs in proportion to its size.
//!
//! Every operation is run against every kind of backlog at two sizes, ten times apart. Cost is counted in rows and
//! bytes, never in time. A statement that none of them reaches fails the test, unless it is listed as bulk.

mod support;

use std::collections::{BTreeMap, BTreeSet};

use quaystore_core::{
    Name, Payload, dashboard, due, lock, monitoring, notify,
    queue::{
        self, EnqueueOptions, Filter, JobState, JobStatus, Move, OnDead, OnDuplicate, Order, Outcome, Queue,
        QueueOptions, Settings,
    },
    rate::{Rate, RateLimit},
    receipt, schedule, schema, stream, workflow,
};
use serde_json::json;
use support::{
    Bench, Cost, name,
    passes::{self, Driver, Op, flow, flow_name},
};

const DAY: i64 = 86_400_000;
const POLICY: dashboard::Policy = dashboard::Policy { is_read_only: false, is_redacting: false, max_payload_bytes: 9 };

/// What a caller asks for by name, and whose cost the manual's table of limits states.
const BULK: &[&str] = &[
    "held::DROP_ALL_CHECKS",
    "held::FREE_ALL",
    "keyless::CREATE_INDEX",
    "manage::LIST",
    "rate::FORGET",
    "read::COUNT_ENDED",
    "read::HOT_KEYS",
    "read::OVERDUE",
    "read::RUNNING_TOTALS",
    "redrive::REDRIVE_ALL",
    "stream::TRIM",
];

struct Scene {
    bench: Bench,
    size: usize,
    payload: Payload,
}

fn keyed(key: &str) -> EnqueueOptions {
    EnqueueOptions { key: Some(name(key)), ..Default::default() }
}

fn delayed(delay_ms: i64) -> EnqueueOptions {
    EnqueueOptions { delay_ms: Some(delay_ms), ..Default::default() }
}

fn small() -> Payload {
    support::payloads(1).remove(0)
}

fn handle(queue: &str) -> Queue {
    Queue::new(name(queue), QueueOptions::default()).unwrap()
}

fn other_flow() -> Queue {
    workflow::handle("other", QueueOptions::default(), None, None).unwrap()
}

fn ordered() -> Settings {
    Settings { ordered: Some(true), ..Default::default() }
}

fn with_meta() -> EnqueueOptions {
    EnqueueOptions { meta: queue::Meta::encoded("{}".to_owned()).ok(), ..Default::default() }
}

fn fair() -> Settings {
    Settings { fair: Some(true), ..Default::default() }
}

fn history(ms: i64) -> Settings {
    Settings { history_ms: Some(Some(ms)), ..Default::default() }
}

/// The batch of a worker that has done one job.
fn check_in(id: usize, is_last: bool) -> serde_json::Value {
    let counts = [1, 0, 0, 1, 1, 1, 1, 1, 1];
    json!({ "check_in": { "id": id, "number": 1, "concurrency": 1, "running": 0, "counts": counts, "is_last": is_last } })
}

impl Scene {
    /// Adds a job for each number up to the scene's size.
    fn fill(&mut self, queue: &str, options: impl Fn(usize) -> EnqueueOptions) {
        let mut batch = queue::Enqueue::new(handle(queue));
        (0..self.size).for_each(|n| batch.add(vec![self.payload.clone()], options(n)).unwrap());
        self.bench.run(batch);
    }

    fn configure(&mut self, settings: Settings) {
        self.bench.run(queue::Configure::new(name("q"), settings).unwrap());
    }

    fn claim_all(&mut self) -> Vec<queue::Claim> {
        std::iter::repeat_with(|| self.bench.claim("q", 10_000))
            .take_while(|claims| !claims.is_empty())
            .flatten()
            .collect()
    }

    fn fill_history(&mut self, ms: i64) {
        self.configure(history(ms));
        self.fill("q", |_| EnqueueOptions { key: Some(name("hot")), ..with_meta() });
        let claims = self.claim_all();
        self.bench.settle("q", claims, &[Outcome::Ack(None)]);
        self.bench.enqueue("q", 2, EnqueueOptions::default());
    }

    fn schedule(&mut self, called: &str, spec: &str, payload: Payload, job: EnqueueOptions) {
        let definition = schedule::Definition {
            spec: spec.to_owned(),
            time_zone: None,
            missed: schedule::Missed::Once,
            queue: handle("ticks"),
            payload,
            job,
        };
        self.bench.run(schedule::Register::new(name(called), definition, |_, _| Some(0)).unwrap());
    }

    fn fill_runs(&mut self, workflow: Queue) {
        let run = (self.payload.clone(), workflow::StartOptions::default());
        self.bench.run(workflow::Start::new(workflow, vec![run; self.size]).unwrap());
    }

    fn fill_schedules(&mut self) {
        (0..self.size)
            .for_each(|n| self.schedule(&n.to_string(), "@every 1d", self.payload.clone(), Default::default()));
    }
}

type Action = (&'static str, fn(&mut Scene));

/// Each is built at the time 0, and is then met a day later.
const BACKLOGS: &[Action] = &[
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
const UPKEEP: &[Action] = &[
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

/// These run on each backlog before it is worked off.
const CALLS: &[Action] = &[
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

/// Runs that wait in every way, fail, are retried, are cancelled and expire.
fn live_runs(bench: &mut Bench) {
    let in_turn = |ops: Vec<Op>| vec![vec![ops.into_iter().enumerate().map(|(n, op)| (n.to_string(), op)).collect()]];
    let waits = in_turn(vec![Op::Wait(None)]);
    let children = Op::Children(vec![in_turn(vec![Op::Throw]), waits.clone()]);
    passes::start(bench, "r", &in_turn(vec![Op::Wait(None), Op::Wait(None), Op::Sleep(0), Op::Step(0), children]));
    passes::start(bench, "fails", &in_turn(vec![Op::Child(in_turn(vec![Op::Throw])), Op::Throw]));
    passes::start(bench, "step", &in_turn(vec![Op::Step(9), Op::Throw]));
    passes::start(bench, "parent", &in_turn(vec![Op::Child(waits)]));
    // A pass that crashes.
    Driver::claim(bench);
    let began_at = bench.now;
    for (signal, dedupe_key) in [("0", None), ("1", Some("d")), ("2", None), ("3", None)] {
        bench.now += DAY / 24;
        Driver::drain(bench);
        passes::signal(bench, "r", signal, dedupe_key);
    }
    let of = |id: &str| (flow_name(), name(id));
    let run = bench.run(workflow::ReadRun { queue: flow_name(), id: name("r") }).unwrap();
    let child = &run.steps[4].children.as_ref().unwrap().ids[0];
    for (queue, id) in [child, "fails", "step"].map(of) {
        bench.run(workflow::ReadRun { queue: queue.clone(), id: id.clone() });
        let _ = bench.try_run(workflow::ReadRunResult { queue: queue.clone(), id: id.clone() });
        assert!(bench.run(workflow::RetryRun { queue, id }));
    }
    Driver::drain(bench);
    bench.run(workflow::CancelRun { queue: flow_name(), id: name("parent") });
    bench.run(queue::FindEnded { queue: flow_name(), ids: None });
    let of_runs = schedule::Definition {
        spec: "@every 1h".to_owned(),
        time_zone: None,
        missed: schedule::Missed::Once,
        queue: flow(),
        payload: small(),
        job: EnqueueOptions::default(),
    };
    bench.run(schedule::Register::new(name("runs"), of_runs, |_, _| Some(0)).unwrap());
    bench.run(schedule::Fire(name("runs")));
    bench.run(schedule::Unschedule(name("runs")));
    bench.now += 99 * DAY;
    bench.run(queue::Sweep(flow_name()));
    bench.now = began_at;
}

fn figures(cost: &Cost) -> [u64; 4] {
    [cost.steps, cost.rows_written, cost.bytes_read, cost.bytes_written]
}

/// For each figure: the most in one commit, and the sum.
type Measured = [(u64, u64); 4];

fn measure(
    backlog: fn(&mut Scene),
    size: usize,
    bytes: usize,
    ran: &mut BTreeSet<&str>,
) -> BTreeMap<&'static str, Measured> {
    let payload = Payload::encoded(format!("\"{}\"", "x".repeat(bytes)), usize::MAX).unwrap();
    let mut measured = BTreeMap::new();
    for (index, upkeep) in UPKEEP.iter().enumerate() {
        let mut scene = Scene { bench: Bench::new(), size, payload: payload.clone() };
        backlog(&mut scene);
        scene.bench.now = DAY;
        scene.bench.seen.clear();
        scene.bench.count_bytes_written();
        for (what, act) in CALLS.iter().filter(|_| index == 0).chain([upkeep]) {
            scene.bench.commits.clear();
            act(&mut scene);
            let of = |figure: usize| scene.bench.commits.iter().map(move |cost| figures(cost)[figure]);
            measured.insert(*what, std::array::from_fn(|figure| (of(figure).max().unwrap(), of(figure).sum())));
        }
        ran.extend(scene.bench.seen.values().map(|seen| seen.sql));
    }
    measured
}

/// Compares the figures from `first_figure` on. Gives the statements that ran.
fn compare(size: usize, bytes: usize, first_figure: usize) -> BTreeSet<&'static str> {
    let mut ran = BTreeSet::new();
    let mut faults = Vec::new();
    for (backlog, build) in BACKLOGS {
        let small = measure(*build, size, bytes, &mut ran);
        for (what, large) in measure(*build, 10 * size, bytes, &mut ran) {
            for (index, figure) in
                ["steps", "rows written", "bytes read", "bytes written"].iter().enumerate().skip(first_figure)
            {
                let ((most_then, sum_then), (most, sum)) = (small[what][index], large[index]);
                // A commit that ends one kind of upkeep may go on to the next, so two steps can share one.
                let slack = 100 + bytes as u64;
                // A claim that has seen every job leaves out its last step, which is much of a small backlog.
                if most > 2 * most_then + slack || sum > 15 * (sum_then + most_then) + slack {
                    faults.push(format!(
                        "{what}, with {backlog}: {figure} went from {most_then} to {most} in one commit, \
                         and from {sum_then} to {sum} in all"
                    ));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    ran
}

#[test]
fn no_commit_grows_with_the_rows_of_a_backlog() {
    let ran = compare(1_500, 1, 0);
    let mut unreached = BTreeSet::new();
    let mut reached = BTreeSet::new();
    for entry in include_str!("../sql/rendered/sqlite.statements.sql").split("\n\n") {
        let (header, sql) = entry.trim().split_once('\n').unwrap();
        let statement = header.trim_start_matches("-- ").split('(').next().unwrap();
        if ran.contains(sql.trim_end_matches(';')) { &mut reached } else { &mut unreached }.insert(statement);
    }
    // Only large values need these. The next test has those for the first, and `workflows.js` for the second.
    reached.extend(["start::PAYLOADS", "journal::ADD_PART"]);
    unreached.retain(|statement| !reached.contains(statement) && !BULK.contains(statement));
    assert!(unreached.is_empty(), "add a backlog or a call that runs each of {unreached:?}");
}

#[test]
fn no_commit_grows_with_the_bytes_of_a_backlog() {
    let ran = compare(24, 400_000, 2);
    assert!(ran.iter().any(|sql| sql.starts_with("SELECT id, payload FROM")), "no large payload was claimed");
}

#[test]
fn a_direct_claim_keeps_its_order_and_its_count_over_many_commits() {
    let mut scene = Scene { bench: Bench::new(), size: 3_000, payload: small() };
    scene.configure(Settings { max_running_per_key: Some(Some(1)), ..Default::default() });
    scene.fill("q", |_| EnqueueOptions { delay_ms: Some(1), priority: 1, ..keyed("hot") });
    let urgent = scene.bench.enqueue("q", 1, EnqueueOptions { priority: 9, ..delayed(2) })[0];
    let last = scene.bench.enqueue("q", 1, EnqueueOptions::default())[0];
    scene.bench.now = 2;
    scene.bench.commits.clear();
    assert_eq!(Vec::from_iter(scene.bench.claim("q", 9).iter().map(|claim| claim.id)), [urgent, 1, last]);
    assert!(scene.bench.commits.len() >= 6);
}

#[test]
fn pages_of_a_list_are_full_however_the_queues_are_mixed() {
    let mut bench = Bench::new();
    let mut ids = Vec::new();
    for (ours, theirs) in [(2, 5_000), (30, 1), (3_000, 20_000), (7, 0)] {
        ids.extend(bench.enqueue("q", ours, if ours == 30 { delayed(9) } else { EnqueueOptions::default() }));
        bench.enqueue("other", theirs, EnqueueOptions::default());
    }
    let running = bench.claim("q", 1)[0].id;
    for (state, ids) in [(None, &ids[..]), (Some(JobState::Pending), &ids[1..])] {
        assert_eq!(ids[0] == running, state.is_none());
        let mut after = None;
        for expected in ids.chunks(500).chain([&[][..]]) {
            let page = bench.run(queue::List { queue: name("q"), state, after, limit: Some(500) });
            assert_eq!(Vec::from_iter(page.iter().map(|job| job.id)), expected);
            after = expected.last().copied();
        }
    }
}
