//! How far along a job is, as its handler tells.
//!
//! A shell writes a job's first progress at once, and then the latest one at most every [`PROGRESS_EVERY_MS`]. What
//! is still unwritten when the job is settled goes with the settlement.

use super::claim_guard::{self, Change, Claim, Guarded};
use crate::{
    Context, Executor, Operation, Payload, Result,
    queue::record::notes,
    sql::{Locked, statement},
};

/// The least time between two writes of one job's progress.
pub const PROGRESS_EVERY_MS: i64 = 250;

statement! {
    /// `KEY SHARE` lets heartbeats through.
    SET_PROGRESS(id, token, no_ms, progress)
    sqlite: "
        INSERT INTO quaystore_job_notes (job_id, number, text)
        SELECT id, 0, :progress FROM quaystore_jobs WHERE {claim_is_valid(:id, :token)}
        ON CONFLICT (job_id, number) DO UPDATE SET text = excluded.text"
    postgres: "
        WITH valid AS MATERIALIZED ({lock_valid_claims(KEY SHARE, no_ms, progress)})
        INSERT INTO quaystore_job_notes (job_id, number, text)
        SELECT DISTINCT ON (job_id) job_id, 0, progress FROM valid
        ON CONFLICT (job_id, number) DO UPDATE SET text = excluded.text
        RETURNING job_id, number"
}

/// Any JSON of at most 4 KiB.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobProgress(Payload);

impl JobProgress {
    /// Checks an encoder's output.
    pub fn encoded(json: String) -> Result<Self> {
        notes::checked("the progress", json).map(Self)
    }
}

/// Writes the progress of the valid claims, and says whether there were any.
pub(super) async fn write<E: Executor>(
    cx: &mut Context<E>,
    all: &[(Claim, JobProgress)],
    locked: Locked,
) -> Result<bool> {
    if !cx.inputs.has_additions {
        return Ok(false);
    }
    let mut changes = Vec::new();
    for (claim, JobProgress(progress)) in all {
        changes.push(Guarded { claim: *claim, change: Change::Progress(progress.as_str()) });
    }
    Ok(!claim_guard::apply(cx, &SET_PROGRESS, &changes, locked).await?.is_empty())
}

/// Stores a job's progress, and returns whether the claim was valid.
pub struct SetProgress(pub Claim, pub JobProgress);

impl Operation for SetProgress {
    type Output = bool;
    const NAME: &'static str = "setProgress";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<bool> {
        cx.need_additions("progress")?;
        // A job that is locked is being settled, perhaps by this very caller's open transaction.
        let has_landed = write(cx, &[(self.0, self.1.clone())], Locked::Skip).await?;
        Ok(has_landed || !claim_guard::still_valid(cx, &[self.0]).await?.is_empty())
    }
}
