//! The core's rules for workers and handlers, for the TypeScript that waits and calls.

use quaystore_core::{
    ErrorText, Event, Name, Payload,
    queue::Outcome,
    worker::{self, Bundling, Drained, MoreToStart, Now, Options, Planner, Step, Worker},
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
    pub(crate) fn with(self, text: Option<String>, stack: Option<String>, max_bytes: usize) -> worker::Ending {
        let error = |text: Option<String>| ErrorText::new(&text.unwrap_or_default()).with_stack(stack.as_deref());
        match self {
            Self::Returned => worker::Ending::Returned(text.map(|text| Payload::encoded(text, max_bytes)).transpose()),
            Self::Threw => worker::Ending::Threw(error(text)),
            Self::Permanent => worker::Ending::Permanent(error(text)),
            Self::NotRun => worker::Ending::NotRun,
        }
    }
}

/// The core's `Settled`.
#[wasm_bindgen]
#[derive(Clone, Copy)]
pub enum Settled {
    /// The handler has not tried to settle its job.
    No,
    /// It has tried to.
    Maybe,
    /// It has tried to ack it `within` a transaction.
    Within,
    /// It has said that it does so by means of its own.
    Promised,
    /// It has, inside somebody else's transaction.
    Provisionally,
    /// It has, and got an answer. Only a workflow's pass knows that, since any other call may have joined a transaction.
    Yes,
}

impl From<Settled> for worker::Settled {
    fn from(settled: Settled) -> Self {
        match settled {
            Settled::No => Self::No,
            Settled::Maybe => Self::Maybe,
            Settled::Within => Self::Within,
            Settled::Promised => Self::Promised,
            Settled::Provisionally => Self::Provisionally,
            Settled::Yes => Self::Yes,
        }
    }
}

/// The core's `Verb`.
#[wasm_bindgen]
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "each is the method of that name")]
pub enum Verb {
    Ack,
    Retry,
    Fail,
    Release,
}

/// The `Settlement` of a job whose handler has ended so.
#[wasm_bindgen(js_name = settlementOf)]
pub fn settlement_of(
    ending: Ending,
    text: Option<String>,
    settled: Settled,
    max_bytes: usize,
) -> Result<JsValue, Thrown> {
    let Some(outcome) = ending.with(text, None, max_bytes).outcome(settled.into()) else {
        return Ok(JsValue::UNDEFINED);
    };
    let method = outcome.name();
    let settlement = match outcome {
        Outcome::Ack(Some(result)) => json!({ "method": method, "result": result }),
        Outcome::Retry(Some(error), _) | Outcome::Fail(Some(error)) => json!({ "method": method, "error": error }),
        _ => json!({ "method": method }),
    };
    Ok(to_js(&settlement)?)
}

/// The event to report if the ack of job `id` lands, after its handler has returned. It is null if there is none.
#[wasm_bindgen(js_name = warningIfAcked)]
pub fn warning_if_acked(settled: Settled, stored_name: JsValue, id: f64) -> Result<JsValue, Thrown> {
    let queue: Name = from_js(stored_name)?;
    Ok(to_js(&worker::Settled::from(settled).warning_if_landed(&Outcome::Ack(None), &queue, id as i64))?)
}

/// The message of a handler's timeout.
#[wasm_bindgen(js_name = timeoutMessage)]
pub fn timeout_message(timeout_ms: f64) -> String {
    worker::timeout_message(timeout_ms as i64)
}

/// The core's `SuspectTurn`, which a store's workers share.
#[wasm_bindgen]
#[derive(Default)]
pub struct SuspectTurn(worker::SuspectTurn);

#[wasm_bindgen]
impl SuspectTurn {
    /// One that nobody has.
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }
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

/// What a worker is made from.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Setup {
    queue: Name,
    worker: Option<Name>,
    concurrency: f64,
    auto_start: bool,
    timeout: Option<f64>,
    prefetch: Option<f64>,
    /// For `workBatch`, its size and its wait.
    bundling: Option<(Option<f64>, Option<f64>)>,
    holder: Option<Name>,
    monitor_id: Option<f64>,
    safety_poll: f64,
    max_payload_bytes: usize,
    wants_events: bool,
}

/// The parts that most steps do not have.
#[derive(Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Extras<'a> {
    abandon: bool,
    batch: Option<String>,
    discard: &'a [u64],
    signal: &'a [u64],
    timed_out: &'a [u64],
    signal_ignored: &'a [(u64, Event)],
    events: &'a [Event],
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
    wants_events: bool,
}

