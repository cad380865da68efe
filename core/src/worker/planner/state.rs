//! What the planner remembers, and the news that a shell gives it.

use std::collections::{BTreeMap, VecDeque};

use super::bundling::{Bundle, Bundling};
use crate::{
    Event, Name, Result,
    number::{MAX_COUNT, not_negative, positive},
    queue::{Claim, ClaimId, Outcome},
    worker::{
        batch::WorkerBatch,
        handler::{Settled, Verb},
        in_flight::InFlight,
        marks::Marks,
        monitor::Monitor,
        prefetch::Prefetch,
        quarantine::{Group, Quarantine},
        suspects::{SuspectTurn, SuspectWatch},
        timers::{Timer, Timers},
        unsettled::{Backlog, Unsettled},
    },
};

/// How long a settlement waits for company while there is other work to start.
const LINGER_MS: f64 = 5.0;
/// How often, at most, wakes make the worker check that its running jobs were not cancelled.
pub(super) const CHECK_CANCELLED_EVERY_MS: f64 = 50.0;

/// What the shell should do now. Jobs are named by their tickets.
#[derive(Debug, Default)]
pub struct Plan {
    /// Call the handler for each of these jobs or, with [`Options::bundling`], once for all of them.
    pub start: Vec<u64>,
    /// Whether other jobs have slots and wait for those to be called.
    pub more_to_start: MoreToStart,
    /// Signal these running jobs' handlers: their claims are lost.
    pub signal: Vec<u64>,
    /// Signal these handlers, refuse their settlements and forget them: they have run past the timeout.
    pub timed_out: Vec<u64>,
    /// Report these events, each only if that job's handler did get its signal.
    pub signal_ignored: Vec<(u64, Event)>,
    /// Report these events.
    pub events: Vec<Event>,
    /// Forget these jobs, which will not be started.
    pub discard: Vec<u64>,
    /// Run this, and pass on its report or its failure.
    pub batch: Option<WorkerBatch>,
    /// When to ask again if nothing happens first.
    pub again_at: Option<f64>,
    /// No job is in flight, nothing is left to send, and none is ready or none is wanted.
    pub idle: bool,
}

/// Handlers are called a few at a time. One may block its thread, and the others' claims must be renewed in between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MoreToStart {
    /// There are no others.
    #[default]
    No,
    /// Ask for the next plan as soon as these have been called.
    AtOnce,
    /// Once a handler has given its thread back and timers could run, call [`Planner::resume_starts`].
    AfterATurn,
}

/// What a worker may be given besides its queue and its concurrency.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// How long a handler may run.
    pub timeout_ms: Option<i64>,
    /// The most jobs to prefetch.
    pub prefetch: Option<i64>,
    /// How many threads the handlers and the worker share, if a handler could keep the worker from running.
    pub threads: Option<usize>,
    /// Whose claims to mark the worker's as: `owner`, or a tab's id.
    pub holder: Option<Name>,
    /// The one that all the store's workers have.
    pub suspect_turn: SuspectTurn,
    /// Set if the handler takes many jobs at once. The concurrency then counts its calls, and nothing is prefetched.
    pub bundling: Option<Bundling>,
    /// A random id for the worker's row, if the store has monitoring on.
    pub monitor_id: Option<i64>,
}

/// What the planner must remember of the batch that is under way.
#[derive(Debug, Default)]
pub(super) struct Sent {
    pub(super) at: f64,
    /// To be sent again if the batch fails.
    pub(super) settle: Vec<Unsettled>,
    pub(super) unmark: Vec<ClaimId>,
    /// If the batch is a trial, it has nothing but this.
    pub(super) trial: Option<Group>,
    pub(super) asked_about: Vec<Question>,
    pub(super) renews: bool,
    pub(super) wants_jobs: bool,
    pub(super) slots: usize,
    /// Whether a wake has come since, which the batch may have been too early for.
    pub(super) woken: bool,
    pub(super) checks_in: bool,
}

/// A running job that a batch renews, or only verifies.
#[derive(Debug)]
pub(super) struct Question {
    pub(super) ticket: u64,
    pub(super) renews: bool,
}

