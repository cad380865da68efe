//! Random workflows, with a crash at every point, end as a model with no crashes says.
//!
//! QUAYSTORE_WORKFLOW_SEEDS sets how many programs are tried.

mod support;

use fastrand::Rng;
use quaystore_core::workflow::{self, ReadRun, Reply, RunDetails, RunStatus};
use serde_json::{Map, Value, json};
use support::{
    Bench, name,
    passes::{self, Crash, Driver, Op, Program, advance, flow_name, signal},
};

const HOUR: i64 = 3_600_000;

/// Makes programs in which every call has a name of its own.
struct Author {
    random: Rng,
    calls: usize,
    /// The root's waits that have no timeout, and so get a signal, and those that get theirs too late.
    signalled: Vec<String>,
    timed_out: Vec<String>,
}

impl Author {
    fn some<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.random.usize(1..=most)).map(|_| make(self)).collect()
    }

    fn program(&mut self, depth: usize) -> Program {
        let most = if depth == 0 { 3 } else { 1 };
        let mut stages = self.some(most, |this| this.some(most, |this| this.some(2, |this| this.call(depth))));
        if depth > 0 && self.random.u8(..4) == 0 {
            stages.push(vec![vec![("throw".to_owned(), Op::Throw)]]);
        }
        stages
    }

    fn call(&mut self, depth: usize) -> (String, Op) {
        self.calls += 1;
        let called = format!("c{}", self.calls);
        let fails = self.random.choice([0, 0, 0, 1, 2, 3]).unwrap();
        let op = match self.random.u8(..9) {
            0 => Op::Sleep(self.random.i64(..2 * HOUR).max(0)),
            1 if depth == 0 => {
                self.timed_out.push(called.clone());
                Op::Wait(Some(self.random.i64(0..2 * HOUR)))
            }
            2 | 3 if depth == 0 => {
                self.signalled.push(called.clone());
                Op::Wait(None)
            }
            4 if depth < 2 => Op::Child(self.program(depth + 1)),
            5 if depth < 1 => Op::Children(self.some(3, |this| this.program(depth + 1))),
            6 | 7 => Op::Transaction(fails),
            _ => Op::Step(fails),
        };
        (called, op)
    }
}

/// What a program gives, unless it throws. It adds the transactions that commit to `effects`.
fn model(program: &Program, effects: &mut Vec<String>) -> Option<Value> {
    let mut values = Map::new();
    for (called, op) in program.iter().flatten().flatten() {
        let value = match op {
            Op::Step(3) | Op::Transaction(3) => json!({ "caught": "attempt 3" }),
            Op::Step(_) => json!(called),
            Op::Transaction(_) => {
                effects.push(called.clone());
                json!(called)
            }
            Op::Sleep(_) | Op::Wait(Some(_)) => Value::Null,
            Op::Wait(None) => json!({ "name": called, "payload": called }),
            Op::Child(child) => model(child, effects).unwrap_or(json!({ "caught": "thrown" })),
            Op::Children(children) => {
                let failed = json!({ "ok": false, "error": "thrown" });
                let ending =
                    |child| model(child, effects).map_or(failed.clone(), |value| json!({ "ok": true, "value": value }));
                children.iter().map(ending).collect()
            }
            Op::Throw => return None,
        };
        values.insert(called.clone(), value);
    }
    Some(values.into())
}

fn read(bench: &mut Bench) -> RunDetails {
    bench.run(ReadRun { queue: flow_name(), id: name("root") }).unwrap()
}

/// Plays a seed's program to its end, with a crash at each point that `crashes` picks. Gives how many points there were.
fn play(bench: &mut Bench, seed: u64, mut crashes: impl FnMut(usize) -> bool) -> usize {
    let tables = ["effects", "quaystore_jobs", "quaystore_runs", "quaystore_journal", "quaystore_inbox"];
    tables.iter().for_each(|table| _ = bench.connection.execute(&format!("DELETE FROM {table}"), []).unwrap());
    let mut author = Author { random: Rng::with_seed(seed), calls: 0, signalled: Vec::new(), timed_out: Vec::new() };
    let program = author.program(0);
    let Author { mut random, signalled, timed_out, .. } = author;
    passes::start(bench, "root", &program);

    let mut sender = random.fork();
    let mut points = 0;
    let mut stalled = None;
    for round in 0.. {
        assert!(round < 5_000, "seed {seed} does not end: {:?}", read(bench));
        let mut at_point = |bench: &mut Bench| {
            if let Some(called) = sender.choice(&signalled).filter(|_| sender.u8(..8) == 0) {
                signal(bench, "root", called, Some("once"));
            }
            points += 1;
            if crashes(points) { Err(Crash) } else { Ok(()) }
        };
        if let Some(mut driver) = Driver::claim(bench) {
            if driver.run(bench, &mut random, &mut at_point).is_err() {
                stalled = driver.last_write;
            }
            continue;
        }
        let run = read(bench);
        if run.run.status != RunStatus::Running && run.run.status != RunStatus::Waiting {
            break;
        }
        for step in
            run.steps.iter().filter(|step| timed_out.contains(&step.name.to_string()) && step.finished_at.is_some())
        {
            signal(bench, "root", &step.name, None);
        }
        if let Some(called) = random.choice(&signalled) {
            signal(bench, "root", called, Some("once"));
        }
        bench.now += HOUR;
        // The process had only stalled, and wakes once its claim has lapsed.
        if let Some(write) = stalled.take() {
            assert!(
                matches!(advance(bench, &write, true), Reply::Lost | Reply::Loaded(_) | Reply::Refused(_)),
                "seed {seed}"
            );
        }
    }

    let mut expected_effects = Vec::new();
    let expected = model(&program, &mut expected_effects);
    let run = read(bench).run;
    let result = run.result.as_deref().map(|text| serde_json::from_str::<Value>(text).unwrap());
    assert_eq!(result, expected, "seed {seed}: {:?}", run.error);
    let mut effects = bench.connection.prepare("SELECT name FROM effects ORDER BY name").unwrap();
    let effects: Vec<String> = effects.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
    expected_effects.sort();
    assert_eq!(effects, expected_effects, "seed {seed}");
    points
}

