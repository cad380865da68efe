//! Why a queue's jobs are waiting.

use serde::Serialize;

use crate::{
    Context, Executor, Name, Result,
    monitoring::WorkerInfo,
    number::MAX,
    queue::QueueSnapshot,
    sql::{params, statement},
    stats::JobCounts,
};

statement! {
    /// One of the oldest dead jobs that has a live job of its key.
    BLOCKING(queue)
    both: "
        SELECT id FROM (
            SELECT id, key FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_dead}
            WHERE queue = :queue AND died_at IS NOT NULL ORDER BY id LIMIT :step_rows) dead
        WHERE (
            SELECT 1 FROM quaystore_jobs j {sqlite INDEXED BY quaystore_jobs_line}
            WHERE j.queue = :queue AND j.key = dead.key AND j.died_at IS NULL LIMIT 1) = 1
        LIMIT 1"
}

/// A queue's live workers.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(super) struct Staff {
    workers: i64,
    slots: i64,
}

impl Staff {
    pub(super) fn of<'a>(workers: impl Iterator<Item = &'a WorkerInfo>) -> Self {
        let mut staff = Self::default();
        for worker in workers {
            staff.workers += 1;
            staff.slots += worker.concurrency;
        }
        staff
    }
}

/// The page puts these into words.
#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub(super) enum Reason {
    Paused {
        until: Option<i64>,
    },
    /// No worker has checked in, and nobody else has a claim.
    NoWorker,
    /// This dead job keeps the head of its key's line.
    BlockedByDead {
        job: i64,
    },
    AtRunningLimit,
    AtRate,
    /// Jobs are held back by a limit on their key, or behind a duplicate.
    KeysAtLimit,
    WorkersAreBusy,
}

/// Gives every reason that holds, the gravest first.
pub(super) async fn find<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    QueueSnapshot { now, controls, .. }: &QueueSnapshot,
    counts: &JobCounts,
    staff: Staff,
) -> Result<Vec<Reason>> {
    let mut reasons = Vec::new();
    let has_ready = counts.ready.count > 0;
    let has_held = counts.held_back.count > 0;
    let paused_until = controls.paused_until.filter(|until| until > now);
    if let Some(until) = paused_until {
        reasons.push(Reason::Paused { until: (until < MAX).then_some(until) });
    }
    if (has_ready || has_held) && staff.workers == 0 && counts.running.count == 0 {
        reasons.push(Reason::NoWorker);
    }
    let blocking = if controls.dead_blocks { cx.query(&BLOCKING, params![queue]).await?.ints()?.pop() } else { None };
    reasons.extend(blocking.map(|job| Reason::BlockedByDead { job }));
    if has_ready && paused_until.is_none() {
        let room = controls.room(cx, queue, *now).await?;
        if room.claims <= 0 {
            let is_at_running_limit = controls.max_running.is_some_and(|limit| counts.running.count >= limit);
            reasons.push(if is_at_running_limit || controls.rate.is_none() {
                Reason::AtRunningLimit
            } else {
                Reason::AtRate
            });
        } else if staff.workers > 0 && counts.running.count >= staff.slots {
            reasons.push(Reason::WorkersAreBusy);
        }
    }
    if has_held && blocking.is_none() {
        reasons.push(Reason::KeysAtLimit);
    }
    Ok(reasons)
}
