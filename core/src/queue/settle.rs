//! What a claim's holder can do: end the claim in one of four ways, or extend it.

use serde::{Deserialize, Serialize};

use super::{
    Claim,
    ack::ack,
    held_claims::{Change, Locked, given, guarded, update_held},
    retry, timers,
};
use crate::{
    Context, Error, ErrorCode, ErrorText, Event, EventKind, Executor, Name, Operation, Payload, Result, Topic,
    number::{after, positive, saturate},
};

guarded!(HEARTBEAT = update_held!("NO KEY UPDATE", "due_at = ", after!(":now", given!("number"))));

// A worker's own heartbeat must not cut short a longer one that the handler asked for.
guarded! {
    RENEW = update_held!("NO KEY UPDATE", "due_at = {sqlite max}{postgres greatest}(due_at, ",
    after!(":now", given!("number")), ")")
}

/// How a claim ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// Done, perhaps with a result.
    Ack(Option<Payload>),
    /// Failed for now. Runs again after the delay or a backoff, or goes dead if out of attempts.
    Retry(Option<ErrorText>, Option<i64>),
    /// Failed for good.
    Fail(Option<ErrorText>),
    /// Not attempted. Pending again, now or after the delay, with the attempt refunded.
    Release(Option<i64>),
}

impl Outcome {
    /// The outcome of a handler that returned. Its work is done, so a result that cannot be stored
    /// makes the job dead rather than have it done again.
    pub fn done(result: Result<Option<Payload>>) -> Self {
        result.map_or_else(|error| Self::Fail(Some(ErrorText::new(&error.to_string()))), Self::Ack)
    }

    /// The name of the method that gives this outcome.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Ack(_) => "ack",
            Self::Retry(..) => "retry",
            Self::Fail(_) => "fail",
            Self::Release(_) => "release",
        }
    }
}

/// A claim and its end.
pub type Settlement = (Claim, Outcome);

/// Settlements, sorted by the statement that makes them.
#[derive(Default)]
struct Sorted<'a> {
    acks: Vec<Change<'a>>,
    retries: Vec<Change<'a>>,
    give_ups: Vec<Change<'a>>,
    fails: Vec<Change<'a>>,
    releases: Vec<Change<'a>>,
}

impl<'a> Sorted<'a> {
    fn new(settlements: &'a [Settlement], random: &mut fastrand::Rng) -> Self {
        let mut sorted = Self::default();
        let text = |error: &'a Option<ErrorText>| error.as_ref().map(ErrorText::as_str);
        for (claim, outcome) in settlements {
            let (list, number, words) = match outcome {
                Outcome::Ack(result) => (&mut sorted.acks, None, result.as_ref().map(Payload::as_str)),
                Outcome::Retry(error, asked_ms) => match retry::delay_ms(*claim, *asked_ms, random) {
                    None => (&mut sorted.give_ups, None, text(error)),
                    delay_ms => (&mut sorted.retries, delay_ms, text(error)),
                },
                Outcome::Fail(error) => (&mut sorted.fails, None, text(error)),
                Outcome::Release(delay_ms) => (&mut sorted.releases, *delay_ms, None),
            };
            list.push(Change { claim: *claim, number: number.map(saturate), words });
        }
        sorted
    }
}

/// Ends the valid claims among `settlements`, and returns their ids in ascending order.
pub(crate) async fn settle<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    settlements: &[Settlement],
    locked: Locked,
) -> Result<Vec<i64>> {
    let sorted = Sorted::new(settlements, &mut cx.random);
    let mut landed = ack(cx, queue, &sorted.acks, locked).await?;
    let mut wakes = !landed.is_empty() && sorted.acks.iter().any(|ack| ack.claim.awaited);
    if sorted.retries.iter().chain(&sorted.releases).any(|change| change.claim.awaited) {
        timers::bury_expired_follow_ups(cx, queue).await?;
    }
    for (statement, changes, kind) in [
        (&retry::RETRY, &sorted.retries, Some(EventKind::Retried)),
        (&retry::GIVE_UP, &sorted.give_ups, Some(EventKind::Died)),
        (&retry::FAIL, &sorted.fails, Some(EventKind::Died)),
        (&retry::RELEASE, &sorted.releases, None),
    ] {
        let mut ids = statement.apply(cx, changes, locked).await?;
        ids.sort_unstable();
        for change in changes {
            if let (Some(kind), Ok(_)) = (kind, ids.binary_search(&change.claim.id)) {
                cx.report(Event { delay_ms: change.number, ..Event::new(kind, queue).id(change.claim.id) });
            }
        }
        wakes |= !ids.is_empty();
        landed.extend(ids);
    }
    if wakes {
        cx.wake(Topic::Queue(queue.clone()));
    }
    landed.sort_unstable();
    Ok(landed)
}

