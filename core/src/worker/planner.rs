//! When a worker claims, starts, renews, settles, sweeps and backs off.

use std::collections::{BTreeMap, VecDeque};

use super::{
    batch::{BatchReport, WorkerBatch},
    in_flight::InFlight,
    prefetch::{LONGEST_WAIT_MS, Prefetch},
    timers::{Timer, Timers, earliest},
};
use crate::{
    Name, Result,
    number::{MAX_COUNT, positive},
    queue::{Outcome, Settlement},
    timing::after_failures_ms,
};

/// How long a settlement waits for company while there is other work to start.
const LINGER_MS: f64 = 5.0;
/// How often, at most, wakes make the worker check that its running jobs were not cancelled.
const CHECK_CANCELLED_EVERY_MS: f64 = 50.0;
const SWEEP_EVERY_MS: f64 = 30_000.0;

/// What the shell should do now. Jobs are named by their tickets.
#[derive(Debug, Default)]
pub struct Plan {
    /// Call the handler for these jobs.
    pub start: Vec<u64>,
    /// Signal these running jobs' handlers: their claims are lost.
    pub signal: Vec<u64>,
    /// Forget these jobs, which will not be started.
    pub discard: Vec<u64>,
    /// Run this, and pass on its report or its failure.
    pub batch: Option<WorkerBatch>,
    /// When to ask again if nothing happens first.
    pub again_at: Option<f64>,
    /// No job is in flight, nothing is left to send, and none is ready or none is wanted.
    pub idle: bool,
}

/// What the planner must remember of the batch that is under way.
#[derive(Debug)]
struct Sent {
    at: f64,
    /// To be sent again if the batch fails.
    settle: Vec<Settlement>,
    asked_about: Vec<Question>,
    wants_jobs: bool,
    slots: usize,
    /// Whether a wake has come since, which the batch may have been too early for.
    woken: bool,
}

/// A running job that a batch renews, or only verifies.
#[derive(Debug)]
struct Question {
    ticket: u64,
    renews: bool,
}

/// How many jobs to ask for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Wanted {
    slots: usize,
    prefetch: usize,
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
    queue: Name,
    worker: Option<Name>,
    concurrency: usize,
    safety_poll_ms: f64,
    claiming: bool,
    timers: Timers,
    prefetch: Prefetch,
    next_ticket: u64,
    /// Jobs that have no slot yet.
    waiting: VecDeque<InFlight>,
    running: BTreeMap<u64, InFlight>,
    /// For the next batch.
    settle: Vec<Settlement>,
    maybe_settled: Vec<i64>,
    /// For the next plan.
    signal: Vec<u64>,
    sent: Option<Sent>,
    /// How many batches in a row have failed.
    failures: u32,
    /// How many batches in a row have met locked rows: they skipped some, or got no job although one was due.
    blocked_batches: u32,
    last_claim_was_empty: bool,
    /// If not, the queue may not allow prefetching, so the next claim waits for a free slot.
    last_claim_prefetched: bool,
    renewal_due: bool,
    last_wake_at: Option<f64>,
}

impl Planner {
    /// A planner that is not yet claiming.
    pub fn new(queue: Name, worker: Option<Name>, concurrency: i64, safety_poll_ms: i64) -> Result<Self> {
        Ok(Self {
            queue,
            worker,
            concurrency: positive("concurrency", concurrency)?.min(MAX_COUNT) as usize,
            safety_poll_ms: safety_poll_ms as f64,
            claiming: false,
            timers: Timers::default(),
            prefetch: Prefetch::default(),
            next_ticket: 0,
            waiting: VecDeque::new(),
            running: BTreeMap::new(),
            settle: Vec::new(),
            maybe_settled: Vec::new(),
            signal: Vec::new(),
            sent: None,
            failures: 0,
            blocked_batches: 0,
            last_claim_was_empty: false,
            last_claim_prefetched: false,
            renewal_due: false,
            last_wake_at: None,
        })
    }

