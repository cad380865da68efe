//! Running a job alone, because it may be the one that kills its process.
//!
//! A crash lapses the claims of all the jobs in flight, and nothing says which was at fault. If they kept running
//! together, all would run out of attempts. So such a *suspect* starts only when the worker's other jobs have ended,
//! and nothing starts beside it. A store's workers also take turns, so that two suspects never share a crash.
//!
//! No job is waited for longer than [`ALONE_MS`], or one that runs for hours would stop its queue.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

use crate::queue::Suspects;

/// For how long after its start a job is kept apart from suspects, or a suspect from other jobs.
pub(super) const ALONE_MS: f64 = 30_000.0;

/// How often a worker that waits to run a suspect claims again. Another may have taken it, or given up the turn.
pub(super) const LOOK_AGAIN_MS: f64 = 100.0;

/// The right to run a suspect, which a store's workers have one at a time, in the order of asking. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct SuspectTurn(Arc<Mutex<VecDeque<Weak<()>>>>);

/// A place in the line for the turn, until it is dropped.
type Place = Arc<()>;

impl SuspectTurn {
    fn line(&self) -> MutexGuard<'_, VecDeque<Weak<()>>> {
        let mut line = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        line.retain(|place| place.strong_count() > 0);
        line
    }

    fn join(&self) -> Place {
        let place = Place::default();
        self.line().push_back(Arc::downgrade(&place));
        place
    }

    fn belongs_to(&self, place: &Place) -> bool {
        self.line().front().is_some_and(|first| first.as_ptr() == Arc::as_ptr(place))
    }
}

#[derive(Debug, Default)]
enum State {
    #[default]
    NoneMet,
    /// The queue's next job is a suspect.
    Next,
    /// The same, and all that is lacking is the turn.
    InLine(Place),
    /// The batch that is under way may claim it.
    Claiming(Place),
    /// It runs, or its settlement has yet to land.
    Alone { ticket: u64, until: f64, _turn: Place },
}

/// Where one worker stands with suspects.
#[derive(Debug, Default)]
pub(super) struct SuspectWatch {
    turn: SuspectTurn,
    state: State,
}

impl SuspectWatch {
    pub(super) fn new(turn: SuspectTurn) -> Self {
        Self { turn, state: State::NoneMet }
    }

    pub(super) fn is_next(&self) -> bool {
        matches!(self.state, State::Next | State::InLine(_))
    }

    pub(super) fn could_take_next(&self) -> bool {
        match &self.state {
            State::Next => self.turn.line().is_empty(),
            State::InLine(place) => self.turn.belongs_to(place),
            _ => false,
        }
    }

    /// Until when the worker claims nothing, because a suspect runs.
    pub(super) fn alone_until(&self) -> Option<f64> {
        match self.state {
            State::Alone { until, .. } => Some(until),
            _ => None,
        }
    }

    /// What a batch that claims is to do about a suspect. `is_clear` says that no other job is in the way.
    pub(super) fn for_batch(&mut self, is_clear: bool) -> Suspects {
        if !is_clear {
            self.leave_line();
        } else if matches!(self.state, State::Next) {
            self.state = State::InLine(self.turn.join());
        }
        match &self.state {
            State::InLine(place) if self.turn.belongs_to(place) => {
                self.state = State::Claiming(place.clone());
                Suspects::Take
            }
            _ => Suspects::Stop,
        }
    }

    /// A batch that claimed has been answered. `ticket` is that of its first job, if it brought any.
    pub(super) fn claimed(&mut self, met_suspect: bool, ticket: Option<u64>, now: f64) {
        self.state = match (std::mem::take(&mut self.state), ticket) {
            _ if !met_suspect => State::NoneMet,
            (State::Claiming(turn), Some(ticket)) => State::Alone { ticket, until: now + ALONE_MS, _turn: turn },
            (State::InLine(place), _) => State::InLine(place),
            _ => State::Next,
        };
    }

    /// The worker cannot run a suspect now, and must not keep others from it.
    pub(super) fn leave_line(&mut self) {
        if matches!(self.state, State::InLine(_) | State::Claiming(_)) {
            self.state = State::Next;
        }
    }

    /// The worker is done with a job.
    pub(super) fn done_with(&mut self, done: u64) {
        if matches!(self.state, State::Alone { ticket, .. } if ticket == done) {
            self.state = State::NoneMet;
        }
    }

    pub(super) fn end_if_over(&mut self, now: f64) {
        if self.alone_until().is_some_and(|until| until <= now) {
            self.state = State::NoneMet;
        }
    }
}
