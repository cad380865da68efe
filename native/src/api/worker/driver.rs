//! A worker's task: it carries out the steps of the core's `Worker`, and tells it what happens.

use std::{
    collections::{HashMap, VecDeque},
    panic::AssertUnwindSafe,
    sync::Arc,
    task::Poll,
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Fuse},
};
use quaystore_core::{
    Name, Topic,
    queue::{Claim, Job},
    worker::{BatchReport, Ending, MoreToStart, Now, Plan, Planner, Worker, WorkerBatch, timeout_message},
};
use tokio::{
    sync::{mpsc, oneshot},
    task::AbortHandle,
    time::Instant,
};

use super::handler::after_panic;
use crate::{
    Error, ErrorCode, ManualClock, Result,
    api::{
        queue::{Handling, JobInfo, OnError},
        store::Store,
    },
    runtime::{telemetry, worker_handle::Command},
};

/// How long the task sleeps when the worker names no time, or one that is further off.
const LONGEST_SLEEP_MS: f64 = 3_600_000.0;

/// Makes the future that runs the handler.
#[allow(clippy::type_complexity, reason = "each is written only here")]
pub(super) enum Start {
    /// On one job.
    One(Box<dyn Fn(Job, Claim, Arc<Handling>) -> BoxFuture<'static, Ending> + Send>),
    /// On a bundle of them.
    Bundle(Box<dyn Fn(Vec<Member>, Finish) -> BoxFuture<'static, ()> + Send>),
}

/// A job whose handler is about to be called.
pub(super) struct Member {
    pub(super) ticket: u64,
    pub(super) row: Job,
    pub(super) claim: Claim,
    pub(super) handling: Arc<Handling>,
}

/// Says how the job with a ticket has ended.
pub(super) type Finish = Box<dyn Fn(u64, Ending) + Send>;

type BatchResult = Result<(BatchReport, Vec<Job>)>;

/// The user's code, and how long it may run.
pub(super) struct Handlers {
    pub(super) start: Start,
    pub(super) on_error: Option<OnError>,
    pub(super) timeout_ms: Option<i64>,
}

/// What a handler's task tells the worker.
enum News {
    /// The handler has given its thread back for the first time.
    Yielded,
    /// The handler with this ticket has ended.
    Finished(u64, Ending),
}

struct Running {
    handling: Arc<Handling>,
    task: AbortHandle,
}

pub(super) struct Driver {
    store: Store,
    queue: Name,
    worker: Worker,
    handlers: Handlers,
    /// What the worker's times count from.
    born: Instant,
    /// Where to answer each drain.
    drains: HashMap<u64, oneshot::Sender<u64>>,
    /// Jobs from `first_ticket` on that have not started. A discarded one leaves a gap.
    waiting: VecDeque<Option<(Job, Claim)>>,
    first_ticket: u64,
    running: HashMap<u64, Running>,
    batch: Fuse<BoxFuture<'static, BatchResult>>,
}

impl Driver {
    pub(super) fn new(store: Store, queue: Name, planner: Planner, handlers: Handlers, auto_start: bool) -> Self {
        let born = Instant::now();
        Self {
            worker: Worker::new(planner, auto_start, now(&store, born)),
            store,
            queue,
            handlers,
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
        let (news, mut heard) = mpsc::unbounded_channel();
        let mut closed = std::pin::pin!(state.closed.cancelled());
        let mut timer = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        while let Some(again_at) = self.step(&news) {
            // An early tick costs less than moving the timer for every job.
            if again_at < timer.deadline() || timer.is_elapsed() {
                timer.as_mut().reset(again_at);
            }
            tokio::select! {
                Some(first) = heard.recv() => {
                    self.hear(first);
                    while let Ok(next) = heard.try_recv() {
                        self.hear(next);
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

    /// Carries out the steps that are due. Gives when to take another, or `None` once stopped.
    fn step(&mut self, news: &mpsc::UnboundedSender<News>) -> Option<Instant> {
        loop {
            let now = self.now();
            let step = self.worker.step(now);
            if step.abandon {
                self.abandon_handlers();
            }
            let steps_again = step.plan.more_to_start == MoreToStart::AtOnce;
            self.carry_out(step.plan, news);
            for drained in step.drained {
                if let Some(reply) = self.drains.remove(&drained.id) {
                    let _ = reply.send(drained.ran);
                }
            }
            if step.stopped {
                return None;
            }
            if !steps_again {
                return Some(self.instant_of(step.again_at, now));
            }
        }
    }

    fn instant_of(&self, again_at: Option<f64>, now: Now) -> Instant {
        let latest = now.real + LONGEST_SLEEP_MS;
        let again_at = again_at.map_or(latest, |at| at.clamp(now.real, latest));
        // A moment late, so that rounding cannot bring the next step just before its time.
        self.born + Duration::from_micros((again_at * 1e3) as u64 + 1)
    }

    fn abandon_handlers(&self) {
        for running in self.running.values() {
            running.handling.abandon();
        }
    }

    fn carry_out(&mut self, plan: Plan, news: &mpsc::UnboundedSender<News>) {
        for ticket in plan.discard {
            self.take_waiting(ticket);
        }
        for running in plan.signal.iter().filter_map(|ticket| self.running.get(ticket)) {
            running.handling.lose();
        }
        for ticket in plan.timed_out {
            self.time_out(ticket);
        }
        for (ticket, event) in plan.signal_ignored {
            let was_signalled = self.running.get(&ticket).is_some_and(|running| running.handling.is_signalled());
            telemetry::report(was_signalled.then_some(event));
        }
        telemetry::report(plan.events);
        let others_wait = plan.more_to_start == MoreToStart::AfterATurn;
        match self.handlers.start {
            Start::One(_) => {
                plan.start.into_iter().for_each(|ticket| self.start_handler(ticket, others_wait, news.clone()))
            }
            Start::Bundle(_) => self.start_bundle(plan.start, others_wait, news.clone()),
        }
        if let Some(batch) = plan.batch {
            self.batch = send_batch(self.store.clone(), batch).boxed().fuse();
        }
    }

    fn time_out(&mut self, ticket: u64) {
        let Some(Running { handling, task }) = self.running.remove(&ticket) else { return };
        let error = Error::new(ErrorCode::Timeout, timeout_message(self.handlers.timeout_ms.unwrap_or_default()));
        handling.time_out(error);
        task.abort();
    }

    fn member(&mut self, ticket: u64) -> Option<Member> {
        let job = self.take_waiting(ticket);
        debug_assert!(job.is_some(), "ticket {ticket} is not waiting");
        let (row, claim) = job?;
        let on_error = self.handlers.on_error.clone().map(|on_error| (on_error, JobInfo(row.clone())));
        Some(Member { ticket, row, claim, handling: Arc::new(Handling::new(on_error)) })
    }

    fn start_handler(&mut self, ticket: u64, others_wait: bool, news: mpsc::UnboundedSender<News>) {
        let Some(Member { row, claim, handling, .. }) = self.member(ticket) else { return };
        let Start::One(start) = &self.handlers.start else { return };
        // A payload's `Deserialize` can panic too.
        let running = AssertUnwindSafe(start(row, claim, handling.clone())).catch_unwind();
        let shared = handling.clone();
        let task = tokio::spawn(async move {
            let ended = telling_of_yield(running, others_wait.then_some(&news)).await;
            let _ = news.send(News::Finished(ticket, ended.unwrap_or_else(|panic| after_panic(&*panic, &shared))));
        });
        self.running.insert(ticket, Running { handling, task: task.abort_handle() });
    }

    /// Its jobs share one task. They time out together, so none has that dropped under another.
    fn start_bundle(&mut self, tickets: Vec<u64>, others_wait: bool, news: mpsc::UnboundedSender<News>) {
        let members: Vec<_> = tickets.into_iter().filter_map(|ticket| self.member(ticket)).collect();
        let (Start::Bundle(start), false) = (&self.handlers.start, members.is_empty()) else { return };
        let handlings: Vec<_> = members.iter().map(|member| (member.ticket, member.handling.clone())).collect();
        let finished = news.clone();
        let running =
            start(members, Box::new(move |ticket, ending| drop(finished.send(News::Finished(ticket, ending)))));
        let task = tokio::spawn(async move { telling_of_yield(running, others_wait.then_some(&news)).await });
        for (ticket, handling) in handlings {
            self.running.insert(ticket, Running { handling, task: task.abort_handle() });
        }
    }

    fn take_waiting(&mut self, ticket: u64) -> Option<(Job, Claim)> {
        let index = usize::try_from(ticket.checked_sub(self.first_ticket)?).ok()?;
        let job = self.waiting.get_mut(index)?.take();
        while self.waiting.pop_front_if(|first| first.is_none()).is_some() {
            self.first_ticket += 1;
        }
        job
    }

    fn hear(&mut self, news: News) {
        match news {
            News::Yielded => self.worker.resume_starts(),
            News::Finished(ticket, ending) => {
                // It is gone if it has timed out.
                if let Some(running) = self.running.remove(&ticket) {
                    if let Some(verb) = running.handling.verb(&ending) {
                        self.worker.handler_tried(ticket, verb);
                    }
                    self.worker.finished(ticket, ending, running.handling.settled(), self.now());
                }
            }
        }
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
                self.worker.failed(&error.to_string(), self.now());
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

/// Runs a handler, and tells `news` when it has first given its thread back.
async fn telling_of_yield<F: Future + Unpin>(mut running: F, news: Option<&mpsc::UnboundedSender<News>>) -> F::Output {
    let first_poll = std::future::poll_fn(|cx| Poll::Ready(running.poll_unpin(cx))).await;
    if let Some(news) = news {
        let _ = news.send(News::Yielded);
    }
    match first_poll {
        Poll::Ready(ended) => ended,
        Poll::Pending => running.await,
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
