//! One checked operation, ready to be run in whatever transaction the TypeScript provides.

use quaystore_core::{Access, Context, Inputs, Result, Topic};
use wasm_bindgen::prelude::*;

use crate::{
    convert::to_json,
    database::{Database, Executor},
    failure::Thrown,
    requests::Request,
    work::Work,
    zones::zone_offset,
};

/// One operation. Its replies are the JSON of `[output, topics to wake, events]`.
#[wasm_bindgen]
pub struct Call {
    work: Box<dyn Work>,
    wants_events: bool,
}

#[wasm_bindgen]
impl Call {
    /// Checks a request. `text` holds its payloads, one to a line.
    #[wasm_bindgen(constructor)]
    pub fn new(
        method: &str,
        subject: &str,
        args: &str,
        text: &str,
        max_bytes: usize,
        wants_events: bool,
    ) -> Result<Self, Thrown> {
        Ok(Self { work: Request { method, subject, args, text, max_bytes }.check()?, wants_events })
    }

    /// Whether it may run inside a caller's transaction.
    pub fn joins(&self) -> bool {
        self.work.joins()
    }

    /// Answers by reading alone, if it can.
    pub fn look(&self, database: &Database, now_ms: f64) -> Result<Option<String>, Thrown> {
        match self.work.access() {
            Access::Read => self.run(database, now_ms),
            Access::LookFirst => self.reply(database, now_ms, |cx| self.work.look(cx)),
            Access::Write => Ok(None),
        }
    }

    /// Does the work, which the caller wraps in a transaction.
    pub fn run(&self, database: &Database, now_ms: f64) -> Result<Option<String>, Thrown> {
        self.reply(database, now_ms, |cx| self.work.run(cx).map(Some))
    }
}

impl Call {
    fn reply(
        &self,
        database: &Database,
        now_ms: f64,
        work: impl FnOnce(&mut Context<Executor<'_>>) -> Result<Option<String>>,
    ) -> Result<Option<String>, Thrown> {
        let seed = js_sys::Math::random().to_bits();
        let mut cx = Context::new(database.executor(), Inputs { now_ms: Some(now_ms as i64), seed, zone_offset });
        let output =
            work(&mut cx).map_err(|error| cx.executor.host_failure.take().map_or_else(|| error.into(), Thrown))?;
        let Some(output) = output else { return Ok(None) };
        let wakes: Vec<_> = cx.effects.wakes.iter().map(Topic::encode).collect();
        let events = if self.wants_events { &cx.effects.events[..] } else { &[] };
        Ok(Some(["[", &output, ",", &to_json(&wakes)?, ",", &to_json(&events)?, "]"].concat()))
    }
}