#[wasm_bindgen]
impl CoreWorker {
    /// Takes a `Setup`, and the time as `setTime` does.
    #[wasm_bindgen(constructor)]
    pub fn new(setup: JsValue, turn: &SuspectTurn, real: f64, advanced: f64) -> Result<Self, Thrown> {
        let setup: Setup = from_js(setup)?;
        let planner = Planner::new(setup.queue, setup.worker, setup.concurrency as i64, setup.safety_poll as i64)?;
        let whole = |number: Option<f64>| number.map(|number| number as i64);
        let planner = planner.with(Options {
            timeout_ms: whole(setup.timeout),
            prefetch: whole(setup.prefetch),
            bundling: setup.bundling.map(|(size, wait)| Bundling::new(whole(size), whole(wait))).transpose()?,
            threads: Some(1),
            holder: setup.holder,
            monitor_id: whole(setup.monitor_id),
            suspect_turn: turn.0.clone(),
        })?;
        let now = Now { real, store: real + advanced };
        let worker = Worker::new(planner, setup.auto_start, now);
        Ok(Self {
            worker,
            now,
            step: Step::default(),
            max_payload_bytes: setup.max_payload_bytes,
            wants_events: setup.wants_events,
        })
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

    /// The event loop has turned since a handler was called.
    #[wasm_bindgen(js_name = resumeStarts)]
    pub fn resume_starts(&mut self) {
        self.worker.resume_starts();
    }

    /// This job's handler must wait before it is called.
    #[wasm_bindgen(js_name = stopTimeout)]
    pub fn stop_timeout(&mut self, ticket: f64) {
        self.worker.stop_timeout(ticket as u64);
    }

    /// That wait is over.
    #[wasm_bindgen(js_name = startTimeout)]
    pub fn start_timeout(&mut self, ticket: f64) {
        self.worker.start_timeout(ticket as u64, self.now);
    }

    /// A handler that is about to end has settled its job in this way.
    #[wasm_bindgen(js_name = handlerTried)]
    pub fn handler_tried(&mut self, ticket: f64, verb: Verb) {
        let verb = match verb {
            Verb::Ack => worker::Verb::Ack,
            Verb::Retry => worker::Verb::Retry,
            Verb::Fail => worker::Verb::Fail,
            Verb::Release => worker::Verb::Release,
        };
        self.worker.handler_tried(ticket as u64, verb);
    }

    /// A handler has ended. `text` is its result as JSON, if the job keeps one, or its error.
    /// Gives whether renewals are late, so that the next batches should not wait for the event loop to turn.
    pub fn finished(
        &mut self,
        ticket: f64,
        ending: Ending,
        text: Option<String>,
        stack: Option<String>,
        settled: Settled,
    ) -> bool {
        let is_late = self.worker.is_late(self.now);
        let ending = ending.with(text, stack, self.max_payload_bytes);
        self.worker.finished(ticket as u64, ending, settled.into(), self.now);
        is_late
    }

    /// The batch succeeded, and this is its report as JSON.
    pub fn reported(&mut self, report: &str) -> Result<(), Thrown> {
        self.worker.reported(&from_json(report)?, self.now);
        Ok(())
    }

    /// The batch failed with `error`.
    pub fn failed(&mut self, error: &str) {
        self.worker.failed(error, self.now);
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
        self.step.plan.events.retain(|event| self.wants_events || event.kind.has_no_other_trace());
        self.step.again_at.unwrap_or(f64::INFINITY)
    }

    /// Whether the step found the worker idle.
    #[wasm_bindgen(js_name = isIdle)]
    pub fn is_idle(&self) -> bool {
        self.step.plan.idle
    }

    /// The ticket of the first job that the step starts, or -1. Only a bundle has more, since there is one thread.
    #[wasm_bindgen(js_name = toStart)]
    pub fn to_start(&self) -> f64 {
        self.step.plan.start.first().map_or(-1.0, |ticket| *ticket as f64)
    }

    /// The tickets of the bundle that the step starts.
    #[wasm_bindgen(js_name = bundleToStart)]
    pub fn bundle_to_start(&self) -> Result<JsValue, Thrown> {
        Ok(to_js(&self.step.plan.start)?)
    }

    /// Whether to take another step as soon as that job's handler has been called.
    #[wasm_bindgen(js_name = startsMoreAtOnce)]
    pub fn starts_more_at_once(&self) -> bool {
        self.step.plan.more_to_start == MoreToStart::AtOnce
    }

    /// Whether to call `resumeStarts` once the event loop has turned.
    #[wasm_bindgen(js_name = startsMoreAfterATurn)]
    pub fn starts_more_after_a_turn(&self) -> bool {
        self.step.plan.more_to_start == MoreToStart::AfterATurn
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
            timed_out: &plan.timed_out,
            signal_ignored: &plan.signal_ignored,
            events: &plan.events,
            drained,
            stopped: *stopped,
        };
        if extras == Extras::default() { Ok(JsValue::UNDEFINED) } else { Ok(to_js(&extras)?) }
    }
}
