//! Ending the runs whose functions have returned.

use super::{
    claim_guard::Claim,
    outcome::Outcome,
    runs::{RunState, announce_end, end},
    settle::settle,
    transition::{End, Transition, announce},
};
use crate::{
    Context, Executor, Name, Result,
    sql::{Locked, params, statement},
};

statement! {
    FINISH_RUNS(runs, tokens, results)
    postgres: "SELECT * FROM quaystore_finish_runs(:now, :runs, :tokens, :results)"
}

/// A run whose function has returned.
pub(crate) struct Returned<'a> {
    pub(crate) claim: Claim,
    pub(crate) id: &'a str,
    /// JSON text.
    pub(crate) result: &'a str,
}

/// Ends runs whose claims are fenced. They and their parents are locked.
pub(crate) async fn finish<E: Executor>(cx: &mut Context<E>, queue: &Name, returned: &[Returned<'_>]) -> Result<()> {
    let acks: Vec<_> = returned.iter().map(|run| (run.claim, Outcome::Ack(None))).collect();
    let landed = settle(cx, queue, &acks, Locked::Wait).await?;
    debug_assert_eq!(landed.len(), acks.len(), "a claim that was fenced did not land");
    let runs: Vec<_> = returned.iter().map(|run| run.claim.id).collect();
    let results: Vec<_> = returned.iter().map(|run| Some(run.result)).collect();
    end(cx, &runs, &results, RunState::Done).await
}

/// Does on Postgres, in one statement that fences itself, what [`finish`] does. Says of each run whether it has ended.
pub(crate) async fn finish_at_once<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    returned: &[Returned<'_>],
) -> Result<Vec<bool>> {
    let runs: Vec<_> = returned.iter().map(|run| Some(run.claim.id)).collect();
    let tokens: Vec<_> = returned.iter().map(|run| Some(run.claim.token)).collect();
    let results: Vec<_> = returned.iter().map(|run| Some(run.result)).collect();
    let places = cx.query(&FINISH_RUNS, params![&runs, &tokens, &results]).await?.ints()?;
    if !places.is_empty() {
        announce(cx, queue, Transition::Ended(End::Acked { count: places.len() as u64, awaited: true }));
    }
    let have_ended: Vec<_> = (1..=returned.len() as i64).map(|place| places.contains(&place)).collect();
    for (run, _) in returned.iter().zip(&have_ended).filter(|(_, has_ended)| **has_ended) {
        announce_end(cx, queue, run.claim.id, run.id, RunState::Done);
    }
    Ok(have_ended)
}
