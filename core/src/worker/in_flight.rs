//! A job from its claim until its handler returns.

use super::{handler::Verb, prefetch::LONGEST_WAIT_MS};
use crate::{queue::Claim, timing::renew_after_ms};

/// How long a handler may go on after its signal before that is reported.
pub(super) const SIGNAL_PATIENCE_MS: f64 = 5_000.0;

#[derive(Debug)]
pub(super) struct InFlight {
    pub(super) ticket: u64,
    pub(super) claim: Claim,
    /// When it arrived or, once it has a slot, when its handler was called.
    pub(super) since: f64,
    pub(super) is_called: bool,
    pub(super) times_out_at: Option<f64>,
    /// Whether its time is up, and it has only a last moment to say that it has ended.
    pub(super) is_in_overtime: bool,
    pub(super) renew_at: f64,
    /// When to count the claim as lost if no renewal lands.
    pub(super) lapses_at: f64,
    /// Whether `renew_at` has been seen to pass.
    is_overdue: bool,
    pub(super) is_lost: bool,
    /// How its handler has tried to settle it.
    pub(super) own_verb: Option<Verb>,
    /// When to report that its handler ignores its signal.
    pub(super) report_at: Option<f64>,
}

impl InFlight {
    /// A job that has arrived `now`, from a batch that was sent at `sent_at`.
    pub(super) fn new(ticket: u64, claim: Claim, sent_at: f64, now: f64) -> Self {
        let mut job = Self {
            ticket,
            claim,
            since: now,
            is_called: false,
            times_out_at: None,
            is_in_overtime: false,
            renew_at: now,
            lapses_at: now,
            is_overdue: false,
            is_lost: false,
            own_verb: None,
            report_at: None,
        };
        job.renewed(sent_at);
        job
    }

    fn renew_every_ms(&self) -> f64 {
        renew_after_ms(self.claim.lease_ms) as f64
    }

    /// A batch that was sent at `sent_at` has renewed the claim. The database may have done so at once.
    pub(super) fn renewed(&mut self, sent_at: f64) {
        self.renew_at = sent_at + self.renew_every_ms();
        self.lapses_at = sent_at + self.claim.lease_ms as f64;
        self.is_overdue = false;
    }

    /// The claim is valid, but its row was locked. It is tried again at `retry_at`, or at its usual time if sooner.
    pub(super) fn skipped(&mut self, retry_at: f64, now: f64) {
        self.renew_at = retry_at.min(now + self.renew_every_ms());
        self.is_overdue = false;
    }

    /// Says whether its renewal is due. However late that is first noticed, the database gets its chance to answer.
    pub(super) fn check_renewal(&mut self, now: f64) -> bool {
        if self.renew_at <= now && !self.is_overdue {
            self.is_overdue = true;
            self.lapses_at = self.lapses_at.max(now + self.renew_every_ms());
        }
        self.is_overdue
    }

    /// Whether to take it along with a renewal that is made now.
    pub(super) fn is_nearly_due(&self, now: f64) -> bool {
        self.renew_at <= now + self.renew_every_ms() / 2.0
    }

    /// A job that waits for a slot gets no renewals. It is given back before it would need one.
    pub(super) fn give_back_at(&self) -> f64 {
        self.renew_at.min(self.since + LONGEST_WAIT_MS)
    }

    /// Counts the claim as lost, and has its handler signalled once.
    pub(super) fn lose(&mut self, signal: &mut Vec<u64>, now: f64) {
        if !self.is_lost && self.is_called {
            signal.push(self.ticket);
            self.report_at = Some(now + SIGNAL_PATIENCE_MS);
        }
        self.is_lost = true;
    }
}
