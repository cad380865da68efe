//! One checked request, ready to be run on a connection.

use std::{any::Any, rc::Rc};

use quaystore_core::{
    Context, Progress, Result,
    postgres::{Session, Task},
    queue::Enqueue,
    worker::{BatchReport, WorkerBatch},
};
use wasm_bindgen::prelude::*;

use crate::{
    convert::{from_json, to_json},
    failure::Thrown,
    requests::{FIRST_PROTOCOL, Request},
    work::Work,
};

/// One operation.
#[wasm_bindgen]
#[derive(Clone)]
pub struct Operation {
    pub(super) work: Rc<dyn Work>,
    progress: Progress,
}

#[wasm_bindgen]
impl Operation {
    /// Checks a request. `text` holds its payloads, one to a line.
    #[wasm_bindgen(constructor)]
    pub fn new(method: &str, subject: &str, args: &str, text: &str, max_bytes: usize) -> Result<Self, Thrown> {
        Ok(Self::of(Request { method, subject, args, text, max_bytes, protocol: FIRST_PROTOCOL + 1 }.check()?))
    }

    /// Makes it go on from an earlier step.
    pub fn resume(&mut self, progress: &str) -> Result<(), Thrown> {
        self.progress = from_json(progress)?;
        Ok(())
    }

    /// Whether it is an enqueue that can share a statement.
    #[wasm_bindgen(js_name = isShareable)]
    pub fn is_shareable(&self) -> bool {
        (&*self.work as &dyn Any).downcast_ref().is_some_and(Enqueue::is_shareable)
    }

    /// Takes out a worker's acks, if they are to go on a connection of their own.
    #[wasm_bindgen(js_name = splitOffAcks)]
    pub fn split_off_acks(&mut self) -> Option<Acks> {
        self.downcast::<WorkerBatch>()?.split_off_acks().map(Acks)
    }
}

/// The acks that were taken out of a worker's batch.
#[wasm_bindgen]
pub struct Acks(WorkerBatch);

#[wasm_bindgen]
impl Acks {
    /// The operation that makes them.
    pub fn operation(&self) -> Operation {
        Operation::of(Box::new(self.0.clone()))
    }

    /// Adds their report, which they lack if they failed, to that of the rest of the batch. All three are JSON.
    #[wasm_bindgen(js_name = addTo)]
    pub fn add_to(&self, rest: &str, theirs: Option<String>) -> Result<String, Thrown> {
        let mut report: BatchReport = from_json(rest)?;
        report.include(&self.0, theirs.as_deref().map(from_json).transpose()?);
        Ok(to_json(&report)?)
    }
}

impl Operation {
    pub(super) fn of(work: Box<dyn Work>) -> Self {
        Self { work: work.into(), progress: Progress::default() }
    }

    pub(super) fn downcast<O: Any>(&mut self) -> Option<&mut O> {
        (Rc::get_mut(&mut self.work)? as &mut dyn Any).downcast_mut()
    }
}

impl Task for Operation {
    type Output = String;

    fn needs_settings(&self) -> bool {
        self.work.needs_settings()
    }

    async fn run_on(&self, cx: &mut Context<Session>) -> Result<String> {
        cx.effects.progress = self.progress;
        self.work.on_postgres(cx).await
    }
}
