//! Extending a claim.

use super::claim_guard::{self, Change, Claim, ClaimId, Guarded, refused, still_valid};
use crate::{
    Context, Executor, Name, Operation, Result, Topic,
    number::positive,
    sql::{Locked, statement},
};

// `NO KEY UPDATE` does not wait for a duplicate's transaction, which has the job locked with `KEY SHARE`.

statement! {
    HEARTBEAT(id, token, lease_ms, no_text)
    sqlite: "UPDATE quaystore_jobs SET due_at = {add_ms(:now, :lease_ms)} WHERE {claim_is_valid(:id, :token)}"
    postgres: "
        WITH valid AS MATERIALIZED ({lock_valid_claims(NO KEY UPDATE, lease_ms, no_text)})
        UPDATE quaystore_jobs SET due_at = {add_ms(:now, valid.lease_ms)}
        FROM valid WHERE id = valid.job_id RETURNING id, token"
}

statement! {
    /// A worker's own heartbeat, which must not cut short a longer one that the handler asked for.
    RENEW(id, token, lease_ms, no_text)
    sqlite: "
        UPDATE quaystore_jobs SET due_at = max(due_at, {add_ms(:now, :lease_ms)})
        WHERE {claim_is_valid(:id, :token)}"
    postgres: "
        WITH valid AS MATERIALIZED ({lock_valid_claims(NO KEY UPDATE, lease_ms, no_text)})
        UPDATE quaystore_jobs SET due_at = greatest(due_at, {add_ms(:now, valid.lease_ms)})
        FROM valid WHERE id = valid.job_id RETURNING id, token"
}

/// Extends the valid, unlocked claims by their jobs' visibility timeouts, and returns them.
pub(crate) async fn renew<E: Executor>(cx: &mut Context<E>, claims: &[Claim]) -> Result<Vec<ClaimId>> {
    let renewal = |claim: &Claim| Guarded { claim: *claim, change: Change::Lease(claim.lease_ms) };
    let renewals: Vec<_> = claims.iter().map(renewal).collect();
    claim_guard::apply(cx, &RENEW, &renewals, Locked::Skip).await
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
        let heartbeat = Guarded { claim: self.claim, change: Change::Lease(self.extend_ms) };
        let landed = !claim_guard::apply(cx, &HEARTBEAT, &[heartbeat], Locked::Wait).await?.is_empty();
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
        if !renew(cx, &[self.0]).await?.is_empty() {
            return Ok(true);
        }
        // The renewal may only have been skipped, because the job's row is locked.
        Ok(!still_valid(cx, &[self.0]).await?.is_empty())
    }
}