/// One worker's jobs and timers. Times are milliseconds on any clock that does not go back.
///
/// Each job that a report brings gets the next *ticket*, counting from 0. Ids would not do: a
/// worker can reclaim a job whose earlier handler is still running.
///
/// Call [`Planner::plan`] after any other method. Only one batch is under way at a time: answer each with
/// [`Planner::reported`] or [`Planner::failed`].
#[derive(Debug)]
pub struct Planner {
    pub(super) queue: Name,
    pub(super) worker: Option<Name>,
    pub(super) concurrency: usize,
    pub(super) safety_poll_ms: f64,
    pub(super) options: Options,
    pub(super) claiming: bool,
    pub(super) timers: Timers,
    pub(super) prefetch: Prefetch,
    pub(super) suspects: SuspectWatch,
    pub(super) marks: Marks,
    pub(super) monitor: Option<Monitor>,
    pub(super) next_ticket: u64,

    /// Jobs that have no slot yet.
    pub(super) waiting: VecDeque<InFlight>,
    /// Jobs that have one. Their handlers are called in the order of their tickets.
    pub(super) running: BTreeMap<u64, InFlight>,
    /// Those of `running` whose handlers have yet to be called.
    pub(super) uncalled: VecDeque<u64>,
    /// The bundles that have started and not ended.
    pub(super) bundles: Vec<Bundle>,
    pub(super) is_draining: bool,
    /// For the next batches.
    pub(super) unsettled: Backlog,
    pub(super) quarantine: Quarantine,
    /// For the next plan.
    pub(super) signal: Vec<u64>,
    pub(super) events: Vec<Event>,

    pub(super) sent: Option<Sent>,
    /// How many batches in a row have failed, trials aside.
    pub(super) failures: u32,
    /// How many batches in a row have met locked rows: they skipped some, or got no job although one was due.
    pub(super) blocked_batches: u32,
    pub(super) last_batch_was_trial: bool,
    pub(super) last_claim_was_empty: bool,
    /// If not, the queue may not allow prefetching, so the next claim waits for a free slot.
    pub(super) last_claim_prefetched: bool,
    pub(super) renewal_due: bool,
    /// Whether claims were made or renewed since the last plan, so that they are as fresh as they will ever be.
    pub(super) claims_are_fresh: bool,
    pub(super) last_wake_at: Option<f64>,
}

impl Planner {
    /// A planner that is not yet claiming.
    pub fn new(queue: Name, worker: Option<Name>, concurrency: i64, safety_poll_ms: i64) -> Result<Self> {
        Ok(Self {
            queue,
            worker,
            concurrency: positive("concurrency", concurrency)?.min(MAX_COUNT) as usize,
            safety_poll_ms: safety_poll_ms as f64,
            options: Options::default(),
            claiming: false,
            timers: Timers::default(),
            prefetch: Prefetch::default(),
            suspects: SuspectWatch::default(),
            marks: Marks::default(),
            monitor: None,
            next_ticket: 0,
            waiting: VecDeque::new(),
            running: BTreeMap::new(),
            uncalled: VecDeque::new(),
            bundles: Vec::new(),
            is_draining: false,
            unsettled: Backlog::default(),
            quarantine: Quarantine::default(),
            signal: Vec::new(),
            events: Vec::new(),
            sent: None,
            failures: 0,
            blocked_batches: 0,
            last_batch_was_trial: false,
            last_claim_was_empty: false,
            last_claim_prefetched: false,
            renewal_due: false,
            claims_are_fresh: false,
            last_wake_at: None,
        })
    }

    /// Checks and sets the options of a planner that has not been used.
    pub fn with(mut self, mut options: Options) -> Result<Self> {
        options.timeout_ms.map(|ms| positive("timeout", ms)).transpose()?;
        options.prefetch.map(|jobs| not_negative("prefetch", jobs)).transpose()?;
        if let Some(bundling) = options.bundling {
            self.concurrency = self.concurrency.min(bundling.most_at_once());
            options.prefetch = Some(0);
        }
        self.monitor = options.monitor_id.map(|id| Monitor::new(id, self.concurrency));
        Ok(Self { suspects: SuspectWatch::new(options.suspect_turn.clone()), options, ..self })
    }

