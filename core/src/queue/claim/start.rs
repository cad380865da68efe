//! Reading the next ready jobs, and starting claims on those that were picked.

use serde::{Deserialize, Serialize};

use super::fair;
use crate::{
    Context, Executor, Name, Result,
    limits::{BATCH_BYTES, Budget},
    number::{self, MAX},
    queue::{
        id_ranges::{self, IdRange},
        job::Job,
        lifecycle::JobState,
    },
    sort,
    sql::{Locked, Row, as_list, params, statement},
};

statement! {
    /// It leaves out the payloads that are over `largest`, since so many of those could be too much to hold.
    CANDIDATES(queue, limit, largest)
    both: "
        SELECT {may_prefetch}, {is_suspect}, octet_length(payload), {job_columns},
            CASE WHEN octet_length(payload) <= :largest THEN payload ELSE '' END
        {next_ready}"
}

statement! {
    /// The same of jobs that were chosen by id, in the order of the list. `|| ''` keeps the planner to the ids.
    CHOSEN(ids, largest)
    sqlite: "
        SELECT {may_prefetch}, {is_suspect}, octet_length(payload), {job_columns},
            CASE WHEN octet_length(payload) <= :largest THEN payload ELSE '' END
        FROM quaystore_jobs j WHERE id = :ids AND coalesce(expires_at, :never) > :now"
    postgres: "
        SELECT chosen.* FROM unnest(:ids) AS list(chosen_id),
        LATERAL (
            SELECT {may_prefetch}, {is_suspect}, octet_length(payload), {job_columns},
                CASE WHEN octet_length(payload) <= :largest THEN payload ELSE '' END
            FROM quaystore_jobs j
            WHERE id = chosen_id AND state || '' = 'ready' AND coalesce(expires_at, :never) > :now
            FOR UPDATE OF j SKIP LOCKED) chosen"
}

statement! {
    PAYLOADS(ids)
    both: "SELECT id, payload FROM quaystore_jobs WHERE id = {sqlite :ids}{postgres ANY(:ids)}"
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

/// What a claimant does about a *suspect*: a job that may have killed its process, as the fragment `is_suspect` tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Suspects {
    /// Claim it like any other, as a direct claim and a worker of version 0.1 do.
    #[default]
    Ignore,
    /// Claim only the jobs ahead of it.
    Stop,
    /// The same, but if it is the next job, claim it and nothing else.
    Take,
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
    pub(crate) suspects: Suspects,
    /// Whether it may be given fewer jobs than there are. A direct claim's caller takes a short page for the last.
    pub(crate) takes_short_page: bool,
}

impl ClaimRequest<'_> {
    pub(super) fn max_bytes(&self) -> i64 {
        if self.takes_short_page { BATCH_BYTES } else { MAX }
    }
}

/// A ready job, whose row is ours until the transaction ends.
pub(super) struct Candidate {
    may_prefetch: bool,
    is_suspect: bool,
    pub(super) payload_bytes: i64,
    /// Its payload is empty if it was left out.
    pub(super) job: Job,
}

/// The jobs that a claim has started.
#[derive(Default)]
pub(super) struct Started {
    pub(super) jobs: Vec<Job>,
    /// Whether the next job was a suspect. If there is a job, it is that one.
    pub(super) met_suspect: bool,
}

/// The order in which a queue's ready jobs are taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Picking {
    /// Priority descending, then ready time, then id.
    ByPriority,
    /// Keys take turns. On an ordered queue each puts forward the head of its line.
    Fairly { is_ordered: bool },
}

impl Candidate {
    fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self { may_prefetch: row.flag()?, is_suspect: row.flag()?, payload_bytes: row.int()?, job: Job::read(row)? })
    }
}

/// Reads and locks the next ready jobs, in order, and with no more than `max_bytes` of their payloads.
pub(super) async fn candidates<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    picking: Picking,
    limit: i64,
    max_bytes: i64,
) -> Result<Vec<Candidate>> {
    let largest = max_bytes / limit.max(1);
    let rows = match picking {
        Picking::ByPriority => cx.query(&CANDIDATES, params![queue, limit, largest]).await?,
        Picking::Fairly { is_ordered } => {
            let ids = fair::next_in_turn(cx, queue, is_ordered, limit).await?;
            cx.query_each(&CHOSEN, params![&as_list(&ids), largest]).await?
        }
    };
    rows.map(Candidate::read)
}

/// Starts claims on the first of `picked`, as many as the claimant can take. `CLAIM_AT_ONCE` does the same in SQL.
pub(super) async fn start<E: Executor>(
    cx: &mut Context<E>,
    picked: Vec<Candidate>,
    request: ClaimRequest<'_>,
) -> Result<Started> {
    let first_suspect = picked.iter().position(|picked| picked.is_suspect && request.suspects != Suspects::Ignore);
    let up_to_suspect = match first_suspect {
        Some(0) if request.suspects == Suspects::Take => 1,
        Some(place) => place as i64,
        None => MAX,
    };
    // It prefetches only as far as every job up to there may be prefetched.
    let prefetchable = picked.iter().take_while(|picked| picked.may_prefetch).count() as i64;
    let mut budget = Budget { rows: up_to_suspect.min(prefetchable.max(request.slots)), bytes: request.max_bytes() };
    let taken = picked.into_iter().take_while(|picked| budget.take(picked.payload_bytes));
    let mut jobs: Vec<_> = taken.map(|picked| picked.job).collect();
    read_large_payloads(cx, &mut jobs).await?;
    Ok(Started { jobs: make_running(cx, jobs, request).await?, met_suspect: first_suspect == Some(0) })
}

async fn read_large_payloads<E: Executor>(cx: &mut Context<E>, jobs: &mut [Job]) -> Result<()> {
    let mut lacking: Vec<_> = jobs.iter_mut().filter(|job| job.payload.is_empty()).collect();
    sort::by_key(&mut lacking, |job| job.id);
    let ids: Vec<_> = lacking.iter().map(|job| Some(job.id)).collect();
    for mut row in cx.query_each(&PAYLOADS, params![&ids]).await?.iter() {
        let id = row.int()?;
        if let Ok(place) = lacking.binary_search_by_key(&id, |job| job.id) {
            lacking[place].payload = row.text()?;
        }
    }
    Ok(())
}

async fn make_running<E: Executor>(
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

    // Doing to the copies what the statements did to the rows spares reading them again.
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
