//! A worker's task: it carries out the steps of the core's `Worker`, and tells it what happens.

use std::{
    collections::{HashMap, VecDeque},
    panic::AssertUnwindSafe,
    sync::Arc,
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Fuse},
};
use quaystore_core::{
    Name, Topic,
    queue::{Claim, Job},
    worker::{BatchReport, Ending, Now, Plan, Planner, Settled, Worker, WorkerBatch},
};
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};

use super::handler::after_panic;
use crate::{
    ManualClock, Result,
    api::{queue::Handling, store::Store},
    runtime::{telemetry, worker_handle::Command},
};

/// How long the task sleeps when the worker names no time, or one that is further off.
const LONGEST_SLEEP_MS: f64 = 3_600_000.0;

/// Makes the future that runs the handler on one job.
pub(super) type Start = Box<dyn Fn(Job, Claim, Arc<Handling>) -> BoxFuture<'static, Ending> + Send>;

type BatchResult = Result<(BatchReport, Vec<Job>)>;

/// A handler's ticket, and how it ended.
type Finished = (u64, Ending);

pub(super) struct Driver {
    store: Store,
    queue: Name,
    worker: Worker,
    start: Start,
    /// What the worker's times count from.
    born: Instant,
    /// Where to answer each drain.
    drains: HashMap<u64, oneshot::Sender<u64>>,
    /// Jobs from `first_ticket` on that have not started. A discarded one leaves a gap.
    waiting: VecDeque<Option<(Job, Claim)>>,
    first_ticket: u64,
    running: HashMap<u64, Arc<Handling>>,
    batch: Fuse<BoxFuture<'static, BatchResult>>,
}

impl Driver {
    pub(super) fn new(store: Store, queue: Name, planner: Planner, start: Start, auto_start: bool) -> Self {
        let born = Instant::now();
        Self {
            worker: Worker::new(planner, auto_start, now(&store, born)),
            store,
            queue,
            start,
            born,
            drains: HashMap::new(),
            waiting: VecDeque::new(),
            first_ticket: 0,
            running: HashMap::new(),
            batch: Fuse::terminated(),
        }
    }

    pub(super) async fn run(mut self, mut commands: mpsc::UnboundedReceiver<Command>) {
        let state = self.store.state().clone();
        let mut waiter = state.hub.subscribe(Topic::Queue(self.queue.clone()));
        let (finishing, mut finished) = mpsc::unbounded_channel();
        let mut closed = std::pin::pin!(state.closed.cancelled());
        let mut timer = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        while let Some(again_at) = self.step(&finishing) {
            // An early tick costs less than moving the timer for every job.
            if again_at < timer.deadline() || timer.is_elapsed() {
                timer.as_mut().reset(again_at);
            }
            tokio::select! {
                Some(first) = finished.recv() => {
                    self.finish(first);
                    while let Ok(next) = finished.try_recv() {
                        self.finish(next);
                    }
                }
                result = &mut self.batch => self.report(result),
                () = waiter.woken() => self.worker.woken(self.now()),
                Some(command) = commands.recv() => self.obey(command),
                () = &mut timer => {}
                () = &mut closed => break,
            }
        }
        self.abandon_handlers();
    }

    fn now(&self) -> Now {
        now(&self.store, self.born)
    }

    /// Carries out the next step. Gives when to take another, or `None` once stopped.
    fn step(&mut self, finishing: &mpsc::UnboundedSender<Finished>) -> Option<Instant> {
        let now = self.now();
        let step = self.worker.step(now);
        if step.abandon {
            self.abandon_handlers();
        }
        self.carry_out(step.plan, finishing);
        for drained in step.drained {
            if let Some(reply) = self.drains.remove(&drained.id) {
                let _ = reply.send(drained.ran);
            }
        }
        if step.stopped {
            return None;
        }
        let latest = now.real + LONGEST_SLEEP_MS;
        let again_at = step.again_at.map_or(latest, |at| at.clamp(now.real, latest));
        // A moment late, so that rounding cannot bring the next step just before its time.
        Some(self.born + Duration::from_micros((again_at * 1e3) as u64 + 1))
    }

