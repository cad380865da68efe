//! The core's rules for workers and handlers, for the TypeScript that waits and calls.

use quaystore_core::{
    ErrorText, Name, Payload,
    queue::Outcome,
    worker::{self, Drained, Now, Planner, Step, Worker},
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use wasm_bindgen::prelude::*;

use crate::{
    convert::{from_js, from_json, to_js, to_json},
    failure::Thrown,
};

/// The kinds of the core's `Ending`.
#[wasm_bindgen]
#[derive(Clone, Copy)]
pub enum Ending {
    /// It returned.
    Returned,
    /// It threw.
    Threw,
    /// It failed in a way that no retry can mend.
    Permanent,
    /// It was never called, or was given up on.
    NotRun,
}

impl Ending {
    /// `text` is the handler's result as JSON, if its job keeps one, or its error.
    fn with(self, text: Option<String>, max_bytes: usize) -> worker::Ending {
        let error = |text: Option<String>| ErrorText::new(&text.unwrap_or_default());
        match self {
            Self::Returned => worker::Ending::Returned(text.map(|text| Payload::encoded(text, max_bytes)).transpose()),
            Self::Threw => worker::Ending::Threw(error(text)),
            Self::Permanent => worker::Ending::Permanent(error(text)),
            Self::NotRun => worker::Ending::NotRun,
        }
    }
}

/// The core's `Settled`. There is no `Yes`, since here a settlement may have joined a transaction.
#[wasm_bindgen]
#[derive(Clone, Copy)]
pub enum Settled {
    /// The handler has not tried to settle its job.
    No,
    /// It has tried to.
    Maybe,
    /// It has, inside somebody else's transaction.
    Provisionally,
}

impl From<Settled> for worker::Settled {
    fn from(settled: Settled) -> Self {
        match settled {
            Settled::No => Self::No,
            Settled::Maybe => Self::Maybe,
            Settled::Provisionally => Self::Provisionally,
        }
    }
}

/// The `Settlement` of a job whose handler has ended so.
#[wasm_bindgen(js_name = settlementOf)]
pub fn settlement_of(
    ending: Ending,
    text: Option<String>,
    settled: Settled,
    max_bytes: usize,
) -> Result<JsValue, Thrown> {
    let Some(outcome) = ending.with(text, max_bytes).outcome(settled.into()) else { return Ok(JsValue::UNDEFINED) };
    let method = outcome.name();
    let settlement = match outcome {
        Outcome::Ack(Some(result)) => json!({ "method": method, "result": result }),
        Outcome::Retry(Some(error), _) | Outcome::Fail(Some(error)) => json!({ "method": method, "error": error }),
        _ => json!({ "method": method }),
    };
    Ok(to_js(&settlement)?)
}

/// Joins the messages of an error and its causes.
#[wasm_bindgen(js_name = describeError)]
pub fn describe_error(messages: Vec<String>) -> String {
    worker::describe_error(messages).as_str().to_owned()
}

/// Whether `runDue` drains its workers again.
#[wasm_bindgen(js_name = needsAnotherRound)]
pub fn needs_another_round(ran: f64, has_time_left: bool) -> bool {
    worker::needs_another_round(ran as u64, has_time_left)
}

/// What a worker is made from. All of it has been checked already.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Setup {
    queue: Name,
    worker: Option<Name>,
    concurrency: f64,
    auto_start: bool,
    safety_poll: f64,
    max_payload_bytes: usize,
}

/// The parts that most steps do not have.
#[derive(Default, PartialEq, Serialize)]
struct Extras<'a> {
    abandon: bool,
    batch: Option<String>,
    discard: &'a [u64],
    signal: &'a [u64],
    drained: &'a [Drained],
    stopped: bool,
}

/// The core's `Worker`. It takes a step for every job, so the step stays here and is read in parts.
#[wasm_bindgen]
pub struct CoreWorker {
    worker: Worker,
    now: Now,
    step: Step,
    max_payload_bytes: usize,
}

#[wasm_bindgen]
impl CoreWorker {
    /// Takes a `Setup`, and the time as `setTime` does.
    #[wasm_bindgen(constructor)]
    pub fn new(setup: JsValue, real: f64, advanced: f64) -> Result<Self, Thrown> {
        let setup: Setup = from_js(setup)?;
        let planner = Planner::new(setup.queue, setup.worker, setup.concurrency as i64, setup.safety_poll as i64)?;
        let now = Now { real, store: real + advanced };
        let worker = Worker::new(planner, setup.auto_start, now);
        Ok(Self { worker, now, step: Step::default(), max_payload_bytes: setup.max_payload_bytes })
    }

    /// Sets the time of the calls that follow: the real time, and how far a manual clock has been moved.
    #[wasm_bindgen(js_name = setTime)]
    pub fn set_time(&mut self, real: f64, advanced: f64) {
        self.now = Now { real, store: real + advanced };
    }

    /// Something may have changed in the queue.
    pub fn woken(&mut self) {
        self.worker.woken(self.now);
    }

    /// A handler has ended. `text` is its result as JSON, if the job keeps one, or its error.
    pub fn finished(&mut self, ticket: f64, ending: Ending, text: Option<String>, settled: Settled) {
        self.worker.finished(ticket as u64, ending.with(text, self.max_payload_bytes), settled.into(), self.now);
    }

    /// The batch succeeded, and this is its report as JSON.
    pub fn reported(&mut self, report: &str) -> Result<(), Thrown> {
        self.worker.reported(&from_json(report)?, self.now);
        Ok(())
    }

    /// The batch failed.
    pub fn failed(&mut self) {
        self.worker.failed(self.now);
    }

    /// Begins to stop, waiting for handlers until the real time `by`.
    pub fn stop(&mut self, by: f64) {
        self.worker.stop(by, self.now);
    }

    /// The store has closed.
    #[wasm_bindgen(js_name = storeClosed)]
    pub fn store_closed(&mut self) {
        self.worker.store_closed();
    }

    /// Begins a drain, and gives its id.
    pub fn drain(&mut self, until: f64) -> f64 {
        self.worker.drain(until, self.now) as f64
    }

    /// Ends a drain at the next step.
    #[wasm_bindgen(js_name = cutDrainShort)]
    pub fn cut_drain_short(&mut self, id: f64) {
        self.worker.cut_drain_short(id as u64, self.now);
    }

    /// Decides what to do now. Gives the real time at which to ask again, which is infinity for never.
    pub fn step(&mut self) -> f64 {
        self.step = self.worker.step(self.now);
        self.step.plan.start.reverse();
        self.step.again_at.unwrap_or(f64::INFINITY)
    }

    /// Whether the step found the worker idle.
    #[wasm_bindgen(js_name = isIdle)]
    pub fn is_idle(&self) -> bool {
        self.step.plan.idle
    }

    /// The ticket of the step's next job to start, or -1.
    #[wasm_bindgen(js_name = nextToStart)]
    pub fn next_to_start(&mut self) -> f64 {
        self.step.plan.start.pop().map_or(-1.0, |ticket| ticket as f64)
    }

    /// The step's `Extras`, unless it has none.
    pub fn extras(&self) -> Result<JsValue, Thrown> {
        let Step { abandon, plan, drained, stopped, .. } = &self.step;
        let batch = plan.batch.as_ref().map(to_json).transpose()?;
        let extras = Extras {
            abandon: *abandon,
            batch,
            discard: &plan.discard,
            signal: &plan.signal,
            drained,
            stopped: *stopped,
        };
        if extras == Extras::default() { Ok(JsValue::UNDEFINED) } else { Ok(to_js(&extras)?) }
    }
}
