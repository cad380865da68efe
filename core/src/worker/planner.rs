//! When a worker claims, starts, heartbeats, settles, sweeps and backs off.

use std::collections::{BTreeMap, VecDeque};

use super::{
    Report, Turn,
    ahead::{Ahead, LONGEST_WAIT_MS},
};
use crate::{
    Name, Result,
    number::{MAX_COUNT, positive},
    queue::{Claim, Outcome, Settlement},
    timing::{after_failures_ms, renew_after_ms},
};

/// How long a settlement waits for company while there is other work to start.
const LINGER_MS: f64 = 5.0;
/// How often, at most, wakes make the worker check that its running jobs were not cancelled.
const VERIFY_EVERY_MS: f64 = 50.0;
const SWEEP_EVERY_MS: f64 = 30_000.0;
const NEVER: f64 = f64::INFINITY;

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
    pub turn: Option<Turn>,
    /// When to ask again if nothing happens first.
    pub again_at: Option<f64>,
    /// No job is held, nothing is left to say, and none is ready or none is wanted.
    pub idle: bool,
}

/// A job from its claim until its handler returns.
#[derive(Debug)]
struct Held {
    ticket: u64,
    claim: Claim,
    /// When it arrived or, once running, when it started.
    since: f64,
    renew_at: f64,
    /// When to count the claim as lost if no renewal lands.
    lapses_at: f64,
    lost: bool,
}

impl Held {
    fn lose(&mut self, signal: &mut Vec<u64>) {
        if !std::mem::replace(&mut self.lost, true) {
            signal.push(self.ticket);
        }
    }
}

/// The turn that is under way, and what to do if it fails.
#[derive(Debug)]
struct Sent {
    at: f64,
    settle: Vec<Settlement>,
    /// The running jobs that it renews or verifies, and whether it renews them.
    asked_about: Vec<(u64, bool)>,
    claimed: bool,
    slots: usize,
    woken: bool,
}

