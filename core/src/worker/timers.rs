//! The times at which the planner has something to do.

/// One of the planner's timers. A timer that is not set never comes due.
#[derive(Clone, Copy, Debug)]
pub(super) enum Timer {
    /// Ask for jobs, if any are wanted.
    Claim,
    /// Send the settlements that have been waiting for company.
    Settle,
    /// Look over the running jobs, because one needs renewing, is about to count as lost, or ignores its signal.
    Renew,
    /// Check that the running jobs were not cancelled.
    CheckCancelled,
    /// Sweep the queue.
    Sweep,
    /// Call the next handlers, although the shell has not said that the last ones have let it run.
    Start,
    /// Look for handlers that have run past their timeout.
    Timeout,
    /// The pause after a failed batch is over. Until then no batch is sent.
    Backoff,
}

const COUNT: usize = Timer::Backoff as usize + 1;

/// When each [`Timer`] comes due.
#[derive(Debug, Default)]
pub(super) struct Timers([Option<f64>; COUNT]);

impl Timers {
    pub(super) fn get(&self, timer: Timer) -> Option<f64> {
        self.0[timer as usize]
    }

    pub(super) fn is_due(&self, timer: Timer, now: f64) -> bool {
        self.get(timer).is_some_and(|at| at <= now)
    }

    pub(super) fn set(&mut self, timer: Timer, at: f64) {
        debug_assert!(at.is_finite(), "{timer:?} was set to {at}");
        self.0[timer as usize] = Some(at);
    }

    /// Sets the timer, unless it is set for an earlier time already.
    pub(super) fn set_by(&mut self, timer: Timer, at: f64) {
        self.set(timer, self.get(timer).map_or(at, |old| old.min(at)));
    }

    pub(super) fn clear(&mut self, timer: Timer) {
        self.0[timer as usize] = None;
    }
}

/// The earliest of those times that are set.
pub(super) fn earliest<const N: usize>(times: [Option<f64>; N]) -> Option<f64> {
    times.into_iter().flatten().reduce(f64::min)
}
