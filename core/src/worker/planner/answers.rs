//! What to do with a batch's report, or its failure.

use super::state::{Planner, Sent};
use crate::{
    timing::after_failures_ms,
    worker::{
        batch::BatchReport, in_flight::InFlight, quarantine::Group, suspects::LOOK_AGAIN_MS, timers::Timer,
        unsettled::Unsettled,
    },
};

impl Planner {
    /// The batch failed with `error`. What it carried is sent again after a pause. After a second failure its
    /// settlements go into quarantine, in case one of them is the cause.
    pub fn failed(&mut self, error: &str, now: f64) {
        debug_assert!(self.sent.is_some(), "no batch was under way");
        let Some(Sent { mut settle, unmark, trial, .. }) = self.sent.take() else { return };
        if let Some(group) = trial {
            return self.quarantine.failed(group, error, now);
        }
        self.failures += 1;
        let retry_at = now + after_failures_ms(self.failures) as f64;
        self.timers.set(Timer::Backoff, retry_at);
        self.suspects.leave_line();
        // The failure may have come after the commit.
        for unsettled in &mut settle {
            unsettled.is_resent = true;
        }
        self.marks.finished.extend(unmark);
        if self.failures == 1 {
            for unsettled in settle {
                self.send_again(unsettled, now);
            }
        } else {
            for unsettled in &settle {
                self.suspects.done_with(unsettled.ticket);
            }
            self.quarantine.admit(settle, retry_at);
        }
        self.timers.set(Timer::Renew, now);
        self.woken(now);
    }

    /// The batch succeeded.
    pub fn reported(&mut self, report: &BatchReport, now: f64) {
        debug_assert!(self.sent.is_some(), "no batch was under way");
        let Some(mut sent) = self.sent.take() else { return };
        if let Some(monitor) = &mut self.monitor {
            monitor.add(report.counts);
            if sent.checks_in {
                monitor.answered(report.put_off_check_in);
            }
        }
        if let Some(group) = sent.trial.take() {
            return self.trial_reported(group, report, now);
        }
        self.failures = 0;
        let knows_why = report.met_suspect || report.more_to_claim;
        let got_nothing = sent.slots > 0 && report.claims.is_empty() && !knows_why;
        let due_but_locked = got_nothing && report.due_in_ms.is_some_and(|ms| ms <= 0);
        let was_blocked = due_but_locked || !report.skipped.is_empty();
        self.blocked_batches = if was_blocked { self.blocked_batches + 1 } else { 0 };
        let retry_at = now + after_failures_ms(self.blocked_batches) as f64;

        self.claims_are_fresh = sent.renews || !report.claims.is_empty();
        self.note_answers(&sent, report, retry_at, now);
        if sent.wants_jobs {
            self.suspects.claimed(report.met_suspect, report.claims.first().map(|_| self.next_ticket), now);
            self.last_claim_was_empty = got_nothing;
            self.last_claim_prefetched = report.claims.len() > sent.slots;
            let claim_at = match report.due_in_ms {
                _ if sent.woken || report.outdated || report.more_to_claim => now,
                _ if self.suspects.is_next() => now + LOOK_AGAIN_MS,
                _ if due_but_locked => retry_at,
                Some(ms) => now + self.safety_poll_ms.min(ms as f64),
                None => now + self.safety_poll_ms,
            };
            self.timers.set(Timer::Claim, claim_at);
        }
        if report.more_to_sweep {
            self.timers.set(Timer::Sweep, now);
        }
        self.receive(report, sent.at, now);
        self.note_settlements(sent.settle, report, retry_at);
    }

    fn trial_reported(&mut self, group: Group, report: &BatchReport, now: f64) {
        if group.renews() {
            let event = self.quarantine.renewed(group, report, &self.queue, now);
            return self.events.extend(event);
        }
        self.quarantine.settled();
        self.note_settlements(group.members, report, now + after_failures_ms(1) as f64);
        // Settling can make room.
        self.timers.set_by(Timer::Claim, now);
    }

    fn send_again(&mut self, unsettled: Unsettled, by: f64) {
        self.unsettled.push(Unsettled { is_resent: true, ..unsettled });
        self.timers.set_by(Timer::Settle, by);
    }

    fn note_settlements(&mut self, sent: Vec<Unsettled>, report: &BatchReport, retry_at: f64) {
        for unsettled in sent {
            let Unsettled { ticket, claim, ref outcome, settled, own_verb, .. } = unsettled;
            if report.is_skipped(claim) {
                self.send_again(unsettled, retry_at);
                continue;
            }
            self.suspects.done_with(ticket);
            if report.is_lost(claim) {
                self.count_own_settlement(claim, own_verb);
            } else {
                self.events.extend(settled.warning_if_landed(outcome, &self.queue, claim.id));
            }
        }
    }

    fn note_answers(&mut self, sent: &Sent, report: &BatchReport, retry_at: f64, now: f64) {
        for question in &sent.asked_about {
            let Some(job) = self.running.get_mut(&question.ticket) else { continue };
            if report.is_lost(job.claim) {
                job.lose(&mut self.signal, now);
            } else if report.is_skipped(job.claim) {
                job.skipped(retry_at, now);
            } else if question.renews {
                job.renewed(sent.at);
            }
            self.timers.set(Timer::Renew, now);
        }
    }

    fn receive(&mut self, report: &BatchReport, sent_at: f64, now: f64) {
        self.prefetch.saw_payload(report.largest_payload_bytes);
        if self.options.holder.is_some() {
            self.marks.open(self.next_ticket, &report.claims);
        }
        for &claim in &report.claims {
            // If the job's earlier claim was ours too, that one has lapsed.
            if claim.token > 1 {
                for earlier in self.running.values_mut().filter(|job| job.claim.id == claim.id) {
                    earlier.lose(&mut self.signal, now);
                    self.timers.set(Timer::Renew, now);
                }
            }
            self.waiting.push_back(InFlight::new(self.next_ticket, claim, sent_at, now));
            self.next_ticket += 1;
        }
    }
}
