//! The core's worker planner, for the TypeScript worker.

use quaystore_core::{
    ErrorText, Name, Payload,
    queue::{Outcome, Queue},
    worker,
};
use wasm_bindgen::prelude::*;

use crate::{args::parse, call::to_json, failure::Thrown};

/// How a handler ended.
#[wasm_bindgen]
#[derive(Clone, Copy)]
pub enum Ending {
    /// It returned.
    Returned,
    /// It threw.
    Threw,
    /// It threw something that no retry can mend.
    Failed,
    /// It did not run.
    Released,
}

/// See the core's `Planner`. Reports are JSON. A plan is made for every job, so it stays here and is read in parts.
#[wasm_bindgen]
pub struct Planner {
    inner: worker::Planner,
    plan: worker::Plan,
    max_bytes: usize,
}

#[wasm_bindgen]
impl Planner {
    /// A planner for the queue that `describeQueue` gave.
    #[wasm_bindgen(constructor)]
    pub fn new(
        queue: &str,
        worker: Option<String>,
        concurrency: f64,
        safety_poll_ms: f64,
        max_bytes: usize,
    ) -> Result<Self, Thrown> {
        let worker = worker.map(|name| Name::label("worker name", &name)).transpose()?;
        let inner =
            worker::Planner::new(parse::<Queue>(queue)?.name, worker, concurrency as i64, safety_poll_ms as i64)?;
        Ok(Self { inner, plan: worker::Plan::default(), max_bytes })
    }

    /// Starts or stops claiming.
    #[wasm_bindgen(js_name = setClaiming)]
    pub fn set_claiming(&mut self, claiming: bool, now: f64) {
        self.inner.set_claiming(claiming, now);
    }

    /// Something may have changed in the queue.
    pub fn woken(&mut self, now: f64) {
        self.inner.woken(now);
    }

    /// A handler has ended. `text` is its result as JSON, if the job keeps one, or its error.
    pub fn finished(&mut self, ticket: f64, ending: Ending, text: Option<String>, maybe_settled: bool, now: f64) {
        let error = |text: Option<String>| text.map(|text| ErrorText::new(&text));
        let outcome = match ending {
            Ending::Returned => Outcome::done(text.map(|text| Payload::encoded(text, self.max_bytes)).transpose()),
            Ending::Threw => Outcome::Retry(error(text), None),
            Ending::Released => Outcome::Release(None),
            Ending::Failed => Outcome::Fail(error(text)),
        };
        self.inner.finished(ticket as u64, Some(outcome), maybe_settled, now);
    }

    /// The time to stop has run out.
    pub fn abandon(&mut self, now: f64) {
        self.inner.abandon(now);
    }

    /// The turn failed.
    pub fn failed(&mut self, now: f64) {
        self.inner.failed(now);
    }

    /// The turn succeeded.
    pub fn reported(&mut self, report: &str, now: f64) -> Result<(), Thrown> {
        self.inner.reported(&parse(report)?, now);
        Ok(())
    }

    /// Decides what to do now, and gives when to ask again: perhaps never, at infinity.
    pub fn plan(&mut self, now: f64) -> f64 {
        self.plan = self.inner.plan(now);
        self.plan.start.reverse();
        self.plan.again_at.unwrap_or(f64::INFINITY)
    }

    /// Whether the plan is idle.
    #[wasm_bindgen(js_name = isIdle)]
    pub fn is_idle(&self) -> bool {
        self.plan.idle
    }

    /// The ticket of the plan's next job to start, or -1.
    #[wasm_bindgen(js_name = nextToStart)]
    pub fn next_to_start(&mut self) -> f64 {
        self.plan.start.pop().map_or(-1.0, |ticket| ticket as f64)
    }

    /// Whether the plan has a turn, or jobs to signal or discard.
    #[wasm_bindgen(js_name = hasMore)]
    pub fn has_more(&self) -> bool {
        self.plan.turn.is_some() || !self.plan.signal.is_empty() || !self.plan.discard.is_empty()
    }

    /// The JSON of `[tickets to signal, tickets to discard]`.
    pub fn tickets(&self) -> Result<String, Thrown> {
        Ok(to_json(&(&self.plan.signal, &self.plan.discard))?)
    }

    /// The plan's turn, as the arguments of its request.
    pub fn turn(&self) -> Result<Option<String>, Thrown> {
        Ok(self.plan.turn.as_ref().map(to_json).transpose()?)
    }
}
