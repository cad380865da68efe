//! Handing ready jobs to a claimant.

use std::cmp::Reverse;

use super::{
    Claim, Job, JobState, Locked, Outlook,
    controls::{self, has_controls},
    job::job_columns,
    jobs_by, keys, runs,
    timers::{self, due_in_state, expired_ready},
};
use crate::{
    Context, Event, EventKind, Executor, Name, Operation, Result,
    number::{self, after},
    rate,
    sql::{each_of, params, statement},
};

/// SQL that follows a list of columns and picks the next `:limit` jobs of a queue.
macro_rules! next_ready {
    () => {
        concat! { " FROM ", $crate::queue::jobs_by!("ready" as "j"), "
            WHERE j.queue = :queue AND j.state = 'ready' AND (j.expires_at IS NULL OR j.expires_at > :now)
            ORDER BY j.priority DESC, j.run_at, j.id LIMIT :limit {postgres FOR UPDATE OF j SKIP LOCKED}"
        }
    };
}

/// SQL for whether a job may be fetched ahead of a free slot. If the process crashes it loses an
/// attempt unrun, so it must be its first and not its last.
macro_rules! may_wait {
    () => {
        "(j.attempts = 0 AND j.max_attempts > 1)"
    };
}

/// SQL that starts claims. Place 0 is the head of a key's line, which a started job keeps.
macro_rules! start {
    ($table:expr) => {
        concat! { "UPDATE ", $table, " SET state = 'running', token = token + 1, attempts = attempts + 1, place = 0,
worker = :worker, claimed_at = :now, due_at = ", after!(":now", "visibility_ms"), " "
        }
    };
}

statement!(CANDIDATES(queue, limit) = "SELECT ", may_wait!(), ",", job_columns!(), next_ready!());
statement!(START(ids, worker) = start!("quaystore_jobs"), "WHERE id ", each_of!(":ids"));
statement! { START_RUN(queue, priority, run_at, first, count, worker) = start!(jobs_by!("ready")), "
    WHERE queue = :queue AND state = 'ready' AND priority = :priority AND run_at = :run_at
        AND id >= :first AND id < :first + :count"
}

// Postgres only: the whole of a plain claim in one round trip. It claims nothing, and says why, if
// the queue has controls or a timer is due. Key checks left by a queue with no controls are litter.
statement! { CLAIM_AT_ONCE(queue, limit, slots, worker, timers_ran) = "
    WITH gate AS MATERIALIZED (
        SELECT ", has_controls!(), " AS controlled,
            :timers_ran = 0 AND (EXISTS (SELECT FROM quaystore_jobs WHERE", due_in_state!("running"), ")
                OR EXISTS (SELECT FROM quaystore_jobs WHERE", due_in_state!("waiting"), ")
                OR EXISTS (SELECT FROM quaystore_jobs WHERE", expired_ready!(), ")) AS timers_due),
    litter AS (
        DELETE FROM quaystore_key_checks WHERE id = ANY(ARRAY(
            SELECT id FROM quaystore_key_checks WHERE queue = :queue AND NOT (SELECT controlled FROM gate)
            FOR UPDATE SKIP LOCKED))),
    started AS (
        ", start!("quaystore_jobs"), "WHERE id = ANY(ARRAY(
            SELECT id FROM (
                SELECT id, row_number() OVER () AS n, may_wait,
                    bool_and(may_wait) OVER (ROWS UNBOUNDED PRECEDING) AS all_may_wait
                FROM (SELECT j.id, ", may_wait!(), " AS may_wait", next_ready!(), ") locked
                WHERE NOT (SELECT controlled OR timers_due FROM gate)) ranked
            WHERE n <= :slots OR all_may_wait))
        RETURNING", job_columns!(), ")
    SELECT controlled, timers_due, started.id IS NOT NULL, started.* FROM gate LEFT JOIN started ON true"
}

/// How many jobs a claimant wants.
#[derive(Clone, Copy)]
pub(crate) struct Want<'a> {
    pub(crate) queue: &'a Name,
    pub(crate) worker: &'a Option<Name>,
    /// How many it can start now.
    pub(crate) slots: i64,
    /// How many more it would hold until a slot is free.
    pub(crate) ahead: i64,
    /// What to do if another claimant has a controlled queue's turn.
    pub(crate) locked: Locked,
}

/// Claims jobs in order: priority descending, then ready time, then id.
pub(crate) async fn claim<E: Executor>(cx: &mut Context<E>, want: Want<'_>) -> Result<Vec<(Job, Claim)>> {
    let plain = if cx.on_postgres() { claim_at_once(cx, want).await? } else { None };
    let (mut jobs, controlled) = match plain {
        Some(jobs) => (jobs, false),
        None => claim_in_steps(cx, want).await?,
    };
    jobs.sort_by_key(|job| (Reverse(job.priority), job.run_at, job.id));
    if let Some(first) = jobs.first() {
        let waited_ms = first.claimed_at.map_or(0, |at| at - first.run_at.max(first.enqueued_at));
        cx.report(Event::new(EventKind::Claimed, want.queue).count(jobs.len() as u64).delay_ms(waited_ms));
    }
    let with_claim = |job: Job| {
        let claim = job.claim(controlled);
        (job, claim)
    };
    Ok(jobs.into_iter().map(with_claim).collect())
}

