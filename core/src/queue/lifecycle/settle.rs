//! Settling: a claim's holder ends the claim with an [`Outcome`].

use super::{
    ack::ack,
    backoff,
    claim_guard::{self, Change, Claim, ClaimId, Guarded, refused},
    follow_ups::MayBeSuperseded,
    outcome::{Outcome, Settlement},
    progress::{self, JobProgress},
    retry, runs,
    transition::{End, Transition, announce},
};
use crate::{
    Context, Error, ErrorCode, Executor, Name, Operation, Payload, Result, Topic,
    number::saturate,
    queue::record::failures::{self, Failed},
    sort,
    sql::Locked,
};

/// Settlements, sorted by the statement that makes them.
#[derive(Default)]
struct Sorted<'a> {
    acks: Vec<Guarded<'a>>,
    retries: Vec<Guarded<'a>>,
    give_ups: Vec<Guarded<'a>>,
    fails: Vec<Guarded<'a>>,
    releases: Vec<Guarded<'a>>,
}

impl<'a> Sorted<'a> {
    fn new(settlements: &'a [Settlement], random: &mut fastrand::Rng) -> Self {
        let mut sorted = Self::default();
        for (claim, outcome) in settlements {
            let (list, change) = match (outcome, claim.retry_within_ms) {
                (Outcome::Ack(result), _) => (&mut sorted.acks, Change::Result(result.as_ref().map(Payload::as_str))),
                (Outcome::Retry(error, asked_ms), Some(longest_ms)) => {
                    let delay_ms = asked_ms.unwrap_or_else(|| backoff::jittered_ms(longest_ms, random));
                    (&mut sorted.retries, Change::Backoff { delay_ms: saturate(delay_ms), error: error.as_ref() })
                }
                (Outcome::Retry(error, _), None) => (&mut sorted.give_ups, Change::Error(error.as_ref())),
                (Outcome::Fail(error), _) => (&mut sorted.fails, Change::Error(error.as_ref())),
                (Outcome::Release(delay_ms), _) => (&mut sorted.releases, Change::Delay(delay_ms.map(saturate))),
            };
            list.push(Guarded { claim: *claim, change });
        }
        sorted
    }

    /// Drops the claims that are not valid, and locks the others, wherever the record will be written.
    async fn record_failures<E: Executor>(&mut self, cx: &mut Context<E>, locked: Locked) -> Result<()> {
        let mut failed = Vec::new();
        for changes in [&mut self.retries, &mut self.give_ups, &mut self.fails] {
            claim_guard::keep_valid(cx, changes, locked).await?;
            for guarded in changes {
                if let Change::Error(error) | Change::Backoff { error, .. } = guarded.change {
                    failed.push(Failed { id: guarded.claim.id, token: guarded.claim.token, error });
                }
            }
        }
        if self.releases.iter().any(|guarded| guarded.claim.awaited) {
            claim_guard::keep_valid(cx, &mut self.releases, locked).await?;
        }
        failures::record(cx, &failed).await
    }
}

/// Ends the valid claims among `settlements`, and returns them in ascending order.
pub(crate) async fn settle<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    settlements: &[Settlement],
    locked: Locked,
) -> Result<Vec<ClaimId>> {
    let given_time = cx.inputs.now_ms;
    let mut sorted = Sorted::new(settlements, &mut cx.random);
    let mut landed = ack(cx, queue, &sorted.acks, locked).await?;
    if cx.inputs.has_additions {
        sorted.record_failures(cx, locked).await?;
    }
    let going_back = sorted.retries.iter().chain(&sorted.releases);
    let ids: Vec<_> =
        going_back.filter(|guarded| guarded.claim.awaited).map(|guarded| Some(guarded.claim.id)).collect();
    let may_be_superseded = MayBeSuperseded::among(cx, queue, &ids).await?;

    let mut made: Vec<&Guarded<'_>> = Vec::new();
    for (statement, changes) in [
        (&retry::RETRY, &sorted.retries),
        (&retry::GIVE_UP, &sorted.give_ups),
        (&retry::FAIL, &sorted.fails),
        (&retry::RELEASE, &sorted.releases),
    ] {
        let mut claims = claim_guard::apply(cx, statement, changes, locked).await?;
        sort::ascending(&mut claims);
        made.extend(changes.iter().filter(|guarded| claims.binary_search(&guarded.claim.claim_id()).is_ok()));
        landed.extend(claims);
    }
    let superseded = may_be_superseded.gone(cx, queue).await?;
    let dead = made.iter().filter(|guarded| matches!(guarded.change, Change::Error(_)));
    let dead: Vec<_> = dead.map(|guarded| guarded.claim.id).collect();
    runs::fail_with_their_jobs(cx, queue, &dead).await?;
    for &Guarded { claim, change } in made {
        let transition = match superseded.binary_search(&claim.id) {
            Ok(_) => Transition::Ended(End::Superseded {
                id: claim.id,
                has_failed: matches!(change, Change::Backoff { .. }),
            }),
            Err(_) => transition_of(claim.id, change),
        };
        announce(cx, queue, transition);
    }
    // A claim may follow, which must read the time after it has waited for its lock.
    cx.inputs.now_ms = given_time;
    sort::ascending(&mut landed);
    Ok(landed)
}

/// The transition that a retry, a failure or a release has made.
fn transition_of(id: i64, change: Change<'_>) -> Transition {
    match change {
        Change::Backoff { delay_ms, .. } => Transition::Retried { id, delay_ms },
        Change::Error(_) => Transition::Ended(End::Failed { id }),
        _ => Transition::Released,
    }
}

/// Ends claims, and returns how many of them were valid.
pub struct Settle {
    /// The jobs' queue.
    pub queue: Name,
    /// The claims and their ends.
    pub settlements: Vec<Settlement>,
    /// Their progress that has yet to be written.
    pub progress: Vec<(Claim, JobProgress)>,
}

impl Settle {
    /// With no progress to write.
    pub fn new(queue: Name, settlements: Vec<Settlement>) -> Self {
        Self { queue, settlements, progress: Vec::new() }
    }
}

impl Operation for Settle {
    type Output = u64;
    const NAME: &'static str = "ack";

    fn name(&self) -> &'static str {
        self.settlements.first().map_or(Self::NAME, |(_, outcome)| outcome.name())
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<u64> {
        progress::write(cx, &self.progress, Locked::Wait).await?;
        let landed = settle(cx, &self.queue, &self.settlements, Locked::Wait).await?;
        for (claim, outcome) in &self.settlements {
            if landed.binary_search(&claim.claim_id()).is_err() {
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
    /// Its progress, if that has yet to be written.
    pub progress: Option<JobProgress>,
}

impl Operation for AckOrRollBack {
    type Output = ();
    const NAME: &'static str = "ack";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<()> {
        let unwritten = self.progress.clone().map(|progress| (self.claim, progress));
        progress::write(cx, unwritten.as_slice(), Locked::Wait).await.map_err(Error::in_ack)?;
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
