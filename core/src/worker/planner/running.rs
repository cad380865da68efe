//! Watching over the jobs that have slots: renewals, timeouts and lost claims.

use super::{
    starts::LONGEST_PAUSE_MS,
    state::{Plan, Planner},
};
use crate::{
    ErrorText, Event, EventKind,
    queue::Outcome,
    worker::{
        handler::{Settled, timeout_message},
        in_flight::SIGNAL_PATIENCE_MS,
        timers::Timer,
    },
};

impl Planner {
    /// The shell cannot call this job's handler yet. It has no timeout until [`Planner::start_timeout`].
    pub fn stop_timeout(&mut self, ticket: u64) {
        if let Some(job) = self.running.get_mut(&ticket) {
            job.times_out_at = None;
        }
    }

    /// Counts this job's timeout from `now`. A plan that starts a job has done so already.
    pub fn start_timeout(&mut self, ticket: u64, now: f64) {
        if let Some(timeout_ms) = self.options.timeout_ms
            && let Some(job) = self.running.get_mut(&ticket)
        {
            job.times_out_at = Some(now + timeout_ms as f64);
            job.is_in_overtime = false;
            self.timers.set_by(Timer::Timeout, now + timeout_ms as f64);
        }
    }

    /// A handler may have ended in time, while another blocked the thread that would have told us.
    fn grant_overtime(&mut self, now: f64) {
        for job in self.running.values_mut().filter(|job| !job.is_in_overtime) {
            let Some(due_at) = job.times_out_at.filter(|at| *at <= now) else { continue };
            job.is_in_overtime = true;
            job.times_out_at = Some(now + LONGEST_PAUSE_MS);
            let was_blocked = now > due_at + LONGEST_PAUSE_MS;
            if was_blocked {
                self.timers.set(Timer::Start, now + LONGEST_PAUSE_MS);
            }
        }
    }

    /// Fails the attempts whose time is up, and frees their slots.
    pub(super) fn time_out(&mut self, now: f64, plan: &mut Plan) {
        self.timers.clear(Timer::Timeout);
        let Some(timeout_ms) = self.options.timeout_ms else { return };
        self.grant_overtime(now);
        let over = self.running.extract_if(.., |_, job| job.times_out_at.is_some_and(|at| at <= now));
        let over: Vec<_> = over.map(|(_, job)| job).collect();
        for at in self.running.values().filter_map(|job| job.times_out_at) {
            self.timers.set_by(Timer::Timeout, at);
        }
        for job in over {
            plan.timed_out.push(job.ticket);
            plan.events.push(Event::new(EventKind::TimedOut, &self.queue).id(job.claim.id).delay_ms(timeout_ms));
            self.handler_took(now - job.since);
            let error = ErrorText::new(&timeout_message(timeout_ms));
            self.settle_by(&job, Outcome::Retry(Some(error), None), Settled::Maybe, now);
        }
    }

    /// Notes whether any renewal is due, and signals the jobs whose renewals have not landed in time.
    pub(super) fn check_renewals(&mut self, now: f64, plan: &mut Plan) {
        self.timers.clear(Timer::Renew);
        self.renewal_due = false;
        for job in self.running.values_mut() {
            if !job.is_lost {
                if !job.check_renewal(now) {
                    self.timers.set_by(Timer::Renew, job.renew_at);
                } else if now < job.lapses_at {
                    self.timers.set_by(Timer::Renew, job.lapses_at);
                    self.renewal_due = true;
                } else {
                    job.lose(&mut self.signal, now);
                }
            }
            if job.report_at.take_if(|at| *at <= now).is_some() {
                let event = Event::new(EventKind::SignalIgnored, &self.queue)
                    .id(job.claim.id)
                    .delay_ms(SIGNAL_PATIENCE_MS as i64)
                    .detail("the handler runs on after its signal, and keeps its slot; give the worker a timeout");
                plan.signal_ignored.push((job.ticket, event));
            }
            if let Some(at) = job.report_at {
                self.timers.set_by(Timer::Renew, at);
            }
        }
    }
}