/// One worker's state. Times are milliseconds on any clock that does not go back.
///
/// Each job that a report brings gets the next *ticket*, counting from 0. Ids would not do: a
/// worker can reclaim a job whose earlier handler is still running.
#[derive(Debug)]
pub struct Planner {
    queue: Name,
    worker: Option<Name>,
    concurrency: usize,
    safety_poll_ms: f64,
    claiming: bool,
    ahead: Ahead,
    next_ticket: u64,
    waiting: VecDeque<Held>,
    running: BTreeMap<u64, Held>,
    settle: Vec<Settlement>,
    maybe_settled: Vec<i64>,
    sent: Option<Sent>,
    signal: Vec<u64>,
    /// Turns in a row that failed, and that found due work or rows locked.
    failures: u32,
    fruitless: u32,
    /// Whether the last claim found nothing.
    drained: bool,
    /// Whether the last claim got jobs ahead. If not, the queue may not allow it, so the next waits for a slot.
    got_ahead: bool,
    renewal_due: bool,
    quiet_until: f64,
    claim_at: f64,
    settle_at: f64,
    verify_at: f64,
    /// Until when a job that starts may have been waiting at the last wake, and so have been cancelled.
    wary_until: f64,
    sweep_at: f64,
    /// No running job needs renewing or gives up its claim before this.
    attend_at: f64,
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
            ahead: Ahead::default(),
            next_ticket: 0,
            waiting: VecDeque::new(),
            running: BTreeMap::new(),
            settle: Vec::new(),
            maybe_settled: Vec::new(),
            sent: None,
            signal: Vec::new(),
            failures: 0,
            fruitless: 0,
            drained: false,
            got_ahead: false,
            renewal_due: false,
            quiet_until: -NEVER,
            claim_at: -NEVER,
            settle_at: NEVER,
            verify_at: NEVER,
            wary_until: -NEVER,
            sweep_at: -NEVER,
            attend_at: NEVER,
        })
    }

    /// Starts or stops claiming. Stopping gives back the jobs that have not started.
    pub fn set_claiming(&mut self, claiming: bool, now: f64) {
        self.claiming = claiming;
        self.quiet_until = -NEVER;
        self.woken(now);
    }

    /// Something may have changed in the queue.
    pub fn woken(&mut self, now: f64) {
        self.claim_at = -NEVER;
        self.wary_until = now + LONGEST_WAIT_MS;
        if let Some(sent) = &mut self.sent {
            sent.woken = true;
        }
        if !self.running.is_empty() || self.sent.is_some() {
            self.verify_at = self.verify_at.min(now + VERIFY_EVERY_MS);
        }
    }

    /// A handler has returned. `outcome` is `None` if it settled the job itself, and
    /// `maybe_settled` says that it acked inside a transaction that may have committed.
    pub fn finished(&mut self, ticket: u64, outcome: Option<Outcome>, maybe_settled: bool, now: f64) {
        let Some(held) = self.running.remove(&ticket) else { return };
        self.ahead.handler_took(now - held.since);
        if let Some(outcome) = outcome {
            self.maybe_settled.extend(maybe_settled.then_some(held.claim.id));
            self.queue_settlement((held.claim, outcome), now + LINGER_MS);
        }
    }

    /// The time to stop has run out: signal the running handlers and give their jobs back.
    pub fn abandon(&mut self, now: f64) {
        self.set_claiming(false, now);
        for (ticket, held) in std::mem::take(&mut self.running) {
            self.signal.push(ticket);
            self.maybe_settled.push(held.claim.id);
            self.queue_settlement((held.claim, Outcome::Release(None)), now);
        }
    }

    /// The turn failed. What it had to say is said again after a pause.
    pub fn failed(&mut self, now: f64) {
        let Some(sent) = self.sent.take() else { return };
        self.failures += 1;
        self.quiet_until = now + after_failures_ms(self.failures) as f64;
        for settlement in sent.settle {
            // The failure may have come after the commit.
            self.maybe_settled.push(settlement.0.id);
            self.queue_settlement(settlement, now);
        }
        self.attend_at = -NEVER;
        self.woken(now);
    }

    /// The turn succeeded.
    pub fn reported(&mut self, report: &Report, now: f64) {
        let Some(sent) = self.sent.take() else { return };
        self.failures = 0;
        let due_but_locked = sent.slots > 0 && report.claims.is_empty() && report.due_in_ms.is_some_and(|ms| ms <= 0);
        self.fruitless = if due_but_locked || !report.skipped.is_empty() { self.fruitless + 1 } else { 0 };
        let come_back_at = now + after_failures_ms(self.fruitless) as f64;

        self.note_answers(&sent, report, come_back_at, now);
        self.receive(report, sent.at, now);
        if sent.claimed {
            self.drained = sent.slots > 0 && report.claims.is_empty();
            self.got_ahead = report.claims.len() > sent.slots;
            self.claim_at = match report.due_in_ms {
                _ if sent.woken || report.outdated => -NEVER,
                _ if due_but_locked => come_back_at,
                Some(ms) => now + self.safety_poll_ms.min(ms as f64),
                None => now + self.safety_poll_ms,
            };
        }
        for settlement in sent.settle.into_iter().filter(|(claim, _)| report.skipped.contains(&claim.id)) {
            self.maybe_settled.push(settlement.0.id);
            self.queue_settlement(settlement, come_back_at);
        }
    }

    fn note_answers(&mut self, sent: &Sent, report: &Report, come_back_at: f64, now: f64) {
        for &(ticket, renewed) in &sent.asked_about {
            let Some(held) = self.running.get_mut(&ticket) else { continue };
            if report.lost.contains(&held.claim.id) {
                held.lose(&mut self.signal);
            } else if report.skipped.contains(&held.claim.id) {
                held.renew_at = come_back_at.min(now + renew_after_ms(held.claim.lease_ms) as f64);
            } else if renewed {
                (held.renew_at, held.lapses_at) = lease_times(held.claim, sent.at);
            }
            self.attend_at = -NEVER;
        }
    }

    fn receive(&mut self, report: &Report, sent_at: f64, now: f64) {
        self.ahead.saw_payload(report.largest_payload_bytes);
        for &claim in &report.claims {
            if claim.token > 1 {
                let earlier = self.running.values_mut().filter(|held| held.claim.id == claim.id);
                earlier.for_each(|held| held.lose(&mut self.signal));
            }
            let (renew_at, lapses_at) = lease_times(claim, sent_at);
            self.waiting.push_back(Held {
                ticket: self.next_ticket,
                claim,
                since: now,
                renew_at,
                lapses_at,
                lost: false,
            });
            self.next_ticket += 1;
        }
    }

    /// Decides what to do now.
    pub fn plan(&mut self, now: f64) -> Plan {
        let mut plan = Plan::default();
        self.give_back_stale(now, &mut plan);
        while self.running.len() < self.concurrency
            && let Some(held) = self.waiting.pop_front()
        {
            plan.start.push(held.ticket);
            self.attend_at = self.attend_at.min(held.renew_at);
            self.verify_at =
                self.verify_at.min(now + if now <= self.wary_until { VERIFY_EVERY_MS } else { self.safety_poll_ms });
            self.running.insert(held.ticket, Held { since: now, ..held });
        }
        if now >= self.attend_at {
            self.attend_to_running(now);
        }
        plan.signal = std::mem::take(&mut self.signal);

        let mut again_at = self.attend_at.min(self.waiting.front().map_or(NEVER, give_back_at));
        if self.sent.is_none() {
            let turn_at = self.turn_at().max(self.quiet_until);
            if turn_at <= now {
                plan.turn = Some(self.take_turn(now));
            } else {
                again_at = again_at.min(turn_at);
            }
        }
        plan.again_at = again_at.is_finite().then_some(again_at);
        plan.idle = self.sent.is_none()
            && self.running.is_empty()
            && self.settle.is_empty()
            && (!self.claiming || self.claim_at > now);
        plan
    }

    fn queue_settlement(&mut self, settlement: Settlement, by: f64) {
        self.settle.push(settlement);
        self.settle_at = self.settle_at.min(by);
    }

    fn give_back_stale(&mut self, now: f64, plan: &mut Plan) {
        if self.waiting.front().is_none_or(|first| self.claiming && now < give_back_at(first)) {
            return;
        }
        // Jobs that have a slot to go to stay, unless the claim took so long that it may have lapsed.
        let slots = if self.claiming { self.concurrency - self.running.len() } else { 0 };
        let keep = self.waiting.iter().take(slots).take_while(|held| now < held.lapses_at || held.since >= now).count();
        for held in self.waiting.split_off(keep) {
            plan.discard.push(held.ticket);
            self.queue_settlement((held.claim, Outcome::Release(None)), now);
        }
        self.ahead.forget();
    }

    /// Signals the jobs whose renewals have not landed in time, and notes whether any is due.
    fn attend_to_running(&mut self, now: f64) {
        self.attend_at = NEVER;
        self.renewal_due = false;
        for held in self.running.values_mut().filter(|held| !held.lost) {
            if held.renew_at.is_finite() && held.renew_at <= now {
                // However late this is noticed, the database gets its chance to answer.
                held.lapses_at = held.lapses_at.max(now + renew_after_ms(held.claim.lease_ms) as f64);
                held.renew_at = -NEVER;
            }
            if held.renew_at > now {
                self.attend_at = self.attend_at.min(held.renew_at);
            } else if held.lapses_at > now {
                self.attend_at = self.attend_at.min(held.lapses_at);
                self.renewal_due = true;
            } else {
                held.lose(&mut self.signal);
            }
        }
    }

    /// How many jobs to ask for: for free slots, and ahead. It asks once half of those ahead are gone.
    fn wanted(&self) -> (usize, usize) {
        let ahead = self.ahead.jobs(self.concurrency);
        let slots = self.concurrency - self.running.len();
        if !self.claiming || self.waiting.len() > ahead / 2 || (slots == 0 && !self.got_ahead) {
            return (0, 0);
        }
        (slots, ahead - self.waiting.len())
    }

    fn turn_at(&self) -> f64 {
        let nothing_to_wait_for = self.waiting.is_empty() && self.running.is_empty() && self.fruitless == 0;
        if self.renewal_due || (nothing_to_wait_for && !self.settle.is_empty()) {
            return -NEVER;
        }
        let claim_at = if self.wanted() == (0, 0) { NEVER } else { self.claim_at };
        let verify_at = if self.running.is_empty() { NEVER } else { self.verify_at };
        let sweep_at = if self.claiming { self.sweep_at } else { NEVER };
        claim_at.min(verify_at).min(sweep_at).min(self.settle_at)
    }

    fn take_turn(&mut self, now: f64) -> Turn {
        // Settling can itself make room, so a turn that settles also claims.
        let (slots, ahead) = if self.claim_at <= now || !self.settle.is_empty() { self.wanted() } else { (0, 0) };
        let (mut renew, mut verify, mut asked_about) = (Vec::new(), Vec::new(), Vec::new());
        let renewing = std::mem::take(&mut self.renewal_due);
        for held in self.running.values().filter(|held| !held.lost) {
            // Those due soon go with the one that is due now.
            let renews = renewing && held.renew_at <= now + renew_after_ms(held.claim.lease_ms) as f64 / 2.0;
            if renews || self.verify_at <= now {
                if renews { &mut renew } else { &mut verify }.push(held.claim);
                asked_about.push((held.ticket, renews));
            }
        }
        if self.verify_at <= now {
            self.verify_at = if self.running.is_empty() { NEVER } else { now + self.safety_poll_ms };
        }
        let sweep = self.claiming && self.sweep_at <= now;
        if sweep {
            self.sweep_at = now + SWEEP_EVERY_MS;
        }
        self.settle_at = NEVER;
        let settle = std::mem::take(&mut self.settle);
        let claimed = slots + ahead > 0;
        self.sent = Some(Sent { at: now, settle: settle.clone(), asked_about, claimed, slots, woken: false });
        Turn {
            queue: self.queue.clone(),
            worker: self.worker.clone(),
            settle,
            maybe_settled: std::mem::take(&mut self.maybe_settled),
            renew,
            verify,
            slots: slots as i64,
            ahead: ahead as i64,
            sweep,
            has_running: !self.running.is_empty(),
            doubtful: self.drained,
            troubled: self.failures > 0 || self.fruitless > 0,
        }
    }
}

/// When to renew a claim that was made or renewed by a turn sent at `sent_at`, and when it lapses.
fn lease_times(claim: Claim, sent_at: f64) -> (f64, f64) {
    (sent_at + renew_after_ms(claim.lease_ms) as f64, sent_at + claim.lease_ms as f64)
}

/// Waiting jobs get no heartbeats: they are given back before they would need one.
fn give_back_at(held: &Held) -> f64 {
    held.renew_at.min(held.since + LONGEST_WAIT_MS)
}
