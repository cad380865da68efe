//! A database with a backlog of some size, and the means to build one.

use quaystore_core::{
    Payload,
    queue::{self, EnqueueOptions, Outcome, Queue, QueueOptions, Settings},
    schedule, workflow,
};
use serde_json::json;

use crate::support::{self, Bench, name};

pub const DAY: i64 = 86_400_000;

pub struct Scene {
    pub bench: Bench,
    pub size: usize,
    pub payload: Payload,
}

pub fn keyed(key: &str) -> EnqueueOptions {
    EnqueueOptions { key: Some(name(key)), ..Default::default() }
}

pub fn delayed(delay_ms: i64) -> EnqueueOptions {
    EnqueueOptions { delay_ms: Some(delay_ms), ..Default::default() }
}

pub fn small() -> Payload {
    support::payloads(1).remove(0)
}

pub fn handle(queue: &str) -> Queue {
    Queue::new(name(queue), QueueOptions::default()).unwrap()
}

pub fn other_flow() -> Queue {
    workflow::handle("other", QueueOptions::default(), None, None).unwrap()
}

pub fn ordered() -> Settings {
    Settings { ordered: Some(true), ..Default::default() }
}

pub fn with_meta() -> EnqueueOptions {
    EnqueueOptions { meta: queue::Meta::encoded("{}".to_owned()).ok(), ..Default::default() }
}

pub fn fair() -> Settings {
    Settings { fair: Some(true), ..Default::default() }
}

pub fn history(ms: i64) -> Settings {
    Settings { history_ms: Some(Some(ms)), ..Default::default() }
}

/// The batch of a worker that has done one job.
pub fn check_in(id: usize, is_last: bool) -> serde_json::Value {
    let counts = [1, 0, 0, 1, 1, 1, 1, 1, 1];
    json!({ "check_in": { "id": id, "number": 1, "concurrency": 1, "running": 0, "counts": counts, "is_last": is_last } })
}

impl Scene {
    /// Adds a job for each number up to the scene's size.
    pub fn fill(&mut self, queue: &str, options: impl Fn(usize) -> EnqueueOptions) {
        let mut batch = queue::Enqueue::new(handle(queue));
        (0..self.size).for_each(|n| batch.add(vec![self.payload.clone()], options(n)).unwrap());
        self.bench.run(batch);
    }

    pub fn configure(&mut self, settings: Settings) {
        self.bench.run(queue::Configure::new(name("q"), settings).unwrap());
    }

    pub fn claim_all(&mut self) -> Vec<queue::Claim> {
        std::iter::repeat_with(|| self.bench.claim("q", 10_000))
            .take_while(|claims| !claims.is_empty())
            .flatten()
            .collect()
    }

    pub fn fill_history(&mut self, ms: i64) {
        self.configure(history(ms));
        self.fill("q", |_| EnqueueOptions { key: Some(name("hot")), ..with_meta() });
        let claims = self.claim_all();
        self.bench.settle("q", claims, &[Outcome::Ack(None)]);
        self.bench.enqueue("q", 2, EnqueueOptions::default());
    }

    pub fn schedule(&mut self, called: &str, spec: &str, payload: Payload, job: EnqueueOptions) {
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

    pub fn fill_runs(&mut self, workflow: Queue) {
        let run = (self.payload.clone(), workflow::StartOptions::default());
        self.bench.run(workflow::Start::new(workflow, vec![run; self.size]).unwrap());
    }

    pub fn fill_schedules(&mut self) {
        (0..self.size)
            .for_each(|n| self.schedule(&n.to_string(), "@every 1d", self.payload.clone(), Default::default()));
    }
}

/// Something to do to a scene, and its name in a failure.
pub type Action = (&'static str, fn(&mut Scene));
