//! One checked operation, ready to be run in whatever transaction the TypeScript provides.

use quaystore_core::{
    Access, Context, Effects, Inputs, Operation, Progress, Result, run_ready,
    schema::{Format, ReadFormat},
};
use wasm_bindgen::prelude::*;

use crate::{
    convert::{from_json, to_js},
    database::{Database, Executor},
    failure::Thrown,
    process::this_process,
    reply::reply,
    requests::{FIRST_PROTOCOL, Request},
    work::Work,
    zones::zone_offset,
};

/// One operation. `reply.rs` says what its replies are.
#[wasm_bindgen]
pub struct Call {
    work: Box<dyn Work>,
    wants_events: bool,
    /// If not, all the steps are made in one transaction.
    can_be_cut_short: bool,
    progress: Progress,
}

#[wasm_bindgen]
impl Call {
    /// Checks a request. `text` holds its payloads, one to a line. `protocol` is the version that its sender speaks.
    #[wasm_bindgen(constructor)]
    pub fn new(
        method: &str,
        subject: &str,
        args: &str,
        text: &str,
        max_bytes: usize,
        wants_events: bool,
        protocol: u32,
    ) -> Result<Self, Thrown> {
        let work = Request { method, subject, args, text, max_bytes, protocol }.check()?;
        Ok(Self { work, wants_events, can_be_cut_short: protocol > FIRST_PROTOCOL, progress: Progress::default() })
    }

    /// Makes it go on from an earlier step.
    pub fn resume(&mut self, progress: &str) -> Result<(), Thrown> {
        self.progress = from_json(progress)?;
        Ok(())
    }

    /// Whether it may run inside a caller's transaction.
    pub fn joins(&self) -> bool {
        self.work.joins()
    }

    /// Answers by reading alone, if it can. It comes first, so it is also where the format is checked now and then.
    pub fn look(&self, database: &Database, now_ms: f64) -> Result<Option<String>, Thrown> {
        if database.format.is_due(now_ms as i64) {
            database.read_format(now_ms)?;
        }
        match self.work.access() {
            Access::Read => self.run(database, now_ms),
            Access::LookFirst => self.reply(database, now_ms, |cx| self.work.look(cx)),
            Access::Write => Ok(None),
        }
    }

    /// Does the work, which the caller wraps in a transaction.
    pub fn run(&self, database: &Database, now_ms: f64) -> Result<Option<String>, Thrown> {
        self.reply(database, now_ms, |cx| {
            let mut output = self.work.run(cx)?;
            while !self.can_be_cut_short && std::mem::take(&mut cx.effects.cut_short) && self.work.repeats() {
                output = self.work.run(cx)?;
            }
            Ok(Some(output))
        })
    }
}

impl Call {
    fn reply(
        &self,
        database: &Database,
        now_ms: f64,
        work: impl FnOnce(&mut Context<Executor<'_>>) -> Result<Option<String>>,
    ) -> Result<Option<String>, Thrown> {
        let (output, effects) = database.perform(now_ms, |cx| {
            cx.effects.progress = self.progress;
            work(cx)
        })?;
        let Some(output) = output else { return Ok(None) };
        Ok(Some(reply(&output, &effects, self.wants_events, self.work.repeats())?))
    }
}

#[wasm_bindgen]
impl Database {
    /// Reads the format afresh, as is needed after a migration. Gives the event to warn with, or null.
    #[wasm_bindgen(js_name = checkFormat)]
    pub fn check_format(&self, now_ms: f64) -> Result<JsValue, Thrown> {
        Ok(to_js(&self.read_format(now_ms)?.warning())?)
    }
}

impl Database {
    fn read_format(&self, now_ms: f64) -> Result<Format, Thrown> {
        let (format, _) = self.perform(now_ms, |cx| run_ready(Operation::run(&ReadFormat, cx)))?;
        self.format.saw(format, now_ms as i64);
        Ok(format)
    }

    fn perform<T>(
        &self,
        now_ms: f64,
        work: impl FnOnce(&mut Context<Executor<'_>>) -> Result<T>,
    ) -> Result<(T, Effects), Thrown> {
        let seed = js_sys::Math::random().to_bits();
        let inputs = Inputs {
            now_ms: Some(now_ms as i64),
            seed,
            zone_offset,
            has_additions: self.format.has_additions(),
            this_process,
        };
        let mut cx = Context::new(self.executor(), inputs);
        let output =
            work(&mut cx).map_err(|error| cx.executor.host_failure.take().map_or_else(|| error.into(), Thrown))?;
        Ok((output, cx.effects))
    }
}
