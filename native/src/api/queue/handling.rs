//! What a worker and its handler share about one job.

use std::{
    error::Error,
    panic::{AssertUnwindSafe, RefUnwindSafe, UnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
};

use quaystore_core::worker::{Ending, Settled, Verb};
use tokio_util::sync::CancellationToken;

use super::info::JobInfo;
use crate::runtime::{locked, telemetry::TARGET};

/// A worker's `on_error`.
#[derive(Clone)]
#[allow(clippy::type_complexity, reason = "this is the type's one name")]
pub(crate) struct OnError(pub(crate) Arc<dyn Fn(&(dyn Error + Send + Sync + 'static), &JobInfo) + Send + Sync>);

// `WorkerBuilder` was released with these. It never calls the hook, and the worker catches the hook's panics.
impl UnwindSafe for OnError {}
impl RefUnwindSafe for OnError {}

impl std::fmt::Debug for OnError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("OnError")
    }
}

#[derive(Debug)]
pub(crate) struct Handling {
    /// Tells the handler to give up.
    pub(super) signal: CancellationToken,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    settled: Settled,
    verb: Option<Verb>,
    has_timed_out: bool,
    /// Taken when it is called, so that an attempt has one error.
    on_error: Option<Box<(OnError, JobInfo)>>,
}

impl Handling {
    pub(crate) fn new(on_error: Option<(OnError, JobInfo)>) -> Self {
        let state = State { settled: Settled::No, verb: None, has_timed_out: false, on_error: on_error.map(Box::new) };
        Self { signal: CancellationToken::new(), state: Mutex::new(state) }
    }

    /// The handler has settled its job in this way, or has tried to.
    pub(super) fn note(&self, settled: Settled) {
        let mut state = locked(&self.state);
        state.settled = state.settled.max(settled);
    }

    pub(super) fn note_verb(&self, verb: Verb) {
        locked(&self.state).verb = Some(verb);
    }

    /// How a handler that has ended so has settled its job, if it seems to have. An error may be that of its ack.
    pub(crate) fn verb(&self, ending: &Ending) -> Option<Verb> {
        let state = locked(&self.state);
        state.verb.filter(|_| state.settled == Settled::Yes || matches!(ending, Ending::Returned(_)))
    }

    pub(crate) fn settled(&self) -> Settled {
        locked(&self.state).settled
    }

    pub(super) fn has_timed_out(&self) -> bool {
        locked(&self.state).has_timed_out
    }

    pub(crate) fn is_signalled(&self) -> bool {
        self.signal.is_cancelled()
    }

    /// A claim that the handler itself ended is not lost.
    pub(crate) fn lose(&self) {
        if self.settled() == Settled::No {
            self.signal.cancel();
        }
    }

    pub(crate) fn abandon(&self) {
        self.signal.cancel();
    }

    /// `on_error` gets a task of its own, so that it cannot hold the worker up.
    pub(crate) fn time_out(&self, error: crate::Error) {
        let mut state = locked(&self.state);
        state.has_timed_out = true;
        if let Some(hook) = state.on_error.take() {
            tokio::spawn(async move { call(*hook, &error) });
        }
        drop(state);
        self.signal.cancel();
    }

    /// Tells the worker's `on_error`, if it has one.
    pub(crate) fn failed_with(&self, error: &(dyn Error + Send + Sync + 'static)) {
        let hook = locked(&self.state).on_error.take();
        if let Some(hook) = hook {
            call(*hook, error);
        }
    }
}

fn call((OnError(on_error), job): (OnError, JobInfo), error: &(dyn Error + Send + Sync + 'static)) {
    if catch_unwind(AssertUnwindSafe(|| on_error(error, &job))).is_err() {
        tracing::warn!(target: TARGET, event = "error", detail = "onError", id = job.id(), error = "it panicked");
    }
}