/// Extends the valid, unlocked claims by their jobs' visibility timeouts, and returns their ids.
pub(crate) async fn renew<E: Executor>(cx: &mut Context<E>, claims: &[Claim]) -> Result<Vec<i64>> {
    let change = |claim: &Claim| Change { claim: *claim, number: Some(claim.lease_ms), words: None };
    let changes: Vec<_> = claims.iter().map(change).collect();
    RENEW.apply(cx, &changes, Locked::Skip).await
}

pub(crate) fn refused(queue: &Name, claim: Claim, what: &str) -> Event {
    Event::new(EventKind::Refused, queue).id(claim.id).detail(what)
}

/// Ends claims, and returns how many of them were valid.
pub struct Settle {
    /// The jobs' queue.
    pub queue: Name,
    /// The claims and their ends.
    pub settlements: Vec<Settlement>,
}

impl Operation for Settle {
    type Output = u64;
    const NAME: &'static str = "ack";

    fn name(&self) -> &'static str {
        self.settlements.first().map_or(Self::NAME, |(_, outcome)| outcome.name())
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<u64> {
        let landed = settle(cx, &self.queue, &self.settlements, Locked::Wait).await?;
        for (claim, outcome) in &self.settlements {
            if landed.binary_search(&claim.id).is_err() {
                cx.report(refused(&self.queue, *claim, outcome.name()));
            }
        }
        if !landed.is_empty() {
            // A limit may have been set since these were claimed.
            cx.wake(Topic::Queue(self.queue.clone()));
        }
        Ok(landed.len() as u64)
    }
}

/// Acks inside a caller's transaction. A stale claim is an error, so that the caller's own writes
/// roll back with it.
pub struct AckOrRollBack {
    /// The job's queue.
    pub queue: Name,
    /// The claim.
    pub claim: Claim,
    /// The job's result.
    pub result: Option<Payload>,
}

impl Operation for AckOrRollBack {
    type Output = ();
    const NAME: &'static str = "ack";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<()> {
        let settlements = [(self.claim, Outcome::Ack(self.result.clone()))];
        if settle(cx, &self.queue, &settlements, Locked::Wait).await?.is_empty() {
            let message = format!(
                "the claim on job {} of {:?} lapsed, was cancelled or was settled already; roll the transaction back",
                self.claim.id,
                self.queue.given()
            );
            return Err(Error::new(ErrorCode::ClaimLost, message));
        }
        Ok(())
    }
}

/// Moves a claim's deadline, and returns whether the claim was valid.
pub struct Heartbeat {
    queue: Name,
    claim: Claim,
    extend_ms: i64,
}

impl Heartbeat {
    /// The deadline becomes now plus `extend_ms`, by default the job's visibility timeout.
    pub fn new(queue: Name, claim: Claim, extend_ms: Option<i64>) -> Result<Self> {
        Ok(Self { queue, claim, extend_ms: positive("a heartbeat's time", extend_ms.unwrap_or(claim.lease_ms))? })
    }
}

impl Operation for Heartbeat {
    type Output = bool;
    const NAME: &'static str = "heartbeat";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<bool> {
        let change = Change { claim: self.claim, number: Some(self.extend_ms), words: None };
        let landed = !HEARTBEAT.apply(cx, &[change], Locked::Wait).await?.is_empty();
        if !landed {
            cx.report(refused(&self.queue, self.claim, Self::NAME));
        } else if self.extend_ms < self.claim.lease_ms {
            // Idle workers are waiting for the old, later deadline.
            cx.wake(Topic::Queue(self.queue.clone()));
        }
        Ok(landed)
    }
}

/// A heartbeat that nobody asked for, which never brings a deadline forward. Returns whether the claim was valid.
pub struct KeepAlive(pub Claim);

impl Operation for KeepAlive {
    type Output = bool;
    const NAME: &'static str = "heartbeat";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<bool> {
        Ok(!renew(cx, &[self.0]).await?.is_empty() || !super::still_valid(cx, &[self.0]).await?.is_empty())
    }
}
