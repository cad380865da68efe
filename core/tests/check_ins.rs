//! What a worker counts and when it checks in, on real SQLite. Batches and reports travel as JSON, as a tab's do.

mod support;

use quaystore_core::{
    ErrorText,
    queue::{Claim, EnqueueOptions, Outcome},
    worker::{BatchReport, Ending, Now, Options, Planner, Settled, Step, Verb, Worker, WorkerBatch},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use support::{Bench, name};

struct Scene {
    bench: Bench,
    worker: Worker,
    now: f64,
    /// The claims so far, by their tickets.
    claims: Vec<Claim>,
    /// When each check-in was sent.
    check_ins: Vec<f64>,
}

fn through_json<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_value(json!(value)).unwrap()
}

impl Scene {
    fn new(auto_start: bool) -> Self {
        let options = Options { monitor_id: Some(1), prefetch: Some(0), ..Options::default() };
        let planner = Planner::new(name("q"), None, 9, 5_000).unwrap().with(options).unwrap();
        let worker = Worker::new(planner, auto_start, Now { real: 0.0, store: 0.0 });
        let mut scene = Self { bench: Bench::new(), worker, now: 0.0, claims: Vec::new(), check_ins: Vec::new() };
        scene.work();
        scene
    }

    fn now(&self) -> Now {
        Now { real: self.now, store: self.now }
    }

    fn commit(&mut self, batch: &WorkerBatch) -> BatchReport {
        if !json!(batch)["check_in"].is_null() {
            self.check_ins.push(self.now);
        }
        self.bench.now = self.now as i64;
        let report = through_json(&self.bench.run(through_json(batch)).0);
        self.claims.extend(report.claims());
        report
    }

    /// Steps until the worker has nothing to do at this time, and gives that step.
    fn work(&mut self) -> Step {
        for _ in 0..100 {
            let step = self.worker.step(self.now());
            if let Some(batch) = &step.plan.batch {
                let report = self.commit(batch);
                self.worker.reported(&report, self.now());
            } else if step.plan.start.is_empty() {
                return step;
            }
            self.worker.resume_starts();
        }
        panic!("the worker does not come to rest");
    }

    fn work_until(&mut self, end: f64) {
        while let Some(at) = self.work().again_at.filter(|at| *at <= end) {
            assert!(at > self.now, "the worker spins");
            self.now = at;
        }
        self.now = end;
    }

    fn enqueue(&mut self, count: usize, max_attempts: i64) {
        self.bench.now = self.now as i64;
        self.bench.enqueue("q", count, EnqueueOptions { max_attempts: Some(max_attempts), ..Default::default() });
        self.worker.woken(self.now());
    }

    fn returns(&mut self, ticket: u64) {
        self.worker.finished(ticket, Ending::Returned(Ok(None)), Settled::No, self.now());
    }

    /// Stops the worker, which gives back what still runs.
    fn stop(&mut self) {
        self.worker.stop(self.now + 1.0, self.now());
        self.work_until(self.now + 1.0);
        assert!(self.work().stopped);
    }

    /// The three named columns of the running totals.
    fn totals(&self, columns: &str) -> (i64, i64, i64) {
        let sql = format!("SELECT {columns} FROM quaystore_totals ORDER BY minute DESC LIMIT 1");
        self.bench.connection.query_row(&sql, [], |row| row.try_into()).unwrap()
    }

    fn ends(&self) -> (i64, i64, i64) {
        self.totals("done, failed, dead")
    }

    /// How many jobs the worker's row says that it runs, if it has a row.
    fn running(&self) -> Option<i64> {
        self.bench.connection.query_row("SELECT max(running) FROM quaystore_workers", [], |row| row.get(0)).unwrap()
    }
}

#[test]
fn a_worker_checks_in_within_three_seconds_of_news_and_otherwise_with_its_sweeps() {
    let mut scene = Scene::new(true);
    scene.work_until(31_000.0);
    assert_eq!(scene.running(), Some(0));
    scene.enqueue(1, 1);
    scene.work_until(61_000.0);
    assert_eq!(scene.running(), Some(1));
    scene.returns(0);
    scene.work_until(95_000.0);
    assert_eq!(scene.running(), Some(0));
    assert_eq!(scene.check_ins, [0.0, 30_000.0, 33_000.0, 60_000.0, 63_000.0, 90_000.0]);
}

#[test]
fn a_worker_that_neither_claims_nor_runs_jobs_never_checks_in() {
    let mut scene = Scene::new(false);
    scene.work_until(100_000.0);
    scene.stop();
    assert_eq!(scene.check_ins, [0.0; 0]);
}

