//! One pass over a run: it carries out the actions of the core's `Replay`, and tells it what happens.

use std::{
    collections::HashMap,
    future::pending,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::{
    FutureExt, StreamExt,
    future::{BoxFuture, OptionFuture},
    stream::FuturesUnordered,
};
use quaystore_core::{
    Topic,
    worker::Verb,
    workflow::{self as rules, Action, Call, Replay},
};
use serde::de::DeserializeOwned;
use tokio::{
    sync::{Notify, mpsc},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use super::lane::Lane;
use crate::{
    ManualClock, Result,
    runtime::{clock, codec, locked, telemetry},
};

tokio::task_local! {
    /// The address of the pass whose body is being polled, and that step's number.
    static BODY_OF: (usize, usize);
}

/// What the core has a call do.
pub(super) enum Order {
    RunBody {
        attempt: i64,
        idempotency_key: String,
    },
    TimeOut,
    /// Return this JSON text, or this error.
    Give(Result<String, String>),
}

/// A run as it was loaded. Its input and version are JSON text.
pub(super) struct Begin {
    pub(super) id: String,
    pub(super) input: String,
    pub(super) version: Option<String>,
}

/// What the function's calls and the loop that drives them share.
pub(super) struct Pass {
    pub(super) lane: Arc<Lane>,
    /// Tells the bodies to give up.
    pub(super) signal: CancellationToken,
    state: Mutex<State>,
    has_news: Notify,
    born: Instant,
}

struct State {
    replay: Replay,
    mailboxes: HashMap<usize, mpsc::UnboundedSender<Order>>,
}

impl Pass {
    /// `signal` is that of its job.
    pub(super) fn new(lane: Arc<Lane>, of_job: rules::Pass, signal: &CancellationToken) -> Arc<Self> {
        let replay = Replay::new(of_job, fastrand::u64(..), advanced_ms(&lane));
        let state = Mutex::new(State { replay, mailboxes: HashMap::new() });
        Arc::new(Self { lane, signal: signal.child_token(), state, has_news: Notify::new(), born: Instant::now() })
    }

    pub(super) fn now(&self) -> f64 {
        self.born.elapsed().as_secs_f64() * 1e3 + advanced_ms(&self.lane)
    }

    pub(super) fn max_payload_bytes(&self) -> usize {
        self.lane.store.state().options.max_payload_bytes
    }

    /// Tells the core some news, and has the loop look at it.
    pub(super) fn tell<T>(&self, news: impl FnOnce(&mut Replay) -> T) -> T {
        let told = news(&mut locked(&self.state).replay);
        self.has_news.notify_one();
        told
    }

    /// Runs `body` so that durable calls inside it are refused.
    pub(super) async fn as_body<T>(&self, call: usize, body: impl Future<Output = T>) -> T {
        BODY_OF.scope((std::ptr::from_ref(self).addr(), call), body).await
    }

    /// Makes a durable call. A mistake never returns.
    pub(super) async fn call<'a>(&'a self, name: &'a str, call: Result<Call>) -> OpenCall<'a> {
        let (mailbox, orders) = mpsc::unbounded_channel();
        let enclosing =
            BODY_OF.try_with(|body| *body).ok().filter(|(pass, _)| *pass == std::ptr::from_ref(self).addr());
        let number = if let Some((_, outer)) = enclosing {
            self.tell(|replay| replay.nested_call(name, outer));
            None
        } else {
            let mut state = locked(&self.state);
            let number = state.replay.call(name, call);
            number.map(|number| state.mailboxes.insert(number, mailbox));
            self.has_news.notify_one();
            number
        };
        match number {
            Some(number) => OpenCall { pass: self, name, number, orders },
            None => pending().await,
        }
    }

    /// Runs the pass to its end, and drops the function. Gives how it has settled its job, unless it lost the claim.
    pub(super) async fn drive(
        self: &Arc<Self>,
        stopping: &CancellationToken,
        mut begin: impl FnMut(Begin) -> BoxFuture<'static, ()>,
    ) -> Result<Option<Verb>> {
        let mut function = pending().boxed().fuse();
        let mut writes = FuturesUnordered::new();
        let mut failure = None;
        // Any wake will do, since it is for a manual clock's moves.
        let state = self.lane.store.state();
        let mut clock_moves = state.options.clock.as_ref().map(|_| state.hub.subscribe(Topic::Schedules));
        loop {
            let is_signalled = self.signal.is_cancelled();
            let is_stopping = is_signalled || stopping.is_cancelled();
            let now = self.now();
            let (actions, idle_mark, again_at) = {
                let replay = &mut locked(&self.state).replay;
                if is_stopping {
                    replay.wind_down(is_signalled);
                }
                (replay.next(now), replay.idle_mark(), replay.again_at())
            };
            for action in actions {
                match action {
                    Action::Begin { id, input, version } => function = begin(Begin { id, input, version }).fuse(),
                    Action::RunBody { call, attempt, idempotency_key } => {
                        self.deliver(call, Order::RunBody { attempt, idempotency_key });
                    }
                    Action::TimeOut { call, .. } => self.deliver(call, Order::TimeOut),
                    Action::Give { call, value } => self.deliver(call, Order::Give(Ok(value))),
                    Action::Throw { call, message } => self.deliver(call, Order::Give(Err(message))),
                    Action::Send { call, write, .. } => {
                        writes.push(async move { (call, now, self.lane.send(*write, &self.signal).await) });
                    }
                    Action::Abort => self.signal.cancel(),
                    Action::Report { event } => telemetry::report([event]),
                    Action::End { verb } => return failure.map_or(Ok(verb), Err),
                }
            }
            let pause = again_at.map(|at| clock::bounded(Duration::from_millis((at - now).ceil() as u64)));
            tokio::select! {
                biased;
                () = &mut function => {}
                Some((call, sent_at, reply)) = writes.next() => match reply {
                    Ok(reply) => locked(&self.state).replay.answered(call, reply, sent_at),
                    Err(error) => {
                        failure.get_or_insert(error);
                        locked(&self.state).replay.abort();
                    }
                },
                () = self.has_news.notified() => {}
                () = self.signal.cancelled(), if !is_signalled => {}
                () = stopping.cancelled(), if !is_stopping => {}
                Some(()) = OptionFuture::from(pause.map(tokio::time::sleep)) => {}
                Some(()) = OptionFuture::from(clock_moves.as_mut().map(|moves| moves.woken())) => {}
                Some(mark) = once_idle(idle_mark) => locked(&self.state).replay.was_idle(mark),
            }
        }
    }

    fn deliver(&self, call: usize, order: Order) {
        if let Some(mailbox) = locked(&self.state).mailboxes.get(&call) {
            let _ = mailbox.send(order);
        }
    }
}

/// The function is polled before this, each time. So it ends only if that has had several turns and made no news.
async fn once_idle(mark: Option<u32>) -> Option<u32> {
    mark?;
    for _ in 0..3 {
        tokio::task::yield_now().await;
    }
    mark
}

fn advanced_ms(lane: &Lane) -> f64 {
    lane.store.state().options.clock.as_ref().map_or(0, ManualClock::advanced_ms) as f64
}

/// A call that the function is waiting for.
pub(super) struct OpenCall<'a> {
    pass: &'a Pass,
    name: &'a str,
    pub(super) number: usize,
    orders: mpsc::UnboundedReceiver<Order>,
}

impl OpenCall<'_> {
    pub(super) async fn next_order(&mut self) -> Order {
        match self.orders.recv().await {
            Some(order) => order,
            None => pending().await,
        }
    }

    /// The outcome of a call that has no body.
    pub(super) async fn outcome(&mut self) -> Result<String, String> {
        loop {
            if let Order::Give(outcome) = self.next_order().await {
                return outcome;
            }
        }
    }

    /// A value that does not decode is a mistake, which never returns.
    pub(super) async fn decode<T: DeserializeOwned>(&self, json: &str) -> T {
        let error = match codec::from_json("its recorded value", json) {
            Ok(value) => return value,
            Err(error) => error,
        };
        let reason = format!("{error}; if its type has changed, make that take the old values too");
        self.pass.tell(|replay| replay.mistake(self.name, &reason));
        pending().await
    }
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        locked(&self.pass.state).mailboxes.remove(&self.number);
        self.pass.tell(|replay| replay.forget(self.number));
    }
}
