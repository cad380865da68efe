//! What a workflow's function is given.

use std::{
    fmt,
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::FutureExt;
use quaystore_core::{
    Name, Payload, queue,
    worker::Ending,
    workflow::{Call, RecordWithin},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use super::{
    handle::Workflow,
    pass::{Order, Pass},
    step::{StepContext, StepError, StepOptions},
};
use crate::{
    Error, HandlerResult, Result, Transaction,
    api::worker::{ending_of, panic_error},
    runtime::{
        clock::{epoch_ms, millis},
        codec,
    },
};

/// One run, as its function sees it.
///
/// Each call takes a name that no other call of the run has. A call that the journal has gives its recorded outcome, and
/// runs nothing. When the run suspends, the function's future is dropped, and the next pass calls it afresh.
pub struct Run<I> {
    pub(super) pass: Arc<Pass>,
    pub(super) id: String,
    pub(super) input: I,
    pub(super) version: Option<String>,
}

impl<I> fmt::Debug for Run<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("id", &self.id).finish_non_exhaustive()
    }
}

/// A signal that a wait has taken.
#[derive(Clone)]
pub struct Signal(RecordedSignal);

/// The value that the journal has for a wait.
#[derive(Clone, Deserialize)]
struct RecordedSignal {
    name: String,
    payload: Box<RawValue>,
}

impl Signal {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The JSON text of what it carried.
    pub fn payload_text(&self) -> &str {
        self.0.payload.get()
    }

    /// What it carried, as a `P`.
    pub fn payload<P: DeserializeOwned>(&self) -> Result<P> {
        codec::decode(self.payload_text())
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Signal").field("name", &self.name()).finish_non_exhaustive()
    }
}

/// One child's part of the value of `children`.
#[derive(Deserialize)]
struct ChildEnding {
    value: Option<Box<RawValue>>,
    error: Option<String>,
}

fn step_error(step: &str, message: String) -> StepError {
    StepError { step: step.to_owned(), message }
}

impl<I> Run<I> {
    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What it was started with.
    pub fn input(&self) -> &I {
        &self.input
    }

    /// The [version](crate::WorkflowOptions::version) of the handle that started it, as a `V`.
    pub fn version<V: DeserializeOwned>(&self) -> Result<Option<V>> {
        self.version.as_deref().map(|text| codec::from_json("the version", text)).transpose()
    }

    /// Runs `body` at least once, and records its value, which comes back as it does from JSON. An error or a panic is
    /// tried again. After the third attempt, or a [`PermanentError`](crate::PermanentError), the step has failed.
    pub async fn step<T, F>(&self, name: &str, body: impl FnMut(StepContext) -> F) -> Result<T, StepError>
    where
        T: Serialize + DeserializeOwned,
        F: Future<Output = HandlerResult<T>>,
    {
        self.step_with(name, StepOptions::new(), body).await
    }

    /// A [step](Self::step) with options.
    pub async fn step_with<T, F>(
        &self,
        name: &str,
        options: StepOptions,
        mut body: impl FnMut(StepContext) -> F,
    ) -> Result<T, StepError>
    where
        T: Serialize + DeserializeOwned,
        F: Future<Output = HandlerResult<T>>,
    {
        let pass = &*self.pass;
        let mut call = pass.call(name, Call::step(false, options.max_attempts, options.timeout_ms)).await;
        loop {
            match call.next_order().await {
                Order::Give(outcome) => return Ok(call.decode(&outcome.map_err(|text| step_error(name, text))?).await),
                Order::TimeOut => {}
                Order::RunBody { attempt, idempotency_key } => {
                    let signal = pass.signal.child_token();
                    let context = StepContext { idempotency_key, attempt, signal: signal.clone() };
                    let running = self.attempt(call.number, async { Ok(self.encode(&body(context).await?)) });
                    let ending = tokio::select! {
                        ending = running => ending,
                        // Nothing but its timeout comes while it runs.
                        _ = call.next_order() => {
                            signal.cancel();
                            Ending::NotRun
                        }
                    };
                    pass.tell(|replay| replay.body_ended(call.number, attempt, ending, pass.now()));
                }
            }
        }
    }

    /// A step whose writes commit with its record, so that they happen exactly once.
    ///
    /// Write `body` as `async |tx| { … }`. Each attempt calls a clone of it.
    // With `AsyncFnMut`, the compiler could not prove a workflow `Send` whose body borrows.
    pub async fn transaction<T>(
        &self,
        name: &str,
        body: impl AsyncFnOnce(&Transaction) -> HandlerResult<T> + Clone,
    ) -> Result<T, StepError>
    where
        T: Serialize + DeserializeOwned,
    {
        self.transaction_with(name, StepOptions::new(), body).await
    }

