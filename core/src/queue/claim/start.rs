//! Reading the next ready jobs, and starting claims on those that were picked.

use crate::{
    Context, Executor, Name, Result, number,
    queue::{
        id_ranges::{self, IdRange},
        job::Job,
        lifecycle::JobState,
    },
    sql::{Locked, params, statement},
};

statement! {
    CANDIDATES(queue, limit)
    both: "SELECT {may_prefetch}, {job_columns} {next_ready}"
}

statement! {
    START(ids, worker)
    sqlite: "UPDATE quaystore_jobs SET {make_running} WHERE id = :ids"
    postgres: "UPDATE quaystore_jobs SET {make_running} WHERE id = ANY(:ids)"
}

statement! {
    START_RANGE(queue, priority, run_at, first, count, worker)
    sqlite: "
        UPDATE quaystore_jobs INDEXED BY quaystore_jobs_ready SET {make_running}
        WHERE queue = :queue AND state = 'ready' AND priority = :priority AND run_at = :run_at
            AND id >= :first AND id < :first + :count"
}

/// How many jobs a claimant wants.
#[derive(Clone, Copy)]
pub(crate) struct ClaimRequest<'a> {
    pub(crate) queue: &'a Name,
    pub(crate) worker: &'a Option<Name>,
    /// How many it can start now.
    pub(crate) slots: i64,
    /// How many more it would keep until a slot is free.
    pub(crate) prefetch: i64,
    /// What to do if another claimant has locked the row of a queue with controls.
    pub(crate) locked: Locked,
}

/// A ready job, whose row is ours until the transaction ends.
pub(super) struct Candidate {
    pub(super) may_prefetch: bool,
    pub(super) job: Job,
}

/// Reads and locks the next ready jobs, in order.
pub(super) async fn candidates<E: Executor>(cx: &mut Context<E>, queue: &Name, limit: i64) -> Result<Vec<Candidate>> {
    let rows = cx.query(&CANDIDATES, params![queue, limit]).await?;
    rows.map(|row| Ok(Candidate { may_prefetch: row.flag()?, job: Job::read(row)? }))
}

/// Starts claims on the jobs of candidates.
pub(super) async fn start<E: Executor>(
    cx: &mut Context<E>,
    mut jobs: Vec<Job>,
    ClaimRequest { queue, worker, .. }: ClaimRequest<'_>,
) -> Result<Vec<Job>> {
    let now = cx.now().await?;
    let (ranges, rest) = id_ranges::split(cx, &jobs, |job| (job.id, (job.priority, job.run_at)));
    for IdRange { first, items } in ranges {
        let count = items.len() as i64;
        cx.execute(&START_RANGE, params![queue, first.priority, first.run_at, first.id, count, worker]).await?;
    }
    let ids: Vec<_> = rest.iter().map(|job| Some(job.id)).collect();
    cx.execute_each(&START, params![&ids, worker]).await?;

    // Doing to the copies what `make_running` did to the rows spares reading them again.
    for job in &mut jobs {
        debug_assert_eq!(job.state, JobState::Pending);
        job.state = JobState::Processing;
        job.token += 1;
        job.attempts += 1;
        job.claimed_at = Some(now);
        job.claim_expires_at = Some(number::saturate(now + job.visibility_ms));
        job.worker = worker.as_deref().map(str::to_owned);
    }
    Ok(jobs)
}