fn bench_with_effects() -> Bench {
    let bench = Bench::new();
    bench.connection.execute("CREATE TABLE effects (name)", []).unwrap();
    bench
}

#[test]
fn a_run_ends_as_the_model_does_wherever_it_crashes() {
    let seeds = std::env::var("QUAYSTORE_WORKFLOW_SEEDS").map_or(20, |seeds| seeds.parse().unwrap());
    let mut crashes = 0;
    for seed in 0..seeds {
        let bench = &mut bench_with_effects();
        let points = play(bench, seed, |_| false);
        for crash_at in 1..=points {
            // Three crashes are fewer than would end a run that makes no progress.
            play(bench, seed, |point| [crash_at, crash_at + 2 + crash_at % 7, 2 * crash_at + 9].contains(&point));
        }
        crashes += points;
    }
    assert!(crashes as u64 > 20 * seeds, "only {crashes} points were tried");
}

/// Each pass crashes at its `nth` point. Gives the run once it has ended.
fn crash_every_pass(program: &Program, nth: usize) -> (RunDetails, usize) {
    let bench = &mut bench_with_effects();
    passes::start(bench, "root", program);
    for passes in 0..100 {
        bench.now += 9 * HOUR;
        // The first claim takes a lapsed one back, which may leave the run to a backoff.
        let driver = Driver::claim(bench).or_else(|| {
            bench.now += 9 * HOUR;
            Driver::claim(bench)
        });
        let Some(mut driver) = driver else { return (read(bench), passes) };
        let mut points = 0..;
        let mut at_point = |_: &mut Bench| if points.next() == Some(nth) { Err(Crash) } else { Ok(()) };
        let _ = driver.run(bench, &mut Rng::with_seed(0), &mut at_point);
    }
    panic!("the run does not end");
}

#[test]
fn a_run_that_keeps_crashing_fails_unless_it_makes_progress() {
    let program = vec![vec![(0..20).map(|n| (n.to_string(), Op::Step(0))).collect()]];
    let (stuck, passes) = crash_every_pass(&program, 2);
    assert_eq!((stuck.run.status, passes), (RunStatus::Failed, 5));
    let (slow, passes) = crash_every_pass(&program, 5);
    assert_eq!(slow.run.status, RunStatus::Done);
    assert!(passes >= 20);
}

#[test]
fn a_child_that_is_dead_after_its_lapses_ends_its_parents_wait() {
    let bench = &mut bench_with_effects();
    passes::start(bench, "root", &vec![vec![vec![("c".to_owned(), Op::Child(Vec::new()))]]]);
    let _ = Driver::claim(bench).unwrap().run(bench, &mut Rng::with_seed(0), &mut |_| Ok(()));
    for _ in 0..5 {
        assert!((0..2).any(|_| {
            bench.now += HOUR;
            Driver::claim(bench).is_some()
        }));
    }
    bench.now += HOUR;
    Driver::drain(bench);
    assert!(read(bench).run.result.unwrap().contains("caught"));
}

#[test]
fn a_journal_and_an_inbox_stop_at_ten_thousand() {
    let bench = &mut bench_with_effects();
    passes::start(bench, "root", &vec![vec![(0..10_001).map(|n| (n.to_string(), Op::Step(0))).collect()]]);
    for _ in 0..10_000 {
        assert!(signal(bench, "root", "s", None));
    }
    let more = workflow::Signal {
        queue: flow_name(),
        id: name("root"),
        name: name("s"),
        payload: passes::payload(&0),
        dedupe_key: None,
    };
    assert!(bench.try_run(more).unwrap_err().to_string().contains("is full"));
    Driver::drain(bench);
    let run = read(bench);
    assert_eq!(run.steps.len(), 10_000);
    assert!(run.run.error.unwrap().starts_with("\"10000\" would take the run's journal past 10,000 calls"));
}
