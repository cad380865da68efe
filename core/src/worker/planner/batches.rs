//! When to send a batch, and what goes in it.

use std::mem;

use super::state::{Planner, Question, Sent};
use crate::{
    queue::Suspects,
    worker::{
        batch::WorkerBatch,
        quarantine::Group,
        suspects::ALONE_MS,
        timers::{Timer, earliest},
        unsettled::Unsettled,
    },
};

const SWEEP_EVERY_MS: f64 = 30_000.0;

/// How many jobs to ask for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Wanted {
    slots: usize,
    prefetch: usize,
}

impl Planner {
    /// It asks for more once half of the prefetched jobs are gone.
    fn wanted(&self) -> Wanted {
        let most = self.options.prefetch.map_or(usize::MAX, |most| usize::try_from(most).unwrap_or(usize::MAX));
        let prefetch = self.prefetch.jobs(self.concurrency).min(most);
        let slots = self.free_slots();
        let has_enough = self.waiting.len() > prefetch / 2 || (slots == 0 && !self.last_claim_prefetched);
        let must_not_claim = self.suspects.alone_until().is_some() || self.quarantine.is_crowded();
        if !self.claiming || has_enough || must_not_claim {
            return Wanted::default();
        }
        Wanted { slots, prefetch: prefetch - self.waiting.len() }
    }

    /// Whether a suspect could start now and have the worker to itself, but for jobs that have run long already.
    fn is_clear_for_suspect(&self, now: f64) -> bool {
        let newest = self.running.last_key_value();
        let has_new_job = newest.is_some_and(|(_, job)| !job.is_called || now < job.since + ALONE_MS);
        self.waiting.is_empty() && self.free_slots() > 0 && !has_new_job
    }

    fn claim_at(&self, now: f64) -> Option<f64> {
        if self.suspects.could_take_next() && self.is_clear_for_suspect(now) {
            return Some(now);
        }
        self.timers.get(Timer::Claim)
    }

    /// After a failure there is no check-in until a batch has succeeded, in case it was the cause.
    fn check_in_at(&self, now: f64) -> Option<f64> {
        self.monitor.as_ref().filter(|_| self.failures == 0)?.due_at(self.running.len(), self.claiming, now)
    }

    /// For an idle worker whose drain or stop is about to end: a batch with its last counts, if it needs one.
    pub(crate) fn last_check_in(&mut self, is_stopping: bool, now: f64) -> Option<WorkerBatch> {
        debug_assert!(self.sent.is_none(), "a batch is under way already");
        let monitor = self.monitor.as_mut().filter(|_| self.failures == 0)?;
        let check_in = monitor.wants_last_word(is_stopping).then(|| monitor.take(0, is_stopping, now))?;
        self.sent = Some(Sent { at: now, checks_in: true, ..Sent::default() });
        Some(WorkerBatch { check_in: Some(check_in), ..self.batch_of(&[]) })
    }

    /// When to send the next batch that is no trial, unless there is nothing to send.
    pub(super) fn batch_at(&self, now: f64) -> Option<f64> {
        let no_company_to_wait_for = self.waiting.is_empty() && self.running.is_empty() && self.blocked_batches == 0;
        let has_news = !self.unsettled.is_empty() || !self.marks.finished.is_empty();
        let is_urgent = self.renewal_due || self.unsettled.is_full() || (no_company_to_wait_for && has_news);
        let due_at = earliest([
            is_urgent.then_some(now),
            self.timers.get(Timer::Settle),
            self.claim_at(now).filter(|_| self.wanted() != Wanted::default()),
            self.timers.get(Timer::CheckCancelled).filter(|_| !self.running.is_empty()),
            self.timers.get(Timer::Sweep).filter(|_| self.claiming),
            self.check_in_at(now),
        ])?;
        Some(self.timers.get(Timer::Backoff).map_or(due_at, |until| due_at.max(until)))
    }

    /// The batch to send now, if one is due. Trials and other batches take turns.
    pub(super) fn next_batch(&mut self, now: f64) -> Option<WorkerBatch> {
        debug_assert!(self.sent.is_none(), "a batch is under way already");
        let is_due = self.batch_at(now).is_some_and(|at| at <= now);
        let goes_before_trial = is_due && (self.last_batch_was_trial || self.renewal_due);
        if !goes_before_trial && let Some(group) = self.quarantine.take_due(now) {
            self.last_batch_was_trial = true;
            return Some(self.trial(group, now));
        }
        is_due.then(|| {
            self.last_batch_was_trial = false;
            self.usual_batch(now)
        })
    }

