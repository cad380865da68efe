//! A worker's task. It waits and calls; the core's planner decides.

use std::{
    collections::{HashMap, VecDeque},
    panic::AssertUnwindSafe,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Fuse},
};
use quaystore_core::{
    Name, Topic,
    queue::{Claim, Job, Outcome},
    timing,
    worker::{Plan, Planner, Report, Turn},
};
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};

use super::handler::after_panic;
use crate::{ManualClock, Result, Store, clock, queue::Handling, telemetry};

/// Makes the future that runs the handler on one job.
pub(super) type Start = Box<dyn Fn(Job, Claim, Arc<Handling>) -> BoxFuture<'static, Option<Outcome>> + Send>;

type TurnResult = Result<(Report, Vec<Job>)>;

type Finished = (u64, Option<Outcome>);

#[derive(Debug)]
pub(super) enum Command {
    Drain { until: Instant, reply: oneshot::Sender<u64> },
    Stop { by: Instant },
}

struct Drain {
    until: Instant,
    finished_before: u64,
    reply: oneshot::Sender<u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Working,
    /// Waiting for handlers until then.
    Stopping(Instant),
    /// Giving their jobs back until then.
    Releasing(Instant),
}

pub(super) struct Driver {
    store: Store,
    queue: Name,
    planner: Planner,
    start: Start,
    auto_start: bool,
    born: Instant,
    phase: Phase,
    drains: Vec<Drain>,
    finished: u64,
    /// Jobs from `first_ticket` on that have not started. A discarded one leaves a gap.
    waiting: VecDeque<Option<(Job, Claim)>>,
    first_ticket: u64,
    running: HashMap<u64, Arc<Handling>>,
    turn: Fuse<BoxFuture<'static, TurnResult>>,
}

impl Driver {
    pub(super) fn new(store: Store, queue: Name, planner: Planner, start: Start, auto_start: bool) -> Self {
        Self {
            store,
            queue,
            planner,
            start,
            auto_start,
            born: Instant::now(),
            phase: Phase::Working,
            drains: Vec::new(),
            finished: 0,
            waiting: VecDeque::new(),
            first_ticket: 0,
            running: HashMap::new(),
            turn: Fuse::terminated(),
        }
    }

    pub(super) async fn run(mut self, mut commands: mpsc::UnboundedReceiver<Command>) {
        let shared = self.store.shared().clone();
        let mut waiter = shared.hub.subscribe(Topic::Queue(self.queue.clone()));
        let (finishing, mut finished) = mpsc::unbounded_channel();
        let mut closed = std::pin::pin!(shared.closed.cancelled());
        let mut timer = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        self.update_claiming();
        while let Some(again_at) = self.step(&finishing) {
            // An early tick costs less than moving the timer for every job.
            if again_at < timer.deadline() || timer.is_elapsed() {
                timer.as_mut().reset(again_at);
            }
            tokio::select! {
                Some(first) = finished.recv() => {
                    std::iter::once(first).chain(std::iter::from_fn(|| finished.try_recv().ok())).for_each(|job| self.finish(job));
                }
                result = &mut self.turn => self.report(result),
                () = waiter.woken() => self.planner.woken(self.now_ms()),
                Some(command) = commands.recv() => self.obey(command),
                () = &mut timer => {}
                () = &mut closed => break,
            }
        }
        self.running.values().for_each(|handling| handling.abandon());
    }

    /// Real time plus the manual clock's moves, so that advancing it brings heartbeats due.
    fn now_ms(&self) -> f64 {
        let advanced_ms = self.store.shared().options.clock.as_ref().map_or(0, ManualClock::advanced_ms);
        self.born.elapsed().as_secs_f64() * 1e3 + advanced_ms as f64
    }

