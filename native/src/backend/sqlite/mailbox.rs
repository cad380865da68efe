//! The queue of calls that wait for one connection's thread.

use std::{
    collections::VecDeque,
    sync::{
        Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use quaystore_core::Access;

use super::{task::Task, threads::spin_until};
use crate::{Error, Result, runtime::locked};

/// The most calls that share one commit.
const MOST_PER_COMMIT: usize = 512;

type Borrower<Session> = Box<dyn FnOnce(Result<&Session>) + Send>;

/// `Session` is what the receiving thread lends to a borrower.
pub(super) enum Message<Session> {
    Task(Box<dyn Task>),
    /// Has the connection to itself until it returns, or is told why not.
    Borrow(Borrower<Session>),
}

impl<Session> Message<Session> {
    pub(super) fn refuse(self, error: Error) {
        match self {
            Self::Task(task) => task.finish(Err(error)),
            Self::Borrow(borrower) => borrower(Err(error)),
        }
    }
}

pub(super) struct Mailbox<Session> {
    state: Mutex<State<Session>>,
    arrived: Condvar,
    /// Lets the thread spin without taking the lock.
    has_mail: AtomicBool,
}

struct State<Session> {
    queue: VecDeque<(Instant, Message<Session>)>,
    working: bool,
    asleep: bool,
    closed: bool,
}

impl<Session> Default for Mailbox<Session> {
    fn default() -> Self {
        let state = State { queue: VecDeque::new(), working: false, asleep: false, closed: false };
        Self { state: Mutex::new(state), arrived: Condvar::new(), has_mail: AtomicBool::new(false) }
    }
}

impl<Session> Mailbox<Session> {
    pub(super) fn send(&self, message: Message<Session>) {
        self.push(locked(&self.state), message);
    }

    /// Gives the message back if it would have to wait.
    pub(super) fn send_if_idle(&self, message: Message<Session>) -> Option<Message<Session>> {
        let state = locked(&self.state);
        if state.working || !state.queue.is_empty() {
            return Some(message);
        }
        self.push(state, message);
        None
    }

    fn push(&self, mut state: MutexGuard<'_, State<Session>>, message: Message<Session>) {
        if state.closed {
            drop(state);
            return message.refuse(Error::closed());
        }
        state.queue.push_back((Instant::now(), message));
        self.has_mail.store(true, Relaxed);
        let asleep = state.asleep;
        drop(state);
        if asleep {
            self.arrived.notify_one();
        }
    }

    /// Takes no more messages. Those that wait are still served.
    pub(super) fn close(&self) {
        locked(&self.state).closed = true;
        self.arrived.notify_one();
    }

    pub(super) fn is_closed(&self) -> bool {
        locked(&self.state).closed
    }

    /// The next message and when it was sent, or `None` once closed and empty.
    pub(super) fn receive(&self) -> Option<(Instant, Message<Session>)> {
        locked(&self.state).working = false;
        spin_until(|| self.has_mail.load(Relaxed));
        let mut state = locked(&self.state);
        while state.queue.is_empty() && !state.closed {
            state.asleep = true;
            state = self.arrived.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.asleep = false;
        }
        state.working = true;
        let next = state.queue.pop_front();
        self.has_mail.store(!state.queue.is_empty(), Relaxed);
        next
    }

    /// Moves the writes at the front of the queue into `batch`.
    pub(super) fn take_writes(&self, batch: &mut Vec<Box<dyn Task>>) {
        let mut state = locked(&self.state);
        let is_write = |(_, message): &mut (_, Message<Session>)| matches!(message, Message::Task(task) if task.access() != Access::Read);
        while batch.len() < MOST_PER_COMMIT
            && let Some((_, Message::Task(task))) = state.queue.pop_front_if(is_write)
        {
            batch.push(task);
        }
        self.has_mail.store(!state.queue.is_empty(), Relaxed);
    }

    /// Fails the messages that have waited longer than `timeout` behind an open transaction.
    pub(super) fn expire(&self, timeout: Duration) {
        let late = || locked(&self.state).queue.pop_front_if(|(sent, _)| sent.elapsed() >= timeout);
        while let Some((_, message)) = late() {
            let why = "a transaction on this store held the write lock past the lock timeout; \
                       make calls within that transaction, or end it sooner";
            message.refuse(Error::new(crate::ErrorCode::Busy, why));
        }
    }
}
