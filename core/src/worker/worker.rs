//! A whole worker: its planner, its drains and its shutdown.

use super::{
    batch::BatchReport,
    drain::{Drained, Drains},
    handler::{Ending, Settled, Verb},
    planner::{Plan, Planner},
    shutdown::Shutdown,
    timers::earliest,
};

/// The time on a worker's two clocks, in milliseconds. Neither goes back.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// Real time, which the deadlines of stops and drains go by.
    pub real: f64,
    /// Real time plus a manual clock's moves, which the planner goes by. So moving the clock brings renewals due.
    pub store: f64,
}

/// What the shell should do now, in the order of the fields.
#[derive(Debug, Default)]
pub struct Step {
    /// Signal every running handler, because the time to stop has run out.
    pub abandon: bool,
    /// Carry this out, but for its `again_at`.
    pub plan: Plan,
    /// Answer these drains.
    pub drained: Vec<Drained>,
    /// Signal the handlers that are still running, and leave the loop.
    pub stopped: bool,
    /// The real time at which to ask again if nothing happens first.
    pub again_at: Option<f64>,
}

/// One worker's decisions. Call [`Worker::step`] at the start, and after any other method.
#[derive(Debug)]
pub struct Worker {
    planner: Planner,
    drains: Drains,
    shutdown: Shutdown,
    /// Whether it claims at all times, or only during a drain.
    auto_start: bool,
}

impl Worker {
    /// Takes a planner that has not been used.
    pub fn new(planner: Planner, auto_start: bool, now: Now) -> Self {
        let mut worker = Self { planner, drains: Drains::default(), shutdown: Shutdown::NotAsked, auto_start };
        worker.update_claiming(now);
        worker
    }

    /// Something may have changed in the queue.
    pub fn woken(&mut self, now: Now) {
        self.planner.woken(now.store);
    }

    /// See [`Planner::resume_starts`].
    pub fn resume_starts(&mut self) {
        self.planner.resume_starts();
    }

    /// See [`Planner::stop_timeout`].
    pub fn stop_timeout(&mut self, ticket: u64) {
        self.planner.stop_timeout(ticket);
    }

    /// See [`Planner::start_timeout`].
    pub fn start_timeout(&mut self, ticket: u64, now: Now) {
        self.planner.start_timeout(ticket, now.store);
    }

    /// See [`Planner::is_late`].
    pub fn is_late(&self, now: Now) -> bool {
        self.planner.is_late(now.store)
    }

    /// See [`Planner::handler_tried`].
    pub fn handler_tried(&mut self, ticket: u64, verb: Verb) {
        self.planner.handler_tried(ticket, verb);
    }

    /// A handler has ended, and had not timed out.
    pub fn finished(&mut self, ticket: u64, ending: Ending, settled: Settled, now: Now) {
        self.drains.handlers_finished(1);
        self.planner.finished(ticket, ending.outcome(settled), settled, now.store);
    }

    /// The batch succeeded.
    pub fn reported(&mut self, report: &BatchReport, now: Now) {
        self.planner.reported(report, now.store);
    }

    /// The batch failed with `error`.
    pub fn failed(&mut self, error: &str, now: Now) {
        self.planner.failed(error, now.store);
    }

    /// Claims no more, and waits for running handlers until the real time `by`. It then gives their jobs back, and
    /// has stopped within [`STOP_GRACE_MS`](crate::timing::STOP_GRACE_MS), even if the database never answers.
    pub fn stop(&mut self, by: f64, now: Now) {
        self.shutdown.ask(by);
        self.update_claiming(now);
    }

    /// The store has closed, so nothing more can be sent.
    pub fn store_closed(&mut self) {
        self.shutdown = Shutdown::Stopped;
    }

    /// Runs until nothing is ready or the real time `until`. Returns the id that a later step's [`Drained`] has.
    pub fn drain(&mut self, until: f64, now: Now) -> u64 {
        let id = self.drains.begin(until);
        self.update_claiming(now);
        id
    }

    /// Stops claiming for a drain, which ends at the next step.
    pub fn cut_drain_short(&mut self, id: u64, now: Now) {
        self.drains.cut_short(id, now.real);
        if !self.auto_start {
            self.update_claiming(now);
        }
    }

    /// Decides what to do now.
    pub fn step(&mut self, now: Now) -> Step {
        let abandon = self.shutdown.must_abandon(now.real);
        if abandon {
            self.planner.abandon(now.store);
        }
        self.planner.set_draining(self.drains.want_jobs(now.real));
        let mut plan = if self.shutdown == Shutdown::Stopped { Plan::default() } else { self.planner.plan(now.store) };
        debug_assert!(self.shutdown == Shutdown::NotAsked || plan.start.is_empty(), "a stopping worker started a job");
        self.drains.handlers_finished(plan.timed_out.len() as u64);
        if plan.idle {
            self.check_in_before_the_end(&mut plan, now);
        }
        self.shutdown.finish_if_over(plan.idle, now.real);
        let stopped = self.shutdown == Shutdown::Stopped;

        let mut plan_at = plan.again_at.map(|at| now.real + (at - now.store));
        let drained = self.drains.take_ended(plan.idle || stopped, now.real);
        if !drained.is_empty() && !self.auto_start {
            self.update_claiming(now);
            // The plan was made while it was still claiming. It may now have jobs to give back.
            plan_at = (!plan.idle).then_some(now.real);
        }
        let again_at = earliest([plan_at, self.drains.first_deadline(), self.shutdown.deadline()]);
        Step { abandon, plan, drained, stopped, again_at }
    }

    /// A process may exit once a drain or a stop has ended, so those wait for the last counts. A stop does so briefly.
    fn check_in_before_the_end(&mut self, plan: &mut Plan, now: Now) {
        let is_stopping = self.shutdown != Shutdown::NotAsked;
        if is_stopping || self.drains.want_jobs(now.real) {
            plan.batch = self.planner.last_check_in(is_stopping, now.store);
            plan.idle = plan.batch.is_none();
            self.shutdown.end_soon(now.real);
        }
    }

    fn update_claiming(&mut self, now: Now) {
        let is_wanted = self.auto_start || self.drains.want_jobs(now.real);
        self.planner.set_claiming(is_wanted && self.shutdown == Shutdown::NotAsked, now.store);
    }
}
