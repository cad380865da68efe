//! The workflow handle.

use std::{
    marker::PhantomData,
    time::{Duration, SystemTime},
};

use quaystore_core::{Name, queue::QueueOptions, workflow as rules};
use serde::{Serialize, de::DeserializeOwned};

use super::info::RunDetails;
use crate::{
    Error, ErrorCode, Result,
    api::{
        call::{Call, Join, Route},
        call_builder::finishes_as_call,
        queue::Queue,
        store::Store,
    },
    runtime::{clock::millis, codec},
};

impl Store {
    /// A handle on the workflow `name`, whose runs take an `I` and give an `O`. Nothing needs registering.
    pub fn workflow<I, O>(&self, name: &str) -> Result<Workflow<I, O>> {
        Workflow::new(self.route(), name)
    }
}

/// What a handle stamps on the runs that it starts.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct WorkflowOptions {
    of_jobs: QueueOptions,
    retention_ms: Option<i64>,
    version: Option<Result<String>>,
}

impl WorkflowOptions {
    /// Options with nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    /// How long a run is kept once it has ended. The default is 7 days.
    pub fn retention(self, retention: Duration) -> Self {
        Self { retention_ms: Some(millis(retention)), ..self }
    }

    /// A number or a short name for [`Run::version`](crate::Run::version), so that a function can tell runs of older
    /// code. No run is routed by it. Anything but a number or a string is refused.
    pub fn version(self, version: impl Serialize) -> Self {
        Self { version: Some(codec::to_json("the version", &version)), ..self }
    }

    /// How long a crashed worker's runs wait. The default is 300 s.
    pub fn visibility_timeout(self, timeout: Duration) -> Self {
        Self { of_jobs: QueueOptions { visibility_ms: Some(millis(timeout)), ..self.of_jobs }, ..self }
    }

    /// The longest delay before a step's first retry, which doubles for each later one. The default is 5 s.
    pub fn backoff_base(self, delay: Duration) -> Self {
        Self { of_jobs: QueueOptions { backoff_base_ms: Some(millis(delay)), ..self.of_jobs }, ..self }
    }

    /// The longest delay before any retry. The default is 1 hour.
    pub fn backoff_max(self, delay: Duration) -> Self {
        Self { of_jobs: QueueOptions { backoff_max_ms: Some(millis(delay)), ..self.of_jobs }, ..self }
    }
}

/// A handle on one workflow, whose runs take an `I` and give an `O`.
///
/// `On` is where its calls go: the store, or a transaction that it was made [`within`](Self::within).
/// Methods that return a [`Call`] or a builder have its cancel safety.
pub struct Workflow<I, O, On = Store> {
    pub(super) queue: Queue<I, On>,
    output: PhantomData<fn(O) -> O>,
}

impl<I, O, On: Clone> Clone for Workflow<I, O, On> {
    fn clone(&self) -> Self {
        Self { queue: self.queue.clone(), output: PhantomData }
    }
}

impl<I, O, On> std::fmt::Debug for Workflow<I, O, On> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Workflow").field(&self.queue.rules.name.given()).finish()
    }
}

fn run_id(id: &str) -> Result<Name> {
    Name::label("run id", id)
}

impl<I, O, On: Clone> Workflow<I, O, On> {
    pub(crate) fn new(route: Route<On>, name: &str) -> Result<Self> {
        let rules = rules::handle(name, QueueOptions::default(), None, None)?;
        Ok(Self { queue: Queue::of(route, rules), output: PhantomData })
    }

    /// The workflow's name.
    pub fn name(&self) -> &str {
        self.queue.name()
    }

    /// A handle that stamps `options` on the runs that it starts.
    pub fn with_options(mut self, options: WorkflowOptions) -> Result<Self> {
        self.queue.rules =
            rules::handle(self.name(), options.of_jobs, options.retention_ms, options.version.transpose()?)?;
        Ok(self)
    }

