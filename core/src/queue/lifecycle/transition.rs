//! What follows a transition: the event that reports it, and whether the queue's waiters are woken.
//!
//! The code that makes a transition calls [`announce`] once it has landed. Three kinds are not announced: a claim's
//! moves between pending states, the expiry of a duplicate that an enqueue meets, and what the SQL API does.

use crate::{Context, Event, EventKind, Executor, Name, Topic};

/// A change of state that has landed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Transition {
    /// Jobs were added.
    Enqueued,
    /// Jobs were claimed. The first had been ready for `waited_ms`.
    Claimed { count: u64, waited_ms: i64 },
    /// A job failed, and runs again after `delay_ms`.
    Retried { id: i64, delay_ms: i64 },
    /// A job was given back, with its attempt refunded.
    Released,
    /// A job's claim lapsed, and it has attempts left.
    Reclaimed { id: i64 },
    /// Dead jobs are pending again.
    Redriven,
    /// Pending jobs have another ready time or priority.
    Moved,
    /// Jobs have ended.
    Ended(End),
}

/// How jobs ended.
#[derive(Clone, Copy, Debug)]
pub(crate) enum End {
    /// They are done, and deleted. `awaited` says whether anybody may be waiting for that.
    Acked { count: u64, awaited: bool },
    /// It is dead, because it was failed, or retried with no attempt left.
    Failed { id: i64 },
    /// It is dead, because its last claim lapsed.
    Lapsed { id: i64 },
    /// They are dead, because they expired.
    Expired { count: u64 },
    /// It is deleted, because it would have been pending again and its follow-up took its place.
    Superseded { id: i64, has_failed: bool },
    /// They are deleted, because they were cancelled or purged, or had been dead for long enough.
    Removed,
}

/// Adds a transition's event and wake to the operation's effects.
pub(crate) fn announce<E: Executor>(cx: &mut Context<E>, queue: &Name, transition: Transition) {
    if let Some(event) = transition.event(queue) {
        cx.report(event);
    }
    if transition.wakes() {
        cx.wake(Topic::Queue(queue.clone()));
    }
}

impl Transition {
    fn event(self, queue: &Name) -> Option<Event> {
        let event = |kind| Event::new(kind, queue);
        Some(match self {
            Self::Claimed { count, waited_ms } => event(EventKind::Claimed).count(count).delay_ms(waited_ms),
            Self::Retried { id, delay_ms } => event(EventKind::Retried).id(id).delay_ms(delay_ms),
            Self::Reclaimed { id } => event(EventKind::Reclaimed).id(id).detail("lapsed"),
            Self::Ended(End::Acked { count, .. }) => event(EventKind::Acked).count(count),
            Self::Ended(End::Failed { id }) => event(EventKind::Died).id(id),
            Self::Ended(End::Lapsed { id }) => event(EventKind::Died).id(id).detail("lapsed"),
            Self::Ended(End::Expired { count }) => event(EventKind::Died).count(count).detail("expired"),
            Self::Ended(End::Superseded { id, has_failed }) => {
                event(EventKind::Superseded).id(id).detail(if has_failed { "failed" } else { "released" })
            }
            Self::Enqueued | Self::Released | Self::Redriven | Self::Moved | Self::Ended(End::Removed) => return None,
        })
    }

    /// Whether a worker may have something new to claim or to stop, or `waitFor` something new to read.
    fn wakes(self) -> bool {
        match self {
            Self::Claimed { .. } => false,
            Self::Ended(End::Acked { awaited, .. }) => awaited,
            _ => true,
        }
    }
}
