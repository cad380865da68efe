//! Calling one handler on many jobs, for `workBatch`. Those jobs are a *bundle*.
//!
//! Each slot then holds a bundle. Its jobs gather among the uncalled ones, where their claims are renewed. Once it
//! has started, each of its jobs is watched over and settled like any other.

use super::{bundling::Bundling, state::Planner};

impl Planner {
    /// While this is set, a bundle does not wait to fill. A drain runs what is ready, and must not sleep.
    pub fn set_draining(&mut self, is_draining: bool) {
        self.is_draining = is_draining;
    }

    /// Frees the slots of the bundles that have no job left.
    pub(super) fn forget_ended_bundles(&mut self) {
        self.bundles.retain(|bundle| self.running.range(bundle.clone()).next().is_some());
    }

    /// How many more jobs the free slots can gather. A bundle that started short takes a whole slot.
    pub(super) fn room_in_bundles(&self, bundling: Bundling) -> usize {
        ((self.concurrency - self.bundles.len()) * bundling.size).saturating_sub(self.uncalled.len())
    }

    /// When the bundle that is gathering starts, if it does not fill before.
    pub(super) fn gathered_at(&self) -> Option<f64> {
        let wait_ms = self.options.bundling?.wait_ms;
        Some(self.running.get(self.uncalled.front()?)?.since + wait_ms)
    }

    /// How many jobs to start now, as one bundle.
    pub(super) fn next_bundle_size(&self, bundling: Bundling, now: f64) -> usize {
        // No other job is claimed while a suspect runs, so it would wait in vain.
        let has_waited_enough =
            self.is_draining || self.suspects.alone_until().is_some() || self.gathered_at().is_some_and(|at| at <= now);
        // The jobs that a claim is about to bring would be left with no slot.
        let may_grow = self.sent.as_ref().is_some_and(|sent| sent.wants_jobs);
        let is_ready = self.uncalled.len() >= bundling.size || (has_waited_enough && !may_grow);
        if is_ready && self.bundles.len() < self.concurrency { bundling.size } else { 0 }
    }
}