#[test]
fn a_stopping_worker_keeps_its_row_while_a_job_runs_and_then_sends_its_last_counts() {
    let mut scene = Scene::new(true);
    scene.enqueue(1, 1);
    scene.work_until(3_000.0);
    scene.worker.stop(100_000.0, scene.now());
    scene.work_until(34_000.0);
    assert_eq!(scene.running(), Some(1));
    scene.returns(0);
    assert!(scene.work().stopped);
    assert_eq!(scene.check_ins, [0.0, 3_000.0, 33_000.0, 34_000.0]);
    assert_eq!((scene.ends(), scene.running()), ((1, 0, 0), None));
}

#[test]
fn a_stop_waits_only_a_moment_for_its_last_check_in() {
    let mut scene = Scene::new(true);
    scene.work_until(1_000.0);
    scene.worker.stop(100_000.0, scene.now());
    let step = scene.worker.step(scene.now());
    assert!(step.plan.batch.is_some() && !step.stopped);
    assert_eq!(step.again_at, Some(1_250.0));
    scene.now = 1_250.0;
    assert!(scene.worker.step(scene.now()).stopped);
}

#[test]
fn a_drain_ends_with_its_counts_stored() {
    let mut scene = Scene::new(false);
    scene.enqueue(1, 1);
    scene.worker.drain(100_000.0, scene.now());
    scene.work();
    scene.returns(0);
    assert_eq!(scene.work().drained.len(), 1);
    assert_eq!(scene.ends(), (1, 0, 0));
}

#[test]
fn each_way_for_a_handler_to_end_is_counted() {
    let error = || ErrorText::new("declined");
    let mut scene = Scene::new(true);
    scene.enqueue(5, 3);
    scene.enqueue(1, 1);
    scene.work();
    let endings = [
        Ending::Returned(Ok(None)),
        Ending::Returned(Ok(None)),
        Ending::Threw(error()),
        Ending::Permanent(error()),
        Ending::NotRun,
        Ending::Threw(error()),
    ];
    for (ticket, ending) in (0..).zip(endings) {
        scene.worker.finished(ticket, ending, Settled::No, scene.now());
    }
    scene.stop();
    assert_eq!(scene.ends(), (2, 3, 2));
}

#[test]
fn each_way_for_a_handler_to_settle_its_own_job_is_counted_whether_or_not_it_saw_that_land() {
    for settled in [Settled::Yes, Settled::Maybe] {
        for (outcome, max_attempts, expected) in [
            (Outcome::Ack(None), 1, (1, 0, 0)),
            (Outcome::Retry(None, Some(9_000)), 2, (0, 1, 0)),
            (Outcome::Retry(None, None), 1, (0, 1, 1)),
            (Outcome::Fail(None), 2, (0, 1, 1)),
            (Outcome::Release(Some(9_000)), 1, (0, 0, 0)),
        ] {
            let mut scene = Scene::new(true);
            scene.enqueue(1, max_attempts);
            scene.work();
            scene.worker.handler_tried(0, Verb::from(&outcome));
            scene.bench.settle("q", vec![scene.claims[0]], std::slice::from_ref(&outcome));
            scene.worker.finished(0, Ending::Returned(Ok(None)), settled, scene.now());
            scene.stop();
            assert_eq!(scene.ends(), expected, "{outcome:?}, {settled:?}");
        }
    }
}

#[test]
fn waits_and_runs_add_up_with_their_fractions_of_a_millisecond() {
    let mut scene = Scene::new(true);
    scene.now = 100.0;
    scene.enqueue(2, 1);
    scene.now = 130.0;
    scene.enqueue(1, 1);
    scene.now = 140.0;
    scene.work();
    for (ticket, at) in [(0, 140.5), (1, 142.5), (2, 147.0)] {
        scene.now = at;
        scene.returns(ticket);
    }
    scene.stop();
    assert_eq!(scene.totals("waits, wait_ms, longest_wait_ms"), (3, 40 + 40 + 10, 40));
    assert_eq!(scene.totals("runs, run_ms, longest_run_ms"), (3, 10, 7));
}

#[test]
fn a_check_in_whose_answer_is_lost_is_sent_again_and_counted_once() {
    let mut scene = Scene::new(true);
    scene.enqueue(2, 1);
    scene.work();
    scene.returns(0);
    scene.work_until(2_999.0);
    scene.now = 3_000.0;
    let batch = scene.worker.step(scene.now()).plan.batch.unwrap();
    scene.commit(&batch);
    assert_eq!(scene.ends(), (1, 0, 0));
    scene.worker.failed("the connection broke", scene.now());
    scene.work_until(3_500.0);
    scene.returns(1);
    scene.work();
    scene.stop();
    assert_eq!(scene.check_ins, [0.0, 3_000.0, 3_500.0, 3_500.0]);
    assert_eq!((scene.ends(), scene.running()), ((2, 0, 0), None));
}
