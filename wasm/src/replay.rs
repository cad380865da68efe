//! The core's `Replay`, for the TypeScript that calls a workflow's function.

use quaystore_core::args::{Args, list, millis, text, whole};
use quaystore_core::{
    ErrorText, Name, Payload, Result,
    workflow::{self, Call, Replay},
};
use wasm_bindgen::prelude::*;

use crate::{
    convert::{from_json, to_json},
    failure::Thrown,
    worker::Ending,
};

/// One pass. Each method is the core's of that name. What is not a number or a name crosses as JSON.
#[wasm_bindgen]
pub struct CoreReplay {
    replay: Replay,
    max_bytes: usize,
}

/// The most writes that go in one request.
#[wasm_bindgen(js_name = mostSharedWrites)]
pub fn most_shared_writes() -> usize {
    workflow::MOST_SHARED_WRITES
}

impl CoreReplay {
    fn value(&self, json: Option<String>) -> Result<Option<Payload>> {
        json.map(|json| Payload::encoded(json, self.max_bytes)).transpose()
    }

    /// `inputs` has the children's, one to a line.
    fn checked_call(&self, method: &str, args: &mut Args, inputs: &str) -> Result<Call> {
        let input = |line: &str| Payload::encoded(line.to_owned(), self.max_bytes);
        match method {
            "step" | "transaction" => args.options(|options| {
                Call::step(method != "step", options.maybe("maxAttempts", whole)?, options.maybe("timeout", millis)?)
            }),
            "sleep" => match args.maybe("until", millis)? {
                Some(at) => Ok(Call::sleep_until(at)),
                None => Ok(Call::sleep(args.need("its length", millis)?)),
            },
            "waitFor" => {
                let signal = |name| Name::label("signal name", &text("a signal's name", name)?);
                let signals = args.need("signals", list)?.into_iter().map(signal).collect::<Result<_>>()?;
                Call::wait_for(signals, args.options(|options| options.maybe("timeout", millis))?)
            }
            _ => {
                let workflow = from_json(&args.need("workflow", text)?)?;
                match method {
                    "child" => Ok(Call::child(workflow, input(inputs)?)),
                    _ => Call::children(workflow, inputs.lines().map(input).collect::<Result<_>>()?),
                }
            }
        }
    }
}

#[wasm_bindgen]
#[allow(missing_docs, reason = "the core documents them")]
impl CoreReplay {
    #[wasm_bindgen(constructor)]
    pub fn new(pass: &str, max_bytes: usize, now: f64) -> Result<Self, Thrown> {
        Ok(Self { replay: Replay::new(from_json(pass)?, js_sys::Math::random().to_bits(), now), max_bytes })
    }

    pub fn call(&mut self, method: &str, name: &str, args: &str, inputs: &str) -> Option<usize> {
        let call = Args::from_json(args).and_then(|args| args.all(|args| self.checked_call(method, args, inputs)));
        self.replay.call(name, call)
    }

    pub fn mistake(&mut self, name: &str, reason: &str) {
        self.replay.mistake(name, reason);
    }

    #[wasm_bindgen(js_name = nestedCall)]
    pub fn nested_call(&mut self, name: &str, outer: usize) {
        self.replay.nested_call(name, outer);
    }

    /// `text` is the value as JSON, or the error.
    #[wasm_bindgen(js_name = bodyEnded)]
    pub fn body_ended(
        &mut self,
        call: usize,
        attempt: f64,
        ending: Ending,
        text: Option<String>,
        stack: Option<String>,
        now: f64,
    ) {
        self.replay.body_ended(call, attempt as i64, ending.with(text, stack, self.max_bytes), now);
    }

    /// The step `call`, or else the function, has returned what cannot be written as JSON.
    #[wasm_bindgen(js_name = notJson)]
    pub fn not_json(&mut self, call: Option<usize>, reason: &str) {
        self.replay.cannot_store(call, reason);
    }

    #[wasm_bindgen(js_name = recordWithin)]
    pub fn record_within(&mut self, call: usize, value: Option<String>, now: f64) -> Result<String, Thrown> {
        Ok(to_json(&self.replay.record_within(call, self.value(value), now)?)?)
    }

    pub fn committed(&mut self, call: usize, attempt: f64, began_at: f64) {
        self.replay.committed(call, attempt as i64, began_at);
    }

    pub fn returned(&mut self, result: Option<String>) {
        self.replay.returned(self.value(result));
    }

    pub fn threw(&mut self, error: &str, stack: Option<String>, step: Option<String>) {
        self.replay.threw(&ErrorText::new(error).with_stack(stack.as_deref()), step.as_deref());
    }

    pub fn answered(&mut self, call: Option<usize>, reply: &str, sent_at: f64) -> Result<(), Thrown> {
        self.replay.answered(call, from_json(reply)?, sent_at);
        Ok(())
    }

    pub fn abort(&mut self) {
        self.replay.abort();
    }

    #[wasm_bindgen(js_name = windDown)]
    pub fn wind_down(&mut self, is_signalled: bool) {
        self.replay.wind_down(is_signalled);
    }

    #[wasm_bindgen(js_name = idleMark)]
    pub fn idle_mark(&self) -> Option<u32> {
        self.replay.idle_mark()
    }

    #[wasm_bindgen(js_name = wasIdle)]
    pub fn was_idle(&mut self, mark: u32) {
        self.replay.was_idle(mark);
    }

    #[wasm_bindgen(js_name = againAt)]
    pub fn again_at(&self) -> Option<f64> {
        self.replay.again_at()
    }

    pub fn next(&mut self, now: f64) -> Result<String, Thrown> {
        Ok(to_json(&self.replay.next(now))?)
    }
}