/// Returns `None` if the queue has controls.
async fn claim_at_once<E: Executor>(cx: &mut Context<E>, want: Want<'_>) -> Result<Option<Vec<Job>>> {
    let mut timers_ran = false;
    loop {
        let params = params![want.queue, want.slots + want.ahead, want.slots, want.worker, timers_ran];
        let (mut controlled, mut timers_due, mut jobs) = (false, false, Vec::new());
        for mut row in cx.query(&CLAIM_AT_ONCE, params).await?.iter() {
            (controlled, timers_due) = (row.flag()?, row.flag()?);
            if row.flag()? {
                jobs.push(Job::read(&mut row)?);
            }
        }
        if controlled || !timers_due {
            return Ok((!controlled).then_some(jobs));
        }
        let outlook = Outlook::read(cx, want.queue).await?;
        run_timers(cx, want.queue, &outlook).await?;
        timers_ran = true;
    }
}

/// Returns the jobs, and whether the queue has controls.
async fn claim_in_steps<E: Executor>(cx: &mut Context<E>, want: Want<'_>) -> Result<(Vec<Job>, bool)> {
    let queue = want.queue;
    if !controls::take_turn(cx, queue, want.locked).await? {
        return Ok((Vec::new(), true));
    }
    let outlook = Outlook::read(cx, queue).await?;
    cx.inputs.now_ms = Some(outlook.now);
    let may_have_checks = run_timers(cx, queue, &outlook).await? || outlook.has_passed(outlook.key_check_at);

    let controls = &outlook.controls;
    if !controls.apply_at(outlook.now) {
        return Ok((start_next(cx, want).await?, false));
    }
    let slots = want.slots.min(controls.room(cx, queue, outlook.now).await?.claims);
    let want = Want { slots, ahead: 0, ..want };
    let jobs = match slots {
        0 => Vec::new(),
        _ if controls.bind_keys() => {
            if may_have_checks {
                keys::let_go_checked(cx, queue, controls).await?;
            }
            keys::claim(cx, want, controls).await?
        }
        _ => start_next(cx, want).await?,
    };
    if !controls.bind_keys() && outlook.key_check_at.is_some() {
        keys::drop_checks(cx, queue).await?;
    }
    if let Some(limit) = controls.rate {
        rate::record(cx, queue, &[rate::QUEUE_WIDE], jobs.len() as i64, limit).await?;
    }
    Ok((jobs, true))
}

/// Returns whether any was due.
async fn run_timers<E: Executor>(cx: &mut Context<E>, queue: &Name, outlook: &Outlook) -> Result<bool> {
    let (lapsed, delayed) = (outlook.has_passed(outlook.lapse_at), outlook.has_passed(outlook.delay_ends_at));
    if lapsed {
        timers::end_lapsed_claims(cx, queue).await?;
    }
    // A lapse can let a follow-up go.
    if lapsed || delayed {
        timers::end_delays(cx, queue).await?;
    } else if !outlook.has_expired_jobs() {
        return Ok(false);
    }
    if outlook.controls.bind_keys() {
        // An expired job that stayed pending would hold up its key.
        timers::bury_expired(cx, queue, false).await?;
    } else {
        timers::set_aside_expired(cx, queue).await?;
    }
    Ok(true)
}

async fn start_next<E: Executor>(cx: &mut Context<E>, want: Want<'_>) -> Result<Vec<Job>> {
    let mut ready = candidates(cx, want.queue, want.slots + want.ahead).await?;
    let may_wait = ready.iter().take_while(|(may_wait, _)| *may_wait).count();
    ready.truncate(may_wait.max(want.slots as usize));
    start(cx, ready.into_iter().map(|(_, job)| job).collect(), want).await
}

/// Locks the next ready jobs, and tells of each whether it may be fetched ahead.
pub(super) async fn candidates<E: Executor>(cx: &mut Context<E>, queue: &Name, limit: i64) -> Result<Vec<(bool, Job)>> {
    cx.query(&CANDIDATES, params![queue, limit]).await?.map(|row| Ok((row.flag()?, Job::read(row)?)))
}

/// Starts claims on candidates. Their copies are brought up to date here, which spares reading them again.
pub(super) async fn start<E: Executor>(
    cx: &mut Context<E>,
    mut jobs: Vec<Job>,
    Want { queue, worker, .. }: Want<'_>,
) -> Result<Vec<Job>> {
    let now = cx.now().await?;
    let (runs, rest) = runs::split(cx, &jobs, |job| (job.id, (job.priority, job.run_at)));
    for (first, run) in runs {
        let count = run.len() as i64;
        cx.execute(&START_RUN, params![queue, first.priority, first.run_at, first.id, count, worker]).await?;
    }
    let ids: Vec<_> = rest.iter().map(|job| Some(job.id)).collect();
    cx.execute_each(&START, params![&ids, worker]).await?;
    for job in &mut jobs {
        (job.state, job.token, job.attempts) = (JobState::Processing, job.token + 1, job.attempts + 1);
        (job.claimed_at, job.claim_expires_at) = (Some(now), Some(number::saturate(now + job.visibility_ms)));
        job.worker = worker.as_deref().map(str::to_owned);
    }
    Ok(jobs)
}

/// Claims up to a number of jobs.
pub struct ClaimJobs {
    /// The queue.
    pub queue: Name,
    /// A name to show on the jobs. It plays no part in fencing.
    pub worker: Option<Name>,
    /// How many at most.
    pub count: i64,
}

impl Operation for ClaimJobs {
    type Output = Vec<(Job, Claim)>;
    const NAME: &'static str = "claim";
    const JOINS: bool = false;

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Self::Output> {
        match number::count(self.count) {
            0 => Ok(Vec::new()),
            slots => {
                claim(cx, Want { queue: &self.queue, worker: &self.worker, slots, ahead: 0, locked: Locked::Wait })
                    .await
            }
        }
    }
}
