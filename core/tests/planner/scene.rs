//! A planner, its clock, and the answers that a database would give it.

use quaystore_core::{
    Name,
    queue::Outcome,
    worker::{BatchReport, Options, Plan, Planner, Settled, WorkerBatch},
};
use serde_json::{Value, json};

pub const LEASE_MS: f64 = 900.0;
pub const SAFETY_POLL_MS: f64 = 5_000.0;
pub const BUNDLE_SIZE: i64 = 3;

pub struct Scene {
    pub planner: Planner,
    pub now: f64,
    last_id: i64,
}

impl Scene {
    /// A worker that has made its first batch, and got `jobs` with ids from 1 and tickets from 0.
    pub fn with(concurrency: i64, jobs: i64) -> Self {
        Self::with_options(concurrency, jobs, Options::default())
    }

    pub fn with_options(concurrency: i64, jobs: i64, options: Options) -> Self {
        let planner = Planner::new(Name::new("name", "q").unwrap(), None, concurrency, SAFETY_POLL_MS as i64).unwrap();
        let slots = concurrency * if options.bundling.is_some() { BUNDLE_SIZE } else { 1 };
        let planner = planner.with(options).unwrap();
        let mut scene = Self { planner, now: 1_000.0, last_id: 0 };
        assert!(scene.plan().idle, "it claims only once told to");
        scene.planner.set_claiming(true, scene.now);
        scene.batch(json!({ "slots": slots, "ahead": 0, "sweep": true, "has_running": false }));
        scene.answer(jobs, json!({}));
        scene
    }

    /// One slot, after `count` handlers that each took `each_ms`, with the next batch about to be planned.
    pub fn after_handlers(count: u64, each_ms: f64) -> Self {
        let mut scene = Self::with(1, 1);
        for ticket in 0..count {
            if ticket > 0 {
                scene.batch(json!({ "slots": 1 }));
                scene.answer(1, json!({}));
            }
            assert_eq!(scene.plan().start, [ticket]);
            scene.now += each_ms;
            scene.ack(ticket);
        }
        scene
    }

    /// A worker that has been through a hundred jobs in no time, and its next batch.
    pub fn in_a_hurry() -> (Self, WorkerBatch) {
        let mut scene = Self::with(100, 100);
        scene.plan().start.into_iter().for_each(|ticket| scene.ack(ticket));
        let batch = scene.batch(json!({ "slots": 100, "ahead": 100 })).batch.unwrap();
        (scene, batch)
    }

    pub fn plan(&mut self) -> Plan {
        self.planner.plan(self.now)
    }

    /// Plans a batch, and checks the fields that `expected` names. Lists of claims are compared by their ids.
    #[track_caller]
    pub fn batch(&mut self, expected: Value) -> Plan {
        let plan = self.plan();
        let mut batch = json!(plan.batch.as_ref().expect("no batch was planned"));
        for (list, id) in [("renew", "/0"), ("verify", "/0"), ("settle", "/0/0")] {
            batch[list] =
                batch[list].as_array().unwrap().iter().map(|item| item.pointer(id).unwrap().clone()).collect();
        }
        for (field, value) in expected.as_object().unwrap() {
            assert_eq!(&batch[field], value, "{field} of {batch}");
        }
        assert!(!plan.idle);
        plan
    }

    /// Reports `jobs` new claims, and whatever `more` says.
    pub fn answer(&mut self, jobs: i64, more: Value) {
        let report = self.report(jobs, more);
        self.planner.reported(&report, self.now);
    }

    pub fn report(&mut self, jobs: i64, more: Value) -> BatchReport {
        let claims = (1..=jobs).map(|n| json!([self.last_id + n, 1, LEASE_MS as i64, 10, false, false, 0]));
        let mut report = json!({
            "claims": claims.collect::<Value>(), "largest_payload_bytes": 1, "lost": [], "skipped": [],
            "due_in_ms": (jobs > 0).then_some(0),
        });
        report.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        self.last_id += jobs;
        serde_json::from_value(report).unwrap()
    }

    /// Checks that there is nothing to say for `ms`, and jumps there.
    #[track_caller]
    pub fn rests_for(&mut self, ms: f64) -> Plan {
        let plan = self.plan();
        assert!(plan.batch.is_none() && plan.signal.is_empty(), "{plan:?}");
        assert_eq!(plan.again_at, Some(self.now + ms));
        self.now += ms;
        plan
    }

    pub fn ack(&mut self, ticket: u64) {
        self.planner.finished(ticket, Some(Outcome::Ack(None)), Settled::No, self.now);
    }
}

/// Two slots, whose jobs have started and been verified after the wake that started the worker.
pub fn two_running() -> Scene {
    let mut scene = Scene::with(2, 2);
    assert_eq!(scene.rests_for(50.0).start, [0, 1]);
    scene.batch(json!({ "verify": [1, 2], "renew": [], "slots": 0, "has_running": true }));
    scene.answer(0, json!({}));
    scene
}
