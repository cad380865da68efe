//! Putting a plan together.

use std::mem;

use super::state::{Plan, Planner};
use crate::worker::{
    in_flight::InFlight,
    timers::{Timer, earliest},
};

impl Planner {
    /// Decides what to do now.
    pub fn plan(&mut self, now: f64) -> Plan {
        let mut plan = Plan::default();
        self.suspects.end_if_over(now);
        if self.timers.is_due(Timer::Timeout, now) {
            self.time_out(now, &mut plan);
        }
        self.forget_ended_bundles();
        self.give_back_stale(now, &mut plan);
        self.fill_slots(now);
        if self.timers.is_due(Timer::Renew, now) {
            self.check_renewals(now, &mut plan);
        }
        self.call_handlers(now, &mut plan);
        plan.signal = mem::take(&mut self.signal);
        plan.events.append(&mut self.events);

        let mut batch_at = None;
        if self.sent.is_none() {
            plan.batch = self.next_batch(now);
            batch_at =
                if plan.batch.is_none() { earliest([self.batch_at(now), self.quarantine.trial_at()]) } else { None };
        }
        plan.again_at = earliest([
            batch_at,
            self.waiting.front().map(InFlight::give_back_at),
            self.timers.get(Timer::Renew),
            self.timers.get(Timer::Start).filter(|_| !self.uncalled.is_empty()),
            self.timers.get(Timer::Timeout).filter(|_| !self.running.is_empty()),
            self.suspects.alone_until(),
            self.gathered_at().filter(|at| *at > now),
        ]);
        plan.idle = self.is_idle(now);
        plan
    }

    fn is_idle(&self, now: f64) -> bool {
        let has_jobs = !self.running.is_empty() || !self.waiting.is_empty();
        let has_something_to_send =
            !self.unsettled.is_empty() || !self.quarantine.is_empty() || !self.marks.finished.is_empty();
        let may_find_jobs = self.claiming && (self.timers.is_due(Timer::Claim, now) || self.suspects.is_next());
        self.sent.is_none() && !has_jobs && !has_something_to_send && !may_find_jobs
    }
}
