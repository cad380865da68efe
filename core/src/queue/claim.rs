//! Handing ready jobs to a claimant.

use std::cmp::Reverse;

use super::{
    Claim, Job, Outlook,
    controls::{self, has_controls},
    job::job_columns,
    keys,
    timers::{self, due_in_state, expired_ready},
};
use crate::{
    Context, Event, EventKind, Executor, Name, Operation, Result,
    number::{self, after},
    rate,
    sql::{in_list, params, statement},
};

/// SQL that follows a list of columns and picks the next `:limit` jobs of a queue.
macro_rules! next_ready {
    () => {
        concat!(
            " FROM ", $crate::queue::jobs_by!("ready" as "j"), "
            WHERE j.queue = :queue AND j.state = 'ready' AND (j.expires_at IS NULL OR j.expires_at > :now)
            ORDER BY j.priority DESC, j.run_at, j.id LIMIT :limit {postgres FOR UPDATE OF j SKIP LOCKED}"
        )
    };
}

pub(super) use next_ready;

/// SQL for whether a job may be fetched ahead of a free slot. If the process crashes it loses an
/// attempt unrun, so it must be its first and not its last.
macro_rules! may_wait {
    () => {
        "(j.attempts = 0 AND j.max_attempts > 1)"
    };
}

/// SQL that starts claims. Place 0 is the head of a key's line, which a started job keeps.
macro_rules! start {
    () => {
        concat!(
            "UPDATE quaystore_jobs SET state = 'running', token = token + 1, attempts = attempts + 1, place = 0,
                worker = :worker, claimed_at = :now, due_at = ",
            after!(":now", "visibility_ms"),
            " "
        )
    };
}

statement!(CANDIDATES(queue, limit) = "SELECT j.id, ", may_wait!(), next_ready!());
statement!(START(ids, worker) = start!(), "WHERE id ", in_list!(":ids"));
statement!(STARTED(ids) = "SELECT", job_columns!(), "FROM quaystore_jobs WHERE id ", in_list!(":ids"));

// Postgres only: the whole of a plain claim in one round trip. It claims nothing, and says why, if
// the queue has controls or a timer is due. Key checks left by a queue with no controls are litter.
statement!(
    CLAIM_AT_ONCE(queue, limit, slots, worker, timers_ran) = "
    WITH gate AS MATERIALIZED (
        SELECT ",
    has_controls!(),
    " AS controlled,
            :timers_ran = 0 AND (EXISTS (",
    due_in_state!("running"),
    ") OR EXISTS (",
    due_in_state!("waiting"),
    ")
                OR EXISTS (",
    expired_ready!(),
    ")) AS timers_due),
    litter AS (
        DELETE FROM quaystore_key_checks WHERE id = ANY(ARRAY(
            SELECT id FROM quaystore_key_checks WHERE queue = :queue AND NOT (SELECT controlled FROM gate)
            FOR UPDATE SKIP LOCKED))),
    started AS (
        ",
    start!(),
    "WHERE id = ANY(ARRAY(
            SELECT id FROM (
                SELECT id, row_number() OVER () AS n, may_wait,
                    bool_and(may_wait) OVER (ROWS UNBOUNDED PRECEDING) AS all_may_wait
                FROM (SELECT j.id, ",
    may_wait!(),
    " AS may_wait",
    next_ready!(),
    ") locked
                WHERE NOT (SELECT controlled OR timers_due FROM gate)) ranked
            WHERE n <= :slots OR all_may_wait))
        RETURNING",
    job_columns!(),
    ")
    SELECT controlled, timers_due, started.id IS NOT NULL, started.* FROM gate LEFT JOIN started ON true"
);

/// How many jobs a claimant wants.
#[derive(Clone, Copy)]
pub(crate) struct Want<'a> {
    pub(crate) queue: &'a Name,
    pub(crate) worker: &'a Option<Name>,
    /// How many it can start now.
    pub(crate) slots: i64,
    /// How many more it would hold until a slot is free.
    pub(crate) ahead: i64,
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
    controls::take_turn(cx, queue).await?;
    let outlook = Outlook::read(cx, queue).await?;
    cx.inputs.now_ms = Some(outlook.now);
    run_timers(cx, queue, &outlook).await?;

    let controls = &outlook.controls;
    if !controls.apply_at(outlook.now) {
        return Ok((start_next(cx, want).await?, false));
    }
    let slots = want.slots.min(controls.room(cx, queue, outlook.now).await?.claims);
    let jobs = match slots {
        0 => Vec::new(),
        _ if controls.bind_keys() => keys::claim(cx, Want { slots, ahead: 0, ..want }, controls).await?,
        _ => start_next(cx, Want { slots, ahead: 0, ..want }).await?,
    };
    if !controls.bind_keys() && outlook.key_check_at.is_some() {
        keys::drop_checks(cx, queue).await?;
    }
    if let Some(limit) = controls.rate {
        rate::record(cx, queue, &[rate::QUEUE_WIDE], jobs.len() as i64, limit).await?;
    }
    Ok((jobs, true))
}

async fn run_timers<E: Executor>(cx: &mut Context<E>, queue: &Name, outlook: &Outlook) -> Result<()> {
    let (lapsed, delayed) = (outlook.has_passed(outlook.lapse_at), outlook.has_passed(outlook.delay_ends_at));
    if lapsed {
        timers::end_lapsed_claims(cx, queue).await?;
    }
    // A lapse can let a follow-up go.
    if lapsed || delayed {
        timers::end_delays(cx, queue).await?;
    }
    if outlook.controls.bind_keys() {
        // An expired job that stayed pending would hold up its key.
        timers::bury_expired(cx, queue, false).await?;
    } else if lapsed || delayed || outlook.has_passed(outlook.ready_expires_at) {
        timers::set_aside_expired(cx, queue).await?;
    }
    Ok(())
}

async fn start_next<E: Executor>(cx: &mut Context<E>, want: Want<'_>) -> Result<Vec<Job>> {
    let mut ids = Vec::new();
    let mut all_may_wait = true;
    for mut row in cx.query(&CANDIDATES, params![want.queue, want.slots + want.ahead]).await?.iter() {
        let id = row.int()?;
        all_may_wait &= row.flag()?;
        if ids.len() as i64 >= want.slots && !all_may_wait {
            break;
        }
        ids.push(Some(id));
    }
    start(cx, &ids, want.worker).await
}

/// Starts claims on ready jobs that this transaction has locked.
pub(super) async fn start<E: Executor>(
    cx: &mut Context<E>,
    ids: &Vec<Option<i64>>,
    worker: &Option<Name>,
) -> Result<Vec<Job>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    cx.execute(&START, params![ids, worker]).await?;
    cx.query(&STARTED, params![ids]).await?.map(Job::read)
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
            slots => claim(cx, Want { queue: &self.queue, worker: &self.worker, slots, ahead: 0 }).await,
        }
    }
}