    /// The same workflow, with its calls inside `tx`.
    pub fn within<'t, Tx: Join>(&self, tx: &'t Tx) -> Workflow<I, O, &'t Tx> {
        Workflow { queue: self.queue.within(tx), output: PhantomData }
    }

    /// The same workflow, with its calls inside your sqlx transaction. Pass `&mut tx`.
    #[cfg(feature = "sqlx")]
    pub fn within_sqlx<'t>(&self, tx: &'t mut sqlx::PgConnection) -> Workflow<I, O, crate::SqlxTransaction<'t>> {
        Workflow { queue: self.queue.within_sqlx(tx), output: PhantomData }
    }

    /// Keeps a signal for a run until it waits for that name. Gives whether the run was live; if not, the signal is dropped.
    pub fn signal<P: Serialize + ?Sized>(&self, id: &str, name: &str, payload: &P) -> SendSignal<On> {
        let signal = || {
            Ok(rules::Signal {
                queue: self.queue.stored_name(),
                id: run_id(id)?,
                name: Name::label("signal name", name)?,
                payload: codec::encode(payload, self.queue.route.max_payload_bytes())?,
                dedupe_key: None,
            })
        };
        SendSignal { route: self.queue.route.clone(), signal: signal() }
    }

    /// Reads a run with its journal.
    pub fn get(&self, id: &str) -> Call<Option<RunDetails>, On> {
        let read = run_id(id).map(|id| rules::ReadRun { queue: self.queue.stored_name(), id });
        self.queue.route.clone().call_mapped(read, |details| details.map(RunDetails::new))
    }

    /// Ends a live run and its children. Gives whether there was one. Running steps are signalled, and no more code runs.
    pub fn cancel(&self, id: &str) -> Call<bool, On> {
        self.queue.route.clone().call(run_id(id).map(|id| rules::CancelRun { queue: self.queue.stored_name(), id }))
    }

    /// Resumes a failed run. Gives whether there was one. It keeps its journal, but for the call whose error ended it.
    pub fn retry(&self, id: &str) -> Call<bool, On> {
        self.queue.route.clone().call(run_id(id).map(|id| rules::RetryRun { queue: self.queue.stored_name(), id }))
    }
}

impl<I, O> Workflow<I, O> {
    /// Waits for a run to be done, in any process, and gives its result. It fails as `JobDead` if the run has failed,
    /// as `JobGone` if it was cancelled or is not there, or as `Timeout`.
    ///
    /// Cancel-safe.
    pub async fn result(&self, id: &str, timeout: Duration) -> Result<O>
    where
        O: DeserializeOwned,
    {
        let id = run_id(id)?;
        let store = &self.queue.route.on;
        let read = || store.run(rules::ReadRunResult { queue: self.queue.stored_name(), id: id.clone() });
        let (job_id, _) = read().await?;
        let late = Error::new(ErrorCode::Timeout, format!("run {:?} has not finished; it may still do so", &*id));
        let result = self.queue.until_ended(job_id, timeout, late, || async { Ok(read().await?.1) }).await?;
        codec::from_json("the result", &result)
    }

    /// Stops runs from beginning or resuming, in every process.
    pub fn pause(&self) -> Call<()> {
        self.queue.pause()
    }

    /// The same, until `time`.
    pub fn pause_until(&self, time: SystemTime) -> Call<()> {
        self.queue.pause_until(time)
    }

    /// Ends a pause.
    pub fn resume(&self) -> Call<()> {
        self.queue.resume()
    }

    /// For the command: the queue of its runs' jobs, to configure, pause or schedule.
    #[cfg(feature = "cli")]
    #[doc(hidden)]
    pub fn into_queue(self) -> Queue<I> {
        self.queue
    }
}

/// A signal about to be sent. Await it; it is a [`Call`] in all else.
#[must_use = "nothing is sent until this is awaited or run"]
pub struct SendSignal<On = Store> {
    route: Route<On>,
    signal: Result<rules::Signal>,
}

impl<On> std::fmt::Debug for SendSignal<On> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SendSignal").finish_non_exhaustive()
    }
}

impl<On> SendSignal<On> {
    /// The signal is dropped if the run has had one with this name and this key.
    pub fn dedupe_key(self, key: &str) -> Self {
        let signal = self
            .signal
            .and_then(|signal| Ok(rules::Signal { dedupe_key: Some(Name::label("dedupe key", key)?), ..signal }));
        Self { signal, ..self }
    }

    fn into_call(self) -> Call<bool, On> {
        self.route.call(self.signal)
    }
}

finishes_as_call!(SendSignal -> bool);
