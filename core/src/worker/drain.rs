//! Draining, which is what `runDue` asks of each worker: run until nothing is ready, or until the time is up.
//!
//! Times here are real ones, which a manual clock does not move.

use serde::Serialize;

/// A drain that is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Drained {
    /// The number that the drain was given at its start.
    pub id: u64,
    /// How many handlers finished during it.
    pub ran: u64,
}

#[derive(Debug)]
struct Drain {
    id: u64,
    until: f64,
    finished_before: u64,
}

/// One worker's drains. Several may be under way at once.
#[derive(Debug, Default)]
pub(super) struct Drains {
    under_way: Vec<Drain>,
    last_id: u64,
    /// How many handlers the worker has finished in its life.
    finished: u64,
}

impl Drains {
    /// Whether any of them still has time to claim in.
    pub(super) fn want_jobs(&self, now: f64) -> bool {
        self.under_way.iter().any(|drain| drain.until > now)
    }

    pub(super) fn begin(&mut self, until: f64) -> u64 {
        self.last_id += 1;
        self.under_way.push(Drain { id: self.last_id, until, finished_before: self.finished });
        self.last_id
    }

    pub(super) fn cut_short(&mut self, id: u64, now: f64) {
        if let Some(drain) = self.under_way.iter_mut().find(|drain| drain.id == id) {
            drain.until = now;
        }
    }

    pub(super) fn handlers_finished(&mut self, count: u64) {
        self.finished += count;
    }

    /// Takes out those whose time is up, or all of them if the worker has nothing more to run.
    pub(super) fn take_ended(&mut self, nothing_to_run: bool, now: f64) -> Vec<Drained> {
        let ended = self.under_way.extract_if(.., |drain| nothing_to_run || drain.until <= now);
        ended.map(|drain| Drained { id: drain.id, ran: self.finished - drain.finished_before }).collect()
    }

    pub(super) fn first_deadline(&self) -> Option<f64> {
        self.under_way.iter().map(|drain| drain.until).reduce(f64::min)
    }
}

/// Whether `runDue` drains its workers again, after a round in which `ran` handlers finished. One of those may
/// have enqueued for a worker that had already found nothing.
pub fn needs_another_round(ran: u64, has_time_left: bool) -> bool {
    ran > 0 && has_time_left
}
