//! Writing one claim's progress, no more often than the core allows.

use std::sync::{Arc, Mutex};

use quaystore_core::queue::{Claim, JobProgress, PROGRESS_EVERY_MS, SetProgress};
use tokio::time::Instant;

use crate::{
    Result,
    api::store::Store,
    runtime::{clock, locked, telemetry},
};

#[derive(Debug, Default)]
pub(super) struct ProgressWriter {
    state: Mutex<State>,
    /// Held during a write, so that an earlier progress cannot land after a later one.
    writing: tokio::sync::Mutex<()>,
}

#[derive(Debug, Default)]
struct State {
    /// It stays here until its write has ended, so that a settlement which overtakes that write carries it.
    unwritten: Option<JobProgress>,
    next_write_at: Option<Instant>,
    is_write_planned: bool,
    is_lost: bool,
}

// `Job` was released with these. Its locks are never held while the application's code runs.
impl std::panic::UnwindSafe for ProgressWriter {}
impl std::panic::RefUnwindSafe for ProgressWriter {}

impl ProgressWriter {
    /// Writes `progress` now or soon. Gives whether the claim was valid at the latest write.
    pub(super) async fn set(self: Arc<Self>, store: Store, claim: Claim, progress: JobProgress) -> Result<bool> {
        {
            let mut state = locked(&self.state);
            state.unwritten = Some(progress);
            if let Some(at) = state.next_write_at.filter(|at| *at > Instant::now()) {
                if !std::mem::replace(&mut state.is_write_planned, true) {
                    tokio::spawn(self.clone().write_at(at, store, claim));
                }
                return Ok(!state.is_lost);
            }
        }
        self.write(&store, claim).await
    }

    /// Takes what a settlement should carry.
    pub(super) fn take_unwritten(&self) -> Option<JobProgress> {
        locked(&self.state).unwritten.take()
    }

    /// Writes what is unwritten. A failure is only reported.
    pub(super) async fn flush(&self, store: &Store, claim: Claim) {
        let has_unwritten = locked(&self.state).unwritten.is_some();
        if has_unwritten && let Err(error) = self.write(store, claim).await {
            telemetry::survived("setProgress", &error);
        }
    }

    async fn write_at(self: Arc<Self>, at: Instant, store: Store, claim: Claim) {
        tokio::time::sleep_until(at).await;
        locked(&self.state).is_write_planned = false;
        self.flush(&store, claim).await;
    }

    async fn write(&self, store: &Store, claim: Claim) -> Result<bool> {
        locked(&self.state).next_write_at = Some(Instant::now() + clock::duration(PROGRESS_EVERY_MS));
        let _writing = self.writing.lock().await;
        let unwritten = locked(&self.state).unwritten.clone();
        if let Some(progress) = unwritten {
            let written = store.run(SetProgress(claim, progress.clone())).await;
            let mut state = locked(&self.state);
            state.unwritten.take_if(|latest| *latest == progress);
            state.is_lost = !written?;
        }
        Ok(!locked(&self.state).is_lost)
    }
}