    /// A batch that settles these, and does nothing else.
    fn batch_of(&self, settle: &[Unsettled]) -> WorkerBatch {
        let maybe_settled = settle.iter().filter(|unsettled| unsettled.may_be_settled());
        let mut batch = WorkerBatch {
            queue: self.queue.clone(),
            worker: self.worker.clone(),
            settle: settle.iter().map(|unsettled| (unsettled.claim, unsettled.outcome.clone())).collect(),
            maybe_settled: maybe_settled.map(|unsettled| unsettled.claim.id).collect(),
            renew: Vec::new(),
            verify: Vec::new(),
            slots: 0,
            prefetch: 0,
            sweep: false,
            has_running: !self.running.is_empty(),
            probably_empty: self.last_claim_was_empty,
            after_trouble: self.failures > 0 || self.blocked_batches > 0,
            suspects: Suspects::Stop,
            holder: self.options.holder.clone(),
            unmark: Vec::new(),
            stacks: Vec::new(),
            wants_counts: self.monitor.is_some(),
            check_in: None,
        };
        batch.list_stacks();
        batch
    }

    fn trial(&mut self, group: Group, now: f64) -> WorkerBatch {
        let batch = if group.renews() {
            WorkerBatch { renew: group.claims(), ..self.batch_of(&[]) }
        } else {
            self.batch_of(&group.members)
        };
        self.sent = Some(Sent { at: now, trial: Some(group), ..Sent::default() });
        batch
    }

    fn usual_batch(&mut self, now: f64) -> WorkerBatch {
        let settle = self.unsettled.take_batch();
        for unsettled in settle.iter().filter(|unsettled| !unsettled.is_resent) {
            self.marks.close(unsettled.ticket);
        }
        let mut batch = WorkerBatch { unmark: mem::take(&mut self.marks.finished), ..self.batch_of(&settle) };
        if self.unsettled.is_empty() {
            self.timers.clear(Timer::Settle);
        }

        // If it is the claim that keeps failing, the renewals must not fail with it.
        let only_renews = self.renewal_due && self.failures >= 2;
        // Settling can itself make room, so a batch that settles also claims.
        let has_reason_to_claim = self.claim_at(now).is_some_and(|at| at <= now) || !settle.is_empty();
        let claims = has_reason_to_claim && !only_renews && self.unsettled.is_empty();
        let wanted = if claims { self.wanted() } else { Wanted::default() };
        batch.slots = wanted.slots as i64;
        batch.prefetch = wanted.prefetch as i64;
        if batch.wants_jobs() {
            batch.suspects = self.suspects.for_batch(self.is_clear_for_suspect(now));
        }
        batch.sweep = self.claiming && self.timers.is_due(Timer::Sweep, now) && !only_renews;
        if batch.sweep {
            self.timers.set(Timer::Sweep, now + SWEEP_EVERY_MS);
        }

        let is_check_in_due = self.check_in_at(now).map(|at| at <= now);
        if let (Some(monitor), Some(is_due)) = (&mut self.monitor, is_check_in_due)
            && (is_due || (batch.sweep && monitor.may_go_early(now)))
        {
            batch.check_in = Some(monitor.take(self.running.len(), false, now));
        }

        let asked_about = self.ask_about_running(&mut batch, now);
        self.sent = Some(Sent {
            at: now,
            settle,
            unmark: batch.unmark.clone(),
            trial: None,
            asked_about,
            renews: !batch.renew.is_empty(),
            wants_jobs: batch.wants_jobs(),
            slots: wanted.slots,
            woken: false,
            checks_in: batch.check_in.is_some(),
        });
        batch
    }

    /// Adds to the batch the renewals and the checks for a cancel that are due.
    fn ask_about_running(&mut self, batch: &mut WorkerBatch, now: f64) -> Vec<Question> {
        let renewing = mem::take(&mut self.renewal_due);
        let checking = self.timers.is_due(Timer::CheckCancelled, now);
        let mut questions = Vec::new();
        for job in self.running.values().filter(|job| !job.is_lost) {
            if renewing && job.is_nearly_due(now) {
                batch.renew.push(job.claim);
                questions.push(Question { ticket: job.ticket, renews: true });
            } else if checking {
                batch.verify.push(job.claim);
                questions.push(Question { ticket: job.ticket, renews: false });
            }
        }
        if checking && self.running.is_empty() {
            self.timers.clear(Timer::CheckCancelled);
        } else if checking {
            self.timers.set(Timer::CheckCancelled, now + self.safety_poll_ms);
        }
        questions
    }
}