    /// Starts or stops claiming. Stopping gives back the jobs that have not started.
    pub fn set_claiming(&mut self, claiming: bool, now: f64) {
        self.claiming = claiming;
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

    /// A handler has returned. `outcome` is `None` if it settled the job itself, and
    /// `maybe_settled` says that it acked inside a transaction that may have committed.
    pub fn finished(&mut self, ticket: u64, outcome: Option<Outcome>, maybe_settled: bool, now: f64) {
        debug_assert!(ticket < self.next_ticket);
        // It is gone if it was abandoned.
        let Some(job) = self.running.remove(&ticket) else { return };
        self.prefetch.handler_took(now - job.since);
        let Some(outcome) = outcome else { return };
        if maybe_settled {
            self.maybe_settled.push(job.claim.id);
        }
        self.settle_by((job.claim, outcome), now + LINGER_MS);
    }

    /// The time to stop has run out: signal the running handlers and give their jobs back.
    pub fn abandon(&mut self, now: f64) {
        self.set_claiming(false, now);
        for (ticket, job) in std::mem::take(&mut self.running) {
            self.signal.push(ticket);
            self.maybe_settled.push(job.claim.id);
            self.settle_by((job.claim, Outcome::Release(None)), now);
        }
    }

    /// The batch failed. What it carried is sent again after a pause.
    pub fn failed(&mut self, now: f64) {
        debug_assert!(self.sent.is_some(), "no batch was under way");
        let Some(sent) = self.sent.take() else { return };
        self.failures += 1;
        self.timers.set(Timer::Backoff, now + after_failures_ms(self.failures) as f64);
        for settlement in sent.settle {
            // The failure may have come after the commit.
            self.maybe_settled.push(settlement.0.id);
            self.settle_by(settlement, now);
        }
        self.timers.set(Timer::Renew, now);
        self.woken(now);
    }

    /// The batch succeeded.
    pub fn reported(&mut self, report: &BatchReport, now: f64) {
        debug_assert!(self.sent.is_some(), "no batch was under way");
        let Some(sent) = self.sent.take() else { return };
        self.failures = 0;
        let got_nothing = sent.slots > 0 && report.claims.is_empty();
        let due_but_locked = got_nothing && report.due_in_ms.is_some_and(|ms| ms <= 0);
        let was_blocked = due_but_locked || !report.skipped.is_empty();
        self.blocked_batches = if was_blocked { self.blocked_batches + 1 } else { 0 };
        let retry_at = now + after_failures_ms(self.blocked_batches) as f64;

        self.note_answers(&sent, report, retry_at, now);
        self.receive(report, sent.at, now);
        if sent.wants_jobs {
            self.last_claim_was_empty = got_nothing;
            self.last_claim_prefetched = report.claims.len() > sent.slots;
            let claim_at = match report.due_in_ms {
                _ if sent.woken || report.outdated => now,
                _ if due_but_locked => retry_at,
                Some(ms) => now + self.safety_poll_ms.min(ms as f64),
                None => now + self.safety_poll_ms,
            };
            self.timers.set(Timer::Claim, claim_at);
        }
        for settlement in sent.settle.into_iter().filter(|(claim, _)| report.skipped.contains(&claim.id)) {
            self.maybe_settled.push(settlement.0.id);
            self.settle_by(settlement, retry_at);
        }
    }

    fn note_answers(&mut self, sent: &Sent, report: &BatchReport, retry_at: f64, now: f64) {
        for question in &sent.asked_about {
            let Some(job) = self.running.get_mut(&question.ticket) else { continue };
            if report.lost.contains(&job.claim.id) {
                job.lose(&mut self.signal);
            } else if report.skipped.contains(&job.claim.id) {
                job.skipped(retry_at, now);
            } else if question.renews {
                job.renewed(sent.at);
            }
            self.timers.set(Timer::Renew, now);
        }
    }

    fn receive(&mut self, report: &BatchReport, sent_at: f64, now: f64) {
        self.prefetch.saw_payload(report.largest_payload_bytes);
        for &claim in &report.claims {
            // If the job's earlier claim was ours too, that one has lapsed.
            if claim.token > 1 {
                for earlier in self.running.values_mut().filter(|job| job.claim.id == claim.id) {
                    earlier.lose(&mut self.signal);
                }
            }
            self.waiting.push_back(InFlight::new(self.next_ticket, claim, sent_at, now));
            self.next_ticket += 1;
        }
    }

    /// Decides what to do now.
    pub fn plan(&mut self, now: f64) -> Plan {
        let mut plan = Plan::default();
        self.give_back_stale(now, &mut plan);
        self.fill_slots(now, &mut plan);
        if self.timers.is_due(Timer::Renew, now) {
            self.check_renewals(now);
        }
        plan.signal = std::mem::take(&mut self.signal);

        let mut batch_at = self.batch_at(now);
        if batch_at.take_if(|at| *at <= now).is_some() {
            plan.batch = Some(self.next_batch(now));
        }
        let give_back_at = self.waiting.front().map(InFlight::give_back_at);
        plan.again_at = earliest([batch_at, give_back_at, self.timers.get(Timer::Renew)]);

        let may_find_jobs = self.claiming && self.timers.is_due(Timer::Claim, now);
        plan.idle = self.sent.is_none() && self.running.is_empty() && self.settle.is_empty() && !may_find_jobs;
        debug_assert!(self.waiting.is_empty() || self.free_slots() == 0, "a job waits although a slot is free");
        plan
    }

    fn free_slots(&self) -> usize {
        debug_assert!(self.running.len() <= self.concurrency);
        self.concurrency - self.running.len()
    }

    fn settle_by(&mut self, settlement: Settlement, by: f64) {
        self.settle.push(settlement);
        self.timers.set_by(Timer::Settle, by);
    }

    /// Releases the waiting jobs if they have waited too long, or the worker has stopped claiming.
    fn give_back_stale(&mut self, now: f64, plan: &mut Plan) {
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
            self.settle_by((job.claim, Outcome::Release(None)), now);
        }
        self.prefetch.forget();
    }

