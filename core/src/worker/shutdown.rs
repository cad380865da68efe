//! How a worker stops. Times here are real ones, which a manual clock does not move.

use crate::timing::STOP_GRACE_MS;

/// How far a worker has come in stopping. It only ever moves down this list.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shutdown {
    /// Nobody has asked it to stop.
    NotAsked,
    /// It claims no more, and waits for its handlers.
    WaitingForHandlers { until: f64 },
    /// It has abandoned the handlers that were left, and waits for the database to take their jobs back.
    Releasing { until: f64 },
    /// It has stopped. Jobs that it could not release wait for their claims to lapse.
    Stopped,
}

impl Shutdown {
    /// Asks for a stop whose wait for handlers ends at `by`. Asking again can shorten that wait, but not lengthen it.
    pub(super) fn ask(&mut self, by: f64) {
        match *self {
            Self::NotAsked => *self = Self::WaitingForHandlers { until: by },
            Self::WaitingForHandlers { until } => *self = Self::WaitingForHandlers { until: until.min(by) },
            Self::Releasing { .. } | Self::Stopped => {}
        }
    }

    /// Says, once, that the wait for handlers has run out.
    pub(super) fn must_abandon(&mut self, now: f64) -> bool {
        let has_run_out = matches!(*self, Self::WaitingForHandlers { until } if until <= now);
        if has_run_out {
            *self = Self::Releasing { until: now + STOP_GRACE_MS as f64 };
        }
        has_run_out
    }

    /// No handler is left to wait for, so the database gets only the usual grace.
    pub(super) fn end_soon(&mut self, now: f64) {
        if let Self::WaitingForHandlers { .. } = self {
            *self = Self::Releasing { until: now + STOP_GRACE_MS as f64 };
        }
    }

    /// Ends the stop if the worker has nothing left to do, or no time left to do it in.
    pub(super) fn finish_if_over(&mut self, idle: bool, now: f64) {
        if self.deadline().is_some_and(|until| idle || until <= now) {
            *self = Self::Stopped;
        }
    }

    /// When the present wait ends.
    pub(super) fn deadline(self) -> Option<f64> {
        match self {
            Self::WaitingForHandlers { until } | Self::Releasing { until } => Some(until),
            Self::NotAsked | Self::Stopped => None,
        }
    }
}
