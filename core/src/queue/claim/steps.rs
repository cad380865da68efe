//! A claim, step by step: lock the queue if it has controls, apply the timers that are due, pick jobs, start them.
//!
//! Jobs are picked only once nothing is left that could change their order. Until then a claim does a bounded step of
//! that upkeep, gives no jobs, and is [cut short](crate::Effects::cut_short).

use super::{
    fair, held, per_key,
    plain::{self, AtOnce},
    start::{ClaimRequest, Picking, Started, Suspects},
};
use crate::{
    Context, Executor, Name, Operation, Result, number,
    queue::{
        controls::lock_queue_row,
        job::Job,
        lifecycle::{Claim, StoredState, Transition, announce, timers},
        snapshot::QueueSnapshot,
    },
    rate,
    sql::Locked,
};

/// What a claim gives.
pub(crate) struct Claimed {
    pub(crate) jobs: Vec<(Job, Claim)>,
    /// Whether the next job was a suspect. If there is a job, it is that one.
    pub(crate) met_suspect: bool,
}

/// Claims jobs in order: priority descending, then ready time, then id. On a fair queue that holds within each key.
pub(crate) async fn claim<E: Executor>(cx: &mut Context<E>, request: ClaimRequest<'_>) -> Result<Claimed> {
    debug_assert!(!cx.effects.cut_short);
    let plain = if cx.on_postgres() { claim_at_once(cx, request).await? } else { None };
    let (Started { jobs, met_suspect }, controlled) = match plain {
        Some(started) => (started, false),
        None => claim_in_steps(cx, request).await?,
    };
    debug_assert!(jobs.len() as i64 <= request.slots + request.prefetch);
    if let Some(first) = jobs.first() {
        let waited_ms = first.waited_ms();
        announce(cx, request.queue, Transition::Claimed { count: jobs.len() as u64, waited_ms });
    }
    let with_claim = |job: Job| {
        let claim = job.claim(controlled);
        (job, claim)
    };
    Ok(Claimed { jobs: jobs.into_iter().map(with_claim).collect(), met_suspect })
}

/// Postgres's shortcut, which mostly takes one round trip. Returns `None` if the queue has controls.
async fn claim_at_once<E: Executor>(cx: &mut Context<E>, request: ClaimRequest<'_>) -> Result<Option<Started>> {
    let mut timers_ran = false;
    loop {
        match plain::claim_at_once(cx, request, timers_ran).await? {
            AtOnce::Started(started) => return Ok(Some(started)),
            AtOnce::HasControls => return Ok(None),
            AtOnce::TimersDue => {
                debug_assert!(!timers_ran, "the statement looks for timers only until they have run");
                let snapshot = QueueSnapshot::read(cx, request.queue).await?;
                // With controls, the queue's row must be locked before any job's.
                if snapshot.controls.apply_at(snapshot.now) || snapshot.extras.fair {
                    return Ok(None);
                }
                run_timers(cx, request.queue, &snapshot).await?;
                if cx.effects.cut_short {
                    return Ok(Some(Started::default()));
                }
                timers_ran = true;
            }
        }
    }
}

/// Also gives whether the queue has limits, which the end of a job may make room in.
async fn claim_in_steps<E: Executor>(cx: &mut Context<E>, request: ClaimRequest<'_>) -> Result<(Started, bool)> {
    let queue = request.queue;
    let nothing = (Started::default(), true);
    if !lock_queue_row(cx, queue, request.locked).await? {
        return Ok(nothing);
    }
    let snapshot = QueueSnapshot::read(cx, queue).await?;
    let controls = &snapshot.controls;
    cx.inputs.now_ms = Some(snapshot.now);
    let timers_ran = run_timers(cx, queue, &snapshot).await?;
    let has_future_starts = snapshot.has_future_starts();
    if has_future_starts && !cx.effects.cut_short {
        held::forget_future_starts(cx, queue, controls).await?;
    }
    if cx.effects.cut_short {
        return Ok(nothing);
    }
    let has_limits = controls.apply_at(snapshot.now);
    let picking = match snapshot.extras.fair {
        true => Picking::Fairly { is_ordered: controls.ordered },
        false if has_limits => Picking::ByPriority,
        false => return Ok((plain::claim(cx, request, Picking::ByPriority).await?, false)),
    };

    // Under a limit, a prefetched job would use up room that another worker could run a job in.
    let prefetch = if has_limits { 0 } else { request.prefetch };
    let room = controls.room(cx, queue, snapshot.now).await?;
    let request = ClaimRequest { slots: request.slots.min(room.claims), prefetch, ..request };
    let started = if request.slots + request.prefetch <= 0 {
        Started::default()
    } else if controls.are_per_key() {
        // The changes above may have left key checks that the snapshot does not show.
        if timers_ran || has_future_starts || snapshot.has_passed(snapshot.key_check_at) {
            held::free_checked(cx, queue, controls).await?;
        }
        if cx.effects.cut_short {
            return Ok(nothing);
        }
        per_key::claim(cx, request, controls, picking).await?
    } else {
        plain::claim(cx, request, picking).await?
    };
    if picking != Picking::ByPriority {
        fair::note_turns(cx, queue, &started.jobs).await?;
    }
    if !controls.are_per_key() && snapshot.key_check_at.is_some() {
        held::drop_checks(cx, queue, started.jobs.len() as i64).await?;
    }
    if let Some(limit) = controls.rate {
        rate::record(cx, queue, &[rate::QUEUE_WIDE], started.jobs.len() as i64, limit).await?;
    }
    Ok((started, has_limits))
}

/// Ends claims that have lapsed and delays that are over, and deals with expired jobs, until it is cut short.
/// Returns whether there were any.
async fn run_timers<E: Executor>(cx: &mut Context<E>, queue: &Name, snapshot: &QueueSnapshot) -> Result<bool> {
    let claim_lapsed = snapshot.has_passed(snapshot.lapse_at);
    let delay_ended = snapshot.has_passed(snapshot.delay_ends_at);
    if !claim_lapsed && !delay_ended && !snapshot.has_expired_jobs() {
        return Ok(false);
    }
    if claim_lapsed {
        timers::end_lapsed_claims(cx, queue).await?;
    }
    // A lapse can release a follow-up, whose delay may be over already.
    if (claim_lapsed || delay_ended) && !cx.effects.cut_short {
        timers::end_delays(cx, queue).await?;
    }
    if cx.effects.cut_short {
        return Ok(true);
    }
    if snapshot.controls.are_per_key() {
        // An expired job that stayed pending would hold up its key.
        timers::bury_expired(cx, queue, StoredState::PENDING).await?;
    } else {
        timers::set_aside_expired(cx, queue).await?;
    }
    Ok(true)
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
    const REPEATS: bool = true;

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Self::Output> {
        let slots = number::count(self.count);
        if slots == 0 {
            return Ok(Vec::new());
        }
        let request = ClaimRequest {
            queue: &self.queue,
            worker: &self.worker,
            slots,
            prefetch: 0,
            locked: Locked::Wait,
            suspects: Suspects::Ignore,
            takes_short_page: false,
        };
        let Claimed { jobs, .. } = claim(cx, request).await?;
        debug_assert!(jobs.is_empty() || !cx.effects.cut_short, "the jobs of an unfinished step would be dropped");
        Ok(jobs)
    }
}
