//! Enqueues that would wait for the server anyway share one statement, and so one commit.
//!
//! Nothing is held back to gather more. A caller that comes while its lane has room goes at once.

use std::collections::{BTreeMap, VecDeque};

use super::session::Session;
use crate::{
    Effects, Error, ErrorCode, Inputs, Name, Result,
    queue::{Enqueue, EnqueueOptions, QueueOptions},
};

/// With two, one statement is on its way while the other commits.
const IN_FLIGHT: usize = 2;
/// An enqueue above this gains little from sharing, and would keep small ones waiting.
const LARGEST_SHARED: Size = Size { jobs: 100, bytes: 64 << 10 };
const LARGEST_GROUP: Size = Size { jobs: 1_000, bytes: 1 << 20 };

#[derive(Clone, Copy)]
struct Size {
    jobs: usize,
    bytes: usize,
}

impl Size {
    fn of(enqueue: &Enqueue) -> Self {
        let meta_bytes = |options: &EnqueueOptions| options.meta.as_ref().map_or(0, |meta| meta.as_str().len());
        let bytes = enqueue.jobs().map(|(options, payload)| payload.as_str().len() + meta_bytes(options)).sum();
        Self { jobs: enqueue.jobs().count(), bytes }
    }

    fn fits(self, limit: Self) -> bool {
        self.jobs <= limit.jobs && self.bytes <= limit.bytes
    }
}

/// Enqueues can share a statement if they are for one queue, through handles with the same options. Those with a
/// meta go apart, since a database that lacks the additions refuses them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lane(Name, QueueOptions, bool);

/// Enqueues that go in one statement.
pub struct Group<Caller> {
    /// Where to say that it has [finished](SharedEnqueues::finished).
    pub lane: Lane,
    /// Who is waiting for it, in the order of their results.
    pub callers: Vec<Caller>,
    /// What to give to [`enqueue_together`].
    pub jobs: SharedJobs,
}

/// The jobs of a [`Group`].
pub struct SharedJobs {
    all: Enqueue,
    /// How many are each caller's.
    counts: Vec<usize>,
}

struct Traffic<Caller> {
    in_flight: usize,
    waiting: VecDeque<(Enqueue, Caller)>,
}

/// One store's enqueues that are in flight or waiting. `Caller` is the shell's way to answer one.
pub struct SharedEnqueues<Caller>(BTreeMap<Lane, Traffic<Caller>>);

impl<Caller> Default for SharedEnqueues<Caller> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl Enqueue {
    /// Whether it may go through [`SharedEnqueues`]. One with a dedupe key can wait for another transaction, and
    /// must not take others with it.
    pub fn is_shareable(&self) -> bool {
        let size = Size::of(self);
        size.jobs > 0 && size.fits(LARGEST_SHARED) && !self.dedupes()
    }
}

impl<Caller> SharedEnqueues<Caller> {
    /// Takes an enqueue. Gives it back as a group if it is to be sent now.
    pub fn arrive(&mut self, enqueue: Enqueue, caller: Caller) -> Option<Group<Caller>> {
        debug_assert!(enqueue.is_shareable());
        let lane = Lane(enqueue.queue.name.clone(), enqueue.queue.options, enqueue.has_meta());
        let traffic = self.0.entry(lane.clone()).or_insert(Traffic { in_flight: 0, waiting: VecDeque::new() });
        traffic.waiting.push_back((enqueue, caller));
        traffic.next_group(lane)
    }

    /// Takes back a caller's enqueue, unless it has been sent. A shell does this when the caller has gone, or has
    /// waited for the lock timeout. Gives whether it could.
    pub fn withdraw(&mut self, is_the_caller: impl Fn(&Caller) -> bool) -> bool {
        self.0.values_mut().any(|traffic| {
            let found = traffic.waiting.iter().position(|(_, caller)| is_the_caller(caller));
            found.and_then(|at| traffic.waiting.remove(at)).is_some()
        })
    }

