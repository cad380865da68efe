//! The overview. It counts only so far, so that it costs the same behind any backlog.

use serde::Serialize;

use super::{
    reasons::{self, Reason, Staff},
    subject::Subject,
};
use crate::{
    Context, Executor, Name, Operation, Result,
    limits::STEP_ROWS,
    monitoring::{ListWorkers, MinuteTotals, ReadMinutes, WorkerInfo},
    queue::{QueueSnapshot, queue_after},
    sql::{params, statement},
    stats::{Count, JobCounts, QueueControls, shown_controls},
};

/// The most queues in one reply.
const PAGE: usize = 50;
/// Once a reply has counted so many jobs, its other queues are counted only to a step.
const JOBS_TO_COUNT: i64 = 100_000;

statement! {
    /// A queue with no jobs and no settings is still shown while anything is known of it.
    REMEMBERED_AFTER(after)
    both: "
        SELECT min(queue) FROM (
            SELECT min(queue) AS queue FROM quaystore_totals {sqlite INDEXED BY quaystore_totals_queue} WHERE queue > :after
            UNION ALL
            SELECT min(queue) FROM quaystore_runs {sqlite INDEXED BY quaystore_runs_id} WHERE queue > :after) firsts"
}

statement! {
    /// On Postgres the expression is that of the index.
    COUNT_RUNS(queue, state, most)
    both: "
        SELECT count(*) FROM (
            SELECT 1 FROM quaystore_runs {sqlite INDEXED BY quaystore_runs_state}
            WHERE queue {postgres || ''} = :queue AND state = :state LIMIT :most) some_runs"
}

#[derive(Serialize)]
pub(super) struct QueuePage {
    queues: Vec<Summary>,
    /// What to ask for queues after, if there are more.
    next: Option<Name>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    subject: Subject,
    counts: JobCounts,
    /// A workflow's runs that are done, failed and cancelled.
    ended: Vec<Count>,
    controls: QueueControls,
    staff: Staff,
    reasons: Vec<Reason>,
    minutes: Vec<MinuteTotals>,
}

/// The first queue after `after` that has jobs, settings, totals or runs, or that is among those `served` by a worker.
async fn name_after<E: Executor>(cx: &mut Context<E>, after: &str, served: &[Name]) -> Result<Option<Name>> {
    let mut candidates = Vec::from_iter(queue_after(cx, after).await?);
    if cx.inputs.has_additions {
        let remembered = cx.query(&REMEMBERED_AFTER, params![after]).await?.one()?.maybe_text()?;
        candidates.extend(remembered.as_deref().map(Name::stored));
    }
    let comes_after = |name: &str| name > after;
    Ok(candidates.iter().chain(served).filter(|name| comes_after(name)).min().cloned())
}

fn queue_of(worker: &WorkerInfo) -> Result<Name> {
    match worker {
        WorkerInfo { outbox: true, queue, .. } => Name::outbox(queue),
        WorkerInfo { workflow: true, queue, .. } => Name::workflow(queue),
        WorkerInfo { queue, .. } => Ok(Name::stored(queue)),
    }
}

async fn summary<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    staff: Staff,
    since: i64,
    most: i64,
) -> Result<Summary> {
    let counts = JobCounts::read(cx, queue, most).await?;
    let snapshot = QueueSnapshot::read(cx, queue).await?;
    let reasons = reasons::find(cx, queue, &snapshot, &counts, staff).await?;
    let mut ended = Vec::new();
    let mut minutes = Vec::new();
    if cx.inputs.has_additions {
        minutes = ReadMinutes { queue: queue.clone(), since: Some(since) }.run(cx).await?;
    }
    if cx.inputs.has_additions && queue.is_workflow() {
        for state in ["done", "failed", "cancelled"] {
            let count = cx.query(&COUNT_RUNS, params![queue, state, most]).await?.one()?.int()?;
            ended.push(Count { count, is_capped: count == most });
        }
    }
    Ok(Summary {
        subject: Subject::of(queue),
        counts,
        ended,
        controls: shown_controls(snapshot),
        staff,
        reasons,
        minutes,
    })
}

/// Reads the queues after the one stored as `after`, or `only` one, with their last `minutes`.
pub(super) async fn page<E: Executor>(
    cx: &mut Context<E>,
    after: &str,
    only: &Option<Name>,
    minutes: i64,
    mut most: i64,
) -> Result<QueuePage> {
    let since = cx.now().await? - (minutes - 1) * 60_000;
    let workers = if cx.inputs.has_additions { ListWorkers.run(cx).await? } else { Vec::new() };
    let served = workers.iter().map(queue_of).collect::<Result<Vec<_>>>()?;

    let mut page = QueuePage { queues: Vec::new(), next: None };
    let mut counted = 0;
    let mut upcoming = if only.is_some() { only.clone() } else { name_after(cx, after, &served).await? };
    while let Some(queue) = upcoming {
        let its_workers = workers.iter().zip(&served).filter(|(_, of)| **of == queue).map(|(worker, _)| worker);
        let summary = summary(cx, &queue, Staff::of(its_workers), since, most).await?;
        counted += summary.counts.total() + summary.ended.iter().map(|runs| runs.count).sum::<i64>();
        if counted >= JOBS_TO_COUNT {
            most = most.min(STEP_ROWS);
        }
        page.queues.push(summary);
        upcoming = if only.is_some() { None } else { name_after(cx, &queue, &served).await? };
        if upcoming.is_some() && page.queues.len() == PAGE {
            page.next = Some(queue);
            break;
        }
    }
    Ok(page)
}
