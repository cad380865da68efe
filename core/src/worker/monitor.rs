//! What a worker counts, and when it checks in.

use std::mem;

use super::handler::Verb;
use crate::{
    monitoring::{check_in::CheckIn, counts::Counts},
    queue::Claim,
};

/// The least time between two check-ins, but for those at the end of a drain or of the worker.
const BUSY_EVERY_MS: f64 = 3_000.0;
/// The most. It is the time between sweeps, so that an idle worker writes no more often than it did without.
const IDLE_EVERY_MS: f64 = 30_000.0;

#[derive(Debug)]
pub(super) struct Monitor {
    counts: Counts,
    /// What the counts have left out of the handlers' times, which are whole milliseconds there.
    spare_run_ms: f64,
    last: CheckIn,
    last_sent_at: Option<f64>,
    /// Whether `last` is known to be stored. Until then it is sent again, with the same number and counts.
    is_stored: bool,
    /// Whether the counts have grown since a worker with nothing to do last sent them.
    has_news_for_the_end: bool,
    has_said_goodbye: bool,
}

impl Monitor {
    pub(super) fn new(id: i64, concurrency: usize) -> Self {
        let counts = Counts::default();
        let last = CheckIn { id, number: 0, concurrency: concurrency as i64, running: 0, counts, is_last: false };
        Self {
            counts,
            spare_run_ms: 0.0,
            last,
            last_sent_at: None,
            is_stored: true,
            has_news_for_the_end: false,
            has_said_goodbye: false,
        }
    }

    pub(super) fn add(&mut self, counts: Counts) {
        self.has_news_for_the_end |= !counts.is_empty();
        self.counts.add(counts);
    }

    pub(super) fn handler_took(&mut self, ms: f64) {
        let with_spare = ms + self.spare_run_ms;
        self.spare_run_ms = with_spare.fract();
        self.counts.runs.add_one(with_spare as i64);
    }

    /// A handler has settled its job itself, which no batch tells of.
    pub(super) fn settled_by_handler(&mut self, claim: Claim, verb: Verb) {
        let has_failed = matches!(verb, Verb::Retry | Verb::Fail);
        let is_dead = verb == Verb::Fail || (has_failed && claim.retry_within_ms.is_none());
        let done = i64::from(verb == Verb::Ack);
        self.add(Counts { done, failed: has_failed.into(), dead: is_dead.into(), ..Counts::default() });
    }

    /// When the next check-in is due, if one is. A worker that neither claims nor runs jobs does not keep its row alive.
    pub(super) fn due_at(&self, running: usize, is_claiming: bool, now: f64) -> Option<f64> {
        let has_news = !self.is_stored || !self.counts.is_empty() || running as i64 != self.last.running;
        let every_ms = if has_news { BUSY_EVERY_MS } else { IDLE_EVERY_MS };
        (has_news || is_claiming || running > 0).then(|| self.last_sent_at.map_or(now, |at| at + every_ms))
    }

    /// Whether a batch that writes anyway should take a check-in along.
    pub(super) fn may_go_early(&self, now: f64) -> bool {
        self.last_sent_at.is_none_or(|at| now >= at + BUSY_EVERY_MS)
    }

    /// Says, once, whether a worker that has nothing more to do should check in before its drain or its stop ends.
    pub(super) fn wants_last_word(&mut self, is_stopping: bool) -> bool {
        let has_row_to_delete = is_stopping && self.last_sent_at.is_some() && !self.has_said_goodbye;
        mem::take(&mut self.has_news_for_the_end) || has_row_to_delete
    }

    /// The check-in to send now.
    pub(super) fn take(&mut self, running: usize, is_stopping: bool, now: f64) -> CheckIn {
        if mem::take(&mut self.is_stored) {
            self.last.number += 1;
            self.last.counts = mem::take(&mut self.counts);
        }
        self.last.running = running as i64;
        // Counts that could not go with a check-in that is sent again follow it, if it lands.
        self.last.is_last = is_stopping && self.counts.is_empty();
        self.has_said_goodbye |= is_stopping;
        self.last_sent_at = Some(now);
        self.last
    }

    /// The batch that carried the check-in has succeeded.
    pub(super) fn answered(&mut self, was_put_off: bool) {
        self.is_stored = !was_put_off;
        self.has_news_for_the_end |= was_put_off || !self.counts.is_empty();
    }
}