    fn abandon_handlers(&self) {
        for handling in self.running.values() {
            handling.abandon();
        }
    }

    fn carry_out(&mut self, plan: Plan, finishing: &mpsc::UnboundedSender<Finished>) {
        for ticket in plan.discard {
            self.take_waiting(ticket);
        }
        for handling in plan.signal.iter().filter_map(|ticket| self.running.get(ticket)) {
            handling.lose();
        }
        for ticket in plan.start {
            self.start_handler(ticket, finishing.clone());
        }
        if let Some(batch) = plan.batch {
            self.batch = send_batch(self.store.clone(), batch).boxed().fuse();
        }
    }

    fn start_handler(&mut self, ticket: u64, finishing: mpsc::UnboundedSender<Finished>) {
        let job = self.take_waiting(ticket);
        debug_assert!(job.is_some(), "ticket {ticket} is not waiting");
        let Some((job, claim)) = job else { return };
        let handling = self.running.entry(ticket).or_default().clone();
        // A payload's `Deserialize` can panic too.
        let running = AssertUnwindSafe((self.start)(job, claim, handling)).catch_unwind();
        tokio::spawn(async move {
            let ending = running.await.unwrap_or_else(|panic| after_panic(&*panic));
            let _ = finishing.send((ticket, ending));
        });
    }

    fn take_waiting(&mut self, ticket: u64) -> Option<(Job, Claim)> {
        let index = usize::try_from(ticket.checked_sub(self.first_ticket)?).ok()?;
        let job = self.waiting.get_mut(index)?.take();
        while self.waiting.pop_front_if(|first| first.is_none()).is_some() {
            self.first_ticket += 1;
        }
        job
    }

    fn finish(&mut self, (ticket, ending): Finished) {
        let settled = self.running.remove(&ticket).map_or(Settled::No, |handling| handling.settled());
        self.worker.finished(ticket, ending, settled, self.now());
    }

    fn report(&mut self, result: BatchResult) {
        match result {
            Ok((report, jobs)) => {
                debug_assert_eq!(jobs.len(), report.claims().len());
                self.waiting.extend(jobs.into_iter().zip(report.claims().iter().copied()).map(Some));
                self.worker.reported(&report, self.now());
            }
            Err(error) => {
                telemetry::survived("work", &error);
                self.worker.failed(self.now());
            }
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Drain { until, reply } => {
                let id = self.worker.drain(ms_between(self.born, until), self.now());
                self.drains.insert(id, reply);
            }
            Command::Stop { by } => self.worker.stop(ms_between(self.born, by), self.now()),
        }
    }
}

fn ms_between(earlier: Instant, later: Instant) -> f64 {
    later.saturating_duration_since(earlier).as_secs_f64() * 1e3
}

fn now(store: &Store, born: Instant) -> Now {
    let real = ms_between(born, Instant::now());
    let advanced_ms = store.state().options.clock.as_ref().map_or(0, ManualClock::advanced_ms);
    Now { real, store: real + advanced_ms as f64 }
}

/// On Postgres, a batch's acks may go on a connection of their own while the rest of it claims.
async fn send_batch(store: Store, mut batch: WorkerBatch) -> BatchResult {
    let acks = if store.backend().writes_in_parallel() { batch.split_off_acks() } else { None };
    let Some(acks) = acks else { return store.run(batch).await };
    let (acked, rest) = tokio::join!(store.run(acks.clone()), store.run(batch));
    let acked = acked.inspect_err(|error| telemetry::survived("work", error));
    let (mut report, jobs) = rest?;
    report.include(&acks, acked.ok().map(|(report, _)| report));
    Ok((report, jobs))
}