    /// Carries out the next plan. Gives when to plan again, or `None` once stopped.
    fn step(&mut self, finishing: &mpsc::UnboundedSender<Finished>) -> Option<Instant> {
        let (now, now_ms) = (Instant::now(), self.now_ms());
        if matches!(self.phase, Phase::Stopping(by) if by <= now) {
            self.running.values().for_each(|handling| handling.abandon());
            self.planner.abandon(now_ms);
            self.phase = Phase::Releasing(now + clock::duration(timing::STOP_GRACE_MS));
        }
        let plan = self.planner.plan(now_ms);
        let (idle, wait_ms) = (plan.idle, plan.again_at.map_or(f64::MAX, |at| at - now_ms));
        self.carry_out(plan, finishing);
        let mut again_at = now + Duration::from_secs_f64(wait_ms.clamp(0.0, 3.6e6) / 1e3);

        let ended: Vec<_> = self.drains.extract_if(.., |drain| idle || drain.until <= now).collect();
        if !ended.is_empty() {
            for drain in ended {
                let _ = drain.reply.send(self.finished - drain.finished_before);
            }
            self.update_claiming();
            again_at = now;
        }
        match self.phase {
            Phase::Working => Some(self.drains.iter().fold(again_at, |at, drain| at.min(drain.until))),
            Phase::Releasing(by) if by <= now => None,
            Phase::Stopping(by) | Phase::Releasing(by) => (!idle).then(|| again_at.min(by)),
        }
    }

    fn carry_out(&mut self, plan: Plan, finishing: &mpsc::UnboundedSender<Finished>) {
        plan.discard.into_iter().for_each(|ticket| drop(self.take_waiting(ticket)));
        plan.signal.iter().filter_map(|ticket| self.running.get(ticket)).for_each(|handling| handling.lose());
        for ticket in plan.start {
            let Some((job, claim)) = self.take_waiting(ticket) else { continue };
            let handling = self.running.entry(ticket).or_default().clone();
            // A payload's `Deserialize` can panic too.
            let running = AssertUnwindSafe((self.start)(job, claim, handling)).catch_unwind();
            let finishing = finishing.clone();
            tokio::spawn(async move {
                let _ = finishing.send((ticket, running.await.unwrap_or_else(|panic| Some(after_panic(&*panic)))));
            });
        }
        if let Some(turn) = plan.turn {
            self.turn = take_turn(self.store.clone(), turn).boxed().fuse();
        }
    }

    fn take_waiting(&mut self, ticket: u64) -> Option<(Job, Claim)> {
        let job = self.waiting.get_mut(usize::try_from(ticket.checked_sub(self.first_ticket)?).ok()?)?.take();
        while self.waiting.pop_front_if(|first| first.is_none()).is_some() {
            self.first_ticket += 1;
        }
        job
    }

    fn finish(&mut self, (ticket, outcome): Finished) {
        let maybe_settled = self.running.remove(&ticket).is_some_and(|handling| handling.maybe_settled.load(SeqCst));
        self.planner.finished(ticket, outcome, maybe_settled, self.now_ms());
        self.finished += 1;
    }

    fn report(&mut self, result: TurnResult) {
        match result {
            Ok((report, jobs)) => {
                self.waiting.extend(jobs.into_iter().zip(report.claims().iter().copied()).map(Some));
                self.planner.reported(&report, self.now_ms());
            }
            Err(error) => {
                telemetry::survived("work", &error);
                self.planner.failed(self.now_ms());
            }
        }
    }

    fn obey(&mut self, command: Command) {
        match (command, self.phase) {
            (Command::Drain { until, reply }, _) => {
                self.drains.push(Drain { until, finished_before: self.finished, reply })
            }
            (Command::Stop { by }, Phase::Working) => self.phase = Phase::Stopping(by),
            (Command::Stop { by }, Phase::Stopping(earlier)) => self.phase = Phase::Stopping(by.min(earlier)),
            (Command::Stop { .. }, Phase::Releasing(_)) => {}
        }
        self.update_claiming();
    }

    fn update_claiming(&mut self) {
        let claiming = self.phase == Phase::Working && (self.auto_start || !self.drains.is_empty());
        self.planner.set_claiming(claiming, self.now_ms());
    }
}

async fn take_turn(store: Store, mut turn: Turn) -> TurnResult {
    let Some(acks) = store.engine().writes_in_parallel().then(|| turn.split_off_acks()).flatten() else {
        return store.run(turn).await;
    };
    let (acked, rest) = tokio::join!(store.run(acks.clone()), store.run(turn));
    let acked = acked.inspect_err(|error| telemetry::survived("work", error));
    let (mut report, jobs) = rest?;
    report.include(&acks, acked.ok().map(|(report, _)| report));
    Ok((report, jobs))
}