    fn fill_slots(&mut self, now: f64, plan: &mut Plan) {
        // A job that was waiting at the last wake may have been cancelled then, so it is checked soon.
        let was_woken_lately = self.last_wake_at.is_some_and(|at| now <= at + LONGEST_WAIT_MS);
        let check_in_ms = if was_woken_lately { CHECK_CANCELLED_EVERY_MS } else { self.safety_poll_ms };
        while self.free_slots() > 0
            && let Some(mut job) = self.waiting.pop_front()
        {
            plan.start.push(job.ticket);
            self.timers.set_by(Timer::Renew, job.renew_at);
            self.timers.set_by(Timer::CheckCancelled, now + check_in_ms);
            job.since = now;
            self.running.insert(job.ticket, job);
        }
    }

    /// Notes whether any renewal is due, and signals the jobs whose renewals have not landed in time.
    fn check_renewals(&mut self, now: f64) {
        self.timers.clear(Timer::Renew);
        self.renewal_due = false;
        for job in self.running.values_mut().filter(|job| !job.is_lost) {
            if !job.check_renewal(now) {
                self.timers.set_by(Timer::Renew, job.renew_at);
            } else if now < job.lapses_at {
                self.timers.set_by(Timer::Renew, job.lapses_at);
                self.renewal_due = true;
            } else {
                job.lose(&mut self.signal);
            }
        }
    }

    /// It asks for more once half of the prefetched jobs are gone.
    fn wanted(&self) -> Wanted {
        let prefetch = self.prefetch.jobs(self.concurrency);
        let slots = self.free_slots();
        let has_enough = self.waiting.len() > prefetch / 2;
        if !self.claiming || has_enough || (slots == 0 && !self.last_claim_prefetched) {
            return Wanted::default();
        }
        Wanted { slots, prefetch: prefetch - self.waiting.len() }
    }

    /// When to send the next batch, unless one is under way or there is nothing to send.
    fn batch_at(&self, now: f64) -> Option<f64> {
        if self.sent.is_some() {
            return None;
        }
        let no_company_to_wait_for = self.waiting.is_empty() && self.running.is_empty() && self.blocked_batches == 0;
        let is_urgent = self.renewal_due || (no_company_to_wait_for && !self.settle.is_empty());
        let due_at = earliest([
            is_urgent.then_some(now),
            self.timers.get(Timer::Settle),
            self.timers.get(Timer::Claim).filter(|_| self.wanted() != Wanted::default()),
            self.timers.get(Timer::CheckCancelled).filter(|_| !self.running.is_empty()),
            self.timers.get(Timer::Sweep).filter(|_| self.claiming),
        ])?;
        Some(self.timers.get(Timer::Backoff).map_or(due_at, |until| due_at.max(until)))
    }

    fn next_batch(&mut self, now: f64) -> WorkerBatch {
        debug_assert!(self.sent.is_none(), "a batch is under way already");
        // Settling can itself make room, so a batch that settles also claims.
        let claims = self.timers.is_due(Timer::Claim, now) || !self.settle.is_empty();
        let wanted = if claims { self.wanted() } else { Wanted::default() };
        let mut batch = WorkerBatch {
            queue: self.queue.clone(),
            worker: self.worker.clone(),
            settle: std::mem::take(&mut self.settle),
            maybe_settled: std::mem::take(&mut self.maybe_settled),
            renew: Vec::new(),
            verify: Vec::new(),
            slots: wanted.slots as i64,
            prefetch: wanted.prefetch as i64,
            sweep: self.claiming && self.timers.is_due(Timer::Sweep, now),
            has_running: !self.running.is_empty(),
            probably_empty: self.last_claim_was_empty,
            after_trouble: self.failures > 0 || self.blocked_batches > 0,
        };
        self.timers.clear(Timer::Settle);
        if batch.sweep {
            self.timers.set(Timer::Sweep, now + SWEEP_EVERY_MS);
        }
        let asked_about = self.ask_about_running(&mut batch, now);
        self.sent = Some(Sent {
            at: now,
            settle: batch.settle.clone(),
            asked_about,
            wants_jobs: batch.wants_jobs(),
            slots: wanted.slots,
            woken: false,
        });
        batch
    }

    /// Adds to the batch the renewals and the checks for a cancel that are due.
    fn ask_about_running(&mut self, batch: &mut WorkerBatch, now: f64) -> Vec<Question> {
        let renewing = std::mem::take(&mut self.renewal_due);
        let checking = self.timers.is_due(Timer::CheckCancelled, now);
        let mut questions = Vec::new();
        for job in self.running.values().filter(|job| !job.is_lost) {
            if renewing && job.is_nearly_due(now) {
                batch.renew.push(job.claim);
                questions.push(Question { ticket: job.ticket, renews: true });
            } else if checking {
                batch.verify.push(job.claim);
                questions.push(Question { ticket: job.ticket, renews: false });
            }
        }
        if checking && self.running.is_empty() {
            self.timers.clear(Timer::CheckCancelled);
        } else if checking {
            self.timers.set(Timer::CheckCancelled, now + self.safety_poll_ms);
        }
        questions
    }
}
