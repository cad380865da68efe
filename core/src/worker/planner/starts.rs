//! Giving jobs slots, and calling their handlers.

use std::mem;

use super::state::{CHECK_CANCELLED_EVERY_MS, MoreToStart, Plan, Planner};
use crate::{
    queue::Outcome,
    worker::{handler::Settled, in_flight::InFlight, prefetch::LONGEST_WAIT_MS, timers::Timer},
};

/// If the shell runs this long after calling handlers, they do not have all its threads.
pub(super) const LONGEST_PAUSE_MS: f64 = 5.0;

impl Planner {
    /// Releases the jobs that have not started if they have waited too long, or the worker has stopped claiming.
    pub(super) fn give_back_stale(&mut self, now: f64, plan: &mut Plan) {
        if !self.claiming {
            for ticket in mem::take(&mut self.uncalled) {
                self.give_back_uncalled(ticket, now, plan);
            }
        }
        let Some(first) = self.waiting.front() else { return };
        if self.claiming && now < first.give_back_at() {
            return;
        }
        // Jobs that have a slot to go to stay, unless they waited so long that their claims may have lapsed.
        let slots = if self.claiming { self.free_slots() } else { 0 };
        let may_start = |job: &&InFlight| now < job.lapses_at || job.since >= now;
        let keep = self.waiting.iter().take(slots).take_while(may_start).count();
        for job in self.waiting.split_off(keep) {
            plan.discard.push(job.ticket);
            self.settle_by(&job, Outcome::Release(None), Settled::No, now);
        }
        self.prefetch.forget();
    }

    fn give_back_uncalled(&mut self, ticket: u64, now: f64, plan: &mut Plan) {
        let Some(job) = self.running.remove(&ticket) else { return };
        plan.discard.push(ticket);
        let settled = if job.is_lost { Settled::Maybe } else { Settled::No };
        self.settle_by(&job, Outcome::Release(None), settled, now);
    }

    /// From here on their claims are renewed.
    pub(super) fn fill_slots(&mut self, now: f64) {
        // A job that was waiting at the last wake may have been cancelled then, so it is checked soon.
        let was_woken_lately = self.last_wake_at.is_some_and(|at| now <= at + LONGEST_WAIT_MS);
        let check_in_ms = if was_woken_lately { CHECK_CANCELLED_EVERY_MS } else { self.safety_poll_ms };
        while self.free_slots() > 0
            && let Some(job) = self.waiting.pop_front()
        {
            self.timers.set_by(Timer::Renew, job.renew_at);
            self.timers.set_by(Timer::CheckCancelled, now + check_in_ms);
            self.uncalled.push_back(job.ticket);
            self.running.insert(job.ticket, job);
        }
    }

    pub(super) fn call_handlers(&mut self, now: f64, plan: &mut Plan) {
        let claims_are_fresh = mem::take(&mut self.claims_are_fresh);
        if self.timers.is_due(Timer::Start, now) {
            self.timers.clear(Timer::Start);
        }
        // A handler may block the thread that the renewal needs.
        let awaits_renewal = self.renewal_due || self.sent.as_ref().is_some_and(|sent| sent.renews);
        let must_wait = (awaits_renewal && !claims_are_fresh)
            || self.unsettled.is_full()
            || self.timers.get(Timer::Start).is_some();
        let most = match self.options.bundling {
            _ if must_wait => 0,
            Some(bundling) => self.next_bundle_size(bundling, now),
            None => self.options.threads.unwrap_or(usize::MAX),
        };

        while let Some(&ticket) = self.uncalled.front()
            && let Some(job) = self.running.get_mut(&ticket)
        {
            if job.is_lost {
                self.give_back_uncalled(ticket, now, plan);
            } else if plan.start.len() < most {
                job.is_called = true;
                job.since = now;
                self.start_timeout(ticket, now);
                plan.start.push(ticket);
            } else {
                break;
            }
            self.uncalled.pop_front();
        }
        if let (Some(_), Some(first), Some(last)) = (self.options.bundling, plan.start.first(), plan.start.last()) {
            self.bundles.push(*first..=*last);
        }
        if plan.start.is_empty() || self.uncalled.is_empty() {
            return;
        }
        if self.prefetch.handlers_are_quick() {
            plan.more_to_start = MoreToStart::AtOnce;
        } else {
            plan.more_to_start = MoreToStart::AfterATurn;
            self.timers.set(Timer::Start, now + LONGEST_PAUSE_MS);
        }
    }
}
