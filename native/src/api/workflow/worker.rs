//! Workers that run a workflow's function.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use quaystore_core::workflow as rules;
use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};

use super::{
    handle::Workflow,
    lane::Lane,
    pass::{Begin, Pass},
    run::Run,
    step::StepError,
};
use crate::{
    HandlerResult, Job, Queue, Result, Worker, WorkerBuilder,
    api::worker::panic_error,
    runtime::{causes, codec},
};

impl<I, O> Workflow<I, O> {
    /// Starts on a worker for this workflow.
    pub fn worker(&self) -> WorkflowWorkerBuilder<I, O> {
        let jobs = Queue::of(self.queue.route.clone(), self.queue.rules.clone()).worker();
        WorkflowWorkerBuilder { workflow: self.clone(), jobs }
    }
}

/// The options of a workflow's worker.
#[derive(Debug)]
#[must_use = "no worker runs until `spawn` is called"]
pub struct WorkflowWorkerBuilder<I, O> {
    workflow: Workflow<I, O>,
    jobs: WorkerBuilder<IgnoredAny>,
}

impl<I: DeserializeOwned + Send + 'static, O: Serialize + 'static> WorkflowWorkerBuilder<I, O> {
    /// How many runs it works on at once, from 1 (the default) to 10,000. A run that waits takes no slot.
    pub fn concurrency(self, concurrency: u32) -> Self {
        Self { jobs: self.jobs.concurrency(concurrency), ..self }
    }

    /// A name for the worker.
    pub fn name(self, name: &str) -> Result<Self> {
        Ok(Self { jobs: self.jobs.name(name)?, ..self })
    }

    /// With `false`, it works only during [`Store::run_due`](crate::Store::run_due).
    pub fn auto_start(self, auto_start: bool) -> Self {
        Self { jobs: self.jobs.auto_start(auto_start), ..self }
    }

    /// Starts the worker. It calls `function` from the top each time that a run resumes, so whatever has an effect or
    /// may differ belongs in a step. `Ok` is the run's result. `Err` or a panic fails the run.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime, as `tokio::spawn` does.
    pub fn spawn<H, F>(self, function: H) -> Worker
    where
        H: Fn(Run<I>) -> F + Send + Sync + 'static,
        F: Future<Output = HandlerResult<O>> + Send + 'static,
    {
        let lane = Arc::new(Lane::new(self.workflow.queue.route.on.clone(), self.workflow.queue.stored_name()));
        let function = Arc::new(function);
        let stopping = self.jobs.stopping();
        self.jobs.spawn(move |job: Job<IgnoredAny>| {
            let (lane, function, stopping) = (lane.clone(), function.clone(), stopping.clone());
            async move {
                let pass = Pass::new(lane.clone(), of_job(&job, &lane), &job.signal());
                let begin = |begin| call_function(pass.clone(), begin, function.clone()).boxed();
                job.note_ended(pass.drive(&stopping, begin).await?);
                Result::<()>::Ok(())
            }
        })
    }
}

fn of_job(job: &Job<IgnoredAny>, lane: &Lane) -> rules::Pass {
    rules::Pass {
        queue: lane.queue.clone(),
        claim: job.claim(),
        attempts: job.0.attempts,
        priority: job.0.priority,
        backoff_base_ms: job.0.backoff_base_ms,
        backoff_max_ms: job.0.backoff_max_ms,
        sees_nested_calls: true,
    }
}

/// Calls a workflow's function, and tells the pass how it ends.
async fn call_function<I, O, F>(
    pass: Arc<Pass>,
    Begin { id, input, version }: Begin,
    function: Arc<impl Fn(Run<I>) -> F>,
) where
    I: DeserializeOwned,
    O: Serialize,
    F: Future<Output = HandlerResult<O>>,
{
    let running = async {
        let input = codec::from_json("the run's input", &input)?;
        let running = function(Run { pass: pass.clone(), id, input, version });
        HandlerResult::Ok(codec::encode(&running.await?, pass.max_payload_bytes()))
    };
    let ended = AssertUnwindSafe(running).catch_unwind().await;
    match ended.unwrap_or_else(|panic| Err(panic_error("the workflow", &*panic))) {
        Ok(result) => pass.tell(|replay| replay.returned(result.map(Some))),
        Err(error) => {
            let step = causes::chain(&*error).find_map(|cause| cause.downcast_ref::<StepError>());
            let text = causes::describe(&*error);
            pass.tell(|replay| replay.threw(&text, step.map(|error| error.step.as_str())));
        }
    }
}