    /// A group has ended, in whatever way. Gives the one to send in its place.
    pub fn finished(&mut self, lane: &Lane) -> Option<Group<Caller>> {
        let traffic = self.0.get_mut(lane)?;
        traffic.in_flight -= 1;
        let next = traffic.next_group(lane.clone());
        if traffic.in_flight == 0 {
            self.0.remove(lane);
        }
        next
    }
}

impl<Caller> Traffic<Caller> {
    fn next_group(&mut self, lane: Lane) -> Option<Group<Caller>> {
        if self.in_flight == IN_FLIGHT {
            return None;
        }
        let (mut all, first) = self.waiting.pop_front()?;
        let mut total = Size::of(&all);
        let mut counts = vec![total.jobs];
        let mut callers = vec![first];
        while let Some(size) = self.waiting.front().map(|(enqueue, _)| Size::of(enqueue)) {
            total = Size { jobs: total.jobs + size.jobs, bytes: total.bytes + size.bytes };
            let Some((enqueue, caller)) = self.waiting.pop_front_if(|_| total.fits(LARGEST_GROUP)) else { break };
            all.append(enqueue);
            counts.push(size.jobs);
            callers.push(caller);
        }
        self.in_flight += 1;
        Some(Group { lane, callers, jobs: SharedJobs { all, counts } })
    }
}

impl SharedJobs {
    /// Each caller's jobs again.
    pub fn apart(&self) -> Vec<Enqueue> {
        let mut start = 0;
        let part = |count: &usize| {
            start += count;
            self.all.part(start - count, *count)
        };
        self.counts.iter().map(part).collect()
    }
}

/// Gives each caller's ids. It gives none if the server refuses the statement for what is in it, as a trigger or a
/// policy of the application's may. The shell then sends the jobs [apart](SharedJobs::apart).
pub async fn enqueue_together(
    session: &mut Session,
    jobs: &SharedJobs,
    inputs: Inputs,
) -> Result<(Option<Vec<Vec<i64>>>, Effects)> {
    let is_shared = jobs.counts.len() > 1;
    let (ids, effects) = match session.perform(&jobs.all, inputs).await {
        Err(error) if is_shared && error.is_about_the_values() => return Ok((None, Effects::default())),
        result => result?,
    };
    if is_shared && ids.len() != jobs.counts.iter().sum::<usize>() {
        let message = "a trigger on the jobs table has dropped some jobs, so the ids of the others, which have \
                       committed, are not known; have it raise an error instead";
        return Err(Error::new(ErrorCode::Database, message));
    }
    let mut ids = ids.into_iter();
    Ok((Some(jobs.counts.iter().map(|count| ids.by_ref().take(*count).collect()).collect()), effects))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Payload, queue::Queue};

    fn enqueue(queue: &str, jobs: usize) -> Enqueue {
        let mut enqueue = Enqueue::new(Queue::new(Name::stored(queue), QueueOptions::default()).unwrap());
        enqueue.add(vec![Payload::encoded("1".to_owned(), 9).unwrap(); jobs], EnqueueOptions::default()).unwrap();
        enqueue
    }

    #[test]
    fn those_that_wait_go_in_order_and_in_bounded_groups() {
        let mut shared = SharedEnqueues::default();
        let sent: Vec<_> = (0..14).filter_map(|caller| shared.arrive(enqueue("a", 100), caller)).collect();
        assert_eq!(sent.iter().map(|group| group.callers.clone()).collect::<Vec<_>>(), [[0], [1]]);
        let other = shared.arrive(enqueue("b", 1), 99).expect("another queue does not wait");

        assert_eq!([0, 12, 12].map(|leaver| shared.withdraw(|caller| *caller == leaver)), [false, true, false]);

        let lane = &sent[0].lane;
        let later: Vec<_> = (0..4).filter_map(|_| shared.finished(lane)).map(|group| group.callers).collect();
        assert_eq!(later, [(2..12).collect(), vec![13]]);
        assert!(shared.finished(&other.lane).is_none());
        assert!(shared.0.is_empty());
    }
}