    /// Starts or stops claiming. Stopping gives back the jobs that have not started.
    pub fn set_claiming(&mut self, claiming: bool, now: f64) {
        self.claiming = claiming;
        if !claiming {
            self.suspects.leave_line();
        }
        self.timers.clear(Timer::Backoff);
        if self.timers.get(Timer::Sweep).is_none() {
            self.timers.set(Timer::Sweep, now);
        }
        self.woken(now);
    }

    /// Something may have changed in the queue.
    pub fn woken(&mut self, now: f64) {
        self.timers.set(Timer::Claim, now);
        self.last_wake_at = Some(now);
        if let Some(sent) = &mut self.sent {
            sent.woken = true;
        }
        if !self.running.is_empty() || self.sent.is_some() {
            self.timers.set_by(Timer::CheckCancelled, now + CHECK_CANCELLED_EVERY_MS);
        }
    }

    /// The handlers that were last called have let the shell run.
    pub fn resume_starts(&mut self) {
        self.timers.clear(Timer::Start);
    }

    /// Whether claims may lapse unless the next batches go out before any more of the user's code runs.
    pub fn is_late(&self, now: f64) -> bool {
        self.renewal_due || (self.timers.is_due(Timer::Renew, now) && !self.running.is_empty())
    }

    /// A handler has tried to settle its job in this way. Call it before [`Planner::finished`].
    pub fn handler_tried(&mut self, ticket: u64, verb: Verb) {
        if let Some(job) = self.running.get_mut(&ticket) {
            job.own_verb = Some(verb);
        }
    }

    pub(super) fn handler_took(&mut self, ms: f64) {
        self.prefetch.handler_took(ms);
        if let Some(monitor) = &mut self.monitor {
            monitor.handler_took(ms);
        }
    }

    pub(super) fn count_own_settlement(&mut self, claim: Claim, verb: Option<Verb>) {
        if let (Some(monitor), Some(verb)) = (&mut self.monitor, verb) {
            monitor.settled_by_handler(claim, verb);
        }
    }

    /// A handler has returned. `outcome` is `None` if it has certainly settled the job itself.
    pub fn finished(&mut self, ticket: u64, outcome: Option<Outcome>, settled: Settled, now: f64) {
        debug_assert!(ticket < self.next_ticket);
        // It is gone if it was abandoned.
        let Some(job) = self.running.remove(&ticket) else { return };
        self.handler_took(now - job.since);
        if let Some(outcome) = outcome {
            self.prefetch.saw_result(outcome.bytes());
            // With a lost claim nothing can land, so there is no rolled-back ack to warn of.
            let settled = if job.is_lost && settled == Settled::Within { Settled::Maybe } else { settled };
            return self.settle_by(&job, outcome, settled, now + LINGER_MS);
        }
        self.count_own_settlement(job.claim, job.own_verb);
        self.suspects.done_with(ticket);
        self.marks.close(ticket);
        if !self.marks.finished.is_empty() {
            self.timers.set_by(Timer::Settle, now + LINGER_MS);
        }
    }

    /// The time to stop has run out: signal the running handlers and give their jobs back.
    pub fn abandon(&mut self, now: f64) {
        self.set_claiming(false, now);
        let called: Vec<_> = self.running.extract_if(.., |_, job| job.is_called).collect();
        for (ticket, job) in called {
            self.signal.push(ticket);
            self.settle_by(&job, Outcome::Release(None), Settled::Maybe, now);
        }
    }

    pub(super) fn free_slots(&self) -> usize {
        if let Some(bundling) = self.options.bundling {
            return self.room_in_bundles(bundling);
        }
        debug_assert!(self.running.len() <= self.concurrency);
        self.concurrency - self.running.len()
    }

    pub(super) fn settle_by(&mut self, job: &InFlight, outcome: Outcome, settled: Settled, by: f64) {
        let InFlight { ticket, claim, own_verb, .. } = *job;
        self.unsettled.push(Unsettled { ticket, claim, outcome, settled, own_verb, is_resent: false });
        self.timers.set_by(Timer::Settle, by);
    }
}