    /// A [transaction](Self::transaction) with options.
    pub async fn transaction_with<T>(
        &self,
        name: &str,
        options: StepOptions,
        body: impl AsyncFnOnce(&Transaction) -> HandlerResult<T> + Clone,
    ) -> Result<T, StepError>
    where
        T: Serialize + DeserializeOwned,
    {
        let pass = &*self.pass;
        let mut call = pass.call(name, Call::step(true, options.max_attempts, options.timeout_ms)).await;
        loop {
            let attempt = match call.next_order().await {
                Order::Give(outcome) => return Ok(call.decode(&outcome.map_err(|text| step_error(name, text))?).await),
                Order::TimeOut => continue,
                Order::RunBody { attempt, .. } => attempt,
            };
            let began_at = pass.now();
            let number = call.number;
            let ending = self.attempt(number, async {
                let tx = pass.lane.store.begin().await?;
                let written: HandlerResult = async {
                    let value = self.encode(&body.clone()(&tx).await?);
                    let write = pass.tell(|replay| replay.record_within(number, value, pass.now()))?;
                    let record = RecordWithin { queue: pass.lane.queue.clone(), write };
                    Ok(pass.lane.store.route().within(&tx).call(Ok(record)).await?)
                }
                .await;
                // The failure is recorded next, which must not meet this transaction's locks.
                if written.is_ok() {
                    tx.commit().await?
                } else {
                    _ = tx.rollback().await
                }
                written.map(|()| Ok(None))
            });
            let ending = tokio::select! {
                ending = ending => ending,
                // The body has made a durable call. Dropping it rolls the transaction back.
                _ = call.next_order() => Ending::NotRun,
            };
            match ending {
                Ending::Returned(_) => pass.tell(|replay| replay.committed(number, attempt, began_at)),
                ending => pass.tell(|replay| replay.body_ended(number, attempt, ending, pass.now())),
            }
        }
    }

    /// Waits for `length` from when it is first reached.
    pub async fn sleep(&self, name: &str, length: Duration) {
        let _ = self.pass.call(name, Ok(Call::sleep(millis(length)))).await.outcome().await;
    }

    /// Waits until `time`.
    pub async fn sleep_until(&self, name: &str, time: SystemTime) {
        let _ = self.pass.call(name, Ok(Call::sleep_until(epoch_ms(time)))).await.outcome().await;
    }

    /// Takes the oldest signal that has one of these names, and waits if there is none.
    pub async fn wait_for(&self, name: &str, signals: &[&str]) -> Signal {
        Signal(self.wait(name, signals, None).await)
    }

    /// [Waits](Self::wait_for) for a signal, and gives `None` after `timeout`.
    pub async fn wait_for_within(&self, name: &str, signals: &[&str], timeout: Duration) -> Option<Signal> {
        let taken: Option<_> = self.wait(name, signals, Some(millis(timeout))).await;
        taken.map(Signal)
    }

    /// Starts a run of `workflow`, and gives its result. It is an error if that fails or is cancelled.
    pub async fn child<C: Serialize, O: DeserializeOwned>(
        &self,
        name: &str,
        workflow: &Workflow<C, O>,
        input: &C,
    ) -> Result<O, StepError> {
        let input = codec::encode(input, self.pass.max_payload_bytes());
        let child = input.and_then(|input| Ok(Call::child(self.queue_of(workflow)?, input)));
        let mut call = self.pass.call(name, child).await;
        let result = call.outcome().await.map_err(|text| step_error(name, text))?;
        Ok(call.decode(&result).await)
    }

    /// Starts a run for each of up to 10,000 inputs. Once all have ended, it gives how each did, in order.
    pub async fn children<C: Serialize, O: DeserializeOwned>(
        &self,
        name: &str,
        workflow: &Workflow<C, O>,
        inputs: &[C],
    ) -> Vec<Result<O, StepError>> {
        let inputs: Result<_> =
            inputs.iter().map(|input| codec::encode(input, self.pass.max_payload_bytes())).collect();
        let children = inputs.and_then(|inputs| Call::children(self.queue_of(workflow)?, inputs));
        let mut call = self.pass.call(name, children).await;
        let endings = call.outcome().await.unwrap_or_default();
        let mut results = Vec::new();
        for ChildEnding { value, error } in call.decode::<Vec<_>>(&endings).await {
            results.push(match error {
                Some(message) => Err(step_error(name, message)),
                None => Ok(call.decode(value.as_deref().map_or("null", RawValue::get)).await),
            });
        }
        results
    }

    async fn wait<T: DeserializeOwned>(&self, name: &str, signals: &[&str], timeout_ms: Option<i64>) -> T {
        let signals: Result<_> = signals.iter().map(|signal| Name::label("signal name", signal)).collect();
        let mut call = self.pass.call(name, signals.and_then(|signals| Call::wait_for(signals, timeout_ms))).await;
        let taken = call.outcome().await.unwrap_or_default();
        call.decode(&taken).await
    }

    fn queue_of<C, O>(&self, workflow: &Workflow<C, O>) -> Result<queue::Queue> {
        if !Arc::ptr_eq(&workflow.queue.route.state, self.pass.lane.store.state()) {
            return Err(Error::invalid("the workflow is another store's; take a handle from this one"));
        }
        Ok(workflow.queue.rules.clone())
    }

    fn encode(&self, value: &impl Serialize) -> Result<Option<Payload>> {
        codec::encode(value, self.pass.max_payload_bytes()).map(Some)
    }

    /// Runs a body, and gives how it ended.
    async fn attempt(&self, call: usize, body: impl Future<Output = HandlerResult<Result<Option<Payload>>>>) -> Ending {
        match self.pass.as_body(call, AssertUnwindSafe(body).catch_unwind()).await {
            Ok(Ok(value)) => Ending::Returned(value),
            Ok(Err(error)) => ending_of(&*error),
            Err(panic) => ending_of(&*panic_error("the step", &*panic)),
        }
    }
}
