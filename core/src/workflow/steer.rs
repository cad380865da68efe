//! Cancelling a run, and retrying one that has failed.

use super::{call::Kind, children, journal, write::EntryState};
use crate::{
    Context, Executor, Name, Operation, Result,
    limits::STEP_ROWS,
    queue::{Redrive, RunState, runs},
    sql::{Locked, params, statement},
};

statement! {
    FIND(queue, id)
    both: "
        SELECT job_id, state, nonce, failed_calls, parent, parent_call
        FROM quaystore_runs {sqlite INDEXED BY quaystore_runs_id} WHERE queue = :queue AND id = :id"
}

statement! {
    REVIVE(run)
    both: "
        UPDATE quaystore_runs SET state = 'live', finished_at = NULL, due_at = NULL, error = NULL, failed_calls = NULL
        WHERE job_id = :run"
}

statement! {
    /// A parent that has yet to read its child's end waits for it again.
    COUNT_REVIVED(parent, call)
    both: "
        UPDATE quaystore_journal SET live_children = live_children + 1
        WHERE run = :parent AND name = :call AND part = 0 AND state = 'waiting'"
}

statement! {
    FORGET_STEP(run, call)
    both: "DELETE FROM quaystore_journal WHERE run = :run AND name = :call"
}

statement! {
    WAIT_FOR_CHILD_AGAIN(run, call, live)
    both: "
        UPDATE quaystore_journal SET state = 'waiting', text = NULL, ended_at = NULL, live_children = :live
        WHERE run = :run AND name = :call AND part = 0"
}

struct Found {
    run: i64,
    state: RunState,
    nonce: String,
    failed_calls: Vec<String>,
    parent: Option<i64>,
    parent_call: Option<String>,
}

async fn find<E: Executor>(cx: &mut Context<E>, queue: &Name, id: &str) -> Result<Option<Found>> {
    let found = cx.query(&FIND, params![queue, id]).await?.map(|row| {
        Ok(Found {
            run: row.int()?,
            state: RunState::read(&row.text()?),
            nonce: row.text()?,
            failed_calls: row.maybe_text()?.and_then(|names| serde_json::from_str(&names).ok()).unwrap_or_default(),
            parent: row.maybe_int()?,
            parent_call: row.maybe_text()?,
        })
    });
    Ok(found?.pop())
}

/// Locks a run and its parent, and then reads it.
async fn lock<E: Executor>(cx: &mut Context<E>, queue: &Name, id: &str) -> Result<Option<Found>> {
    cx.need_additions("a workflow")?;
    cx.executor.begin().await?;
    let Some(seen) = find(cx, queue, id).await? else { return Ok(None) };
    if !cx.on_postgres() {
        return Ok(Some(seen));
    }
    runs::lock(cx, seen.parent.into_iter().chain([seen.run]).collect(), Locked::Wait).await?;
    Ok(find(cx, queue, id).await?.filter(|found| found.run == seen.run))
}

/// Cancels a live run and its live children, and returns whether there was one.
pub struct CancelRun {
    /// The workflow's queue.
    pub queue: Name,
    /// The run's id.
    pub id: Name,
}

impl Operation for CancelRun {
    type Output = bool;
    const NAME: &'static str = "cancelRun";
    const REPEATS: bool = true;

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<bool> {
        let is_first_step = cx.effects.progress.count == 0;
        if is_first_step {
            let found = lock(cx, &self.queue, &self.id).await?;
            let Some(Found { run, state: RunState::Live, .. }) = found else { return Ok(false) };
            runs::cancel(cx, &[run]).await?;
            cx.effects.progress.count = 1;
        }
        cx.effects.cut_short = runs::cancel_children(cx, Locked::Wait).await?;
        Ok(true)
    }
}

/// Resumes a failed run, and returns whether there was one. The calls whose errors ended it are made afresh. If one is a
/// child, the child is retried in the same way.
pub struct RetryRun {
    /// The workflow's queue.
    pub queue: Name,
    /// The run's id.
    pub id: Name,
}

impl Operation for RetryRun {
    type Output = bool;
    const NAME: &'static str = "retryRun";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<bool> {
        let mut to_revive =
            Vec::from_iter(lock(cx, &self.queue, &self.id).await?.map(|found| (self.queue.clone(), found)));
        let mut revived = 0;
        let mut reopened = 0;
        while let Some((queue, found)) = to_revive.pop() {
            if found.state != RunState::Failed
                || (Redrive { queue, ids: Some(vec![found.run]) }).run(cx).await?.is_empty()
            {
                continue;
            }
            revived += 1;
            cx.execute(&REVIVE, params![found.run]).await?;
            cx.execute(&COUNT_REVIVED, params![found.parent, found.parent_call.as_deref()]).await?;
            for call in found.failed_calls.iter().rev().take((STEP_ROWS - reopened) as usize) {
                reopened += 1;
                to_revive.extend(reopen(cx, &found, call).await?);
            }
        }
        Ok(revived > 0)
    }
}

/// Gives the call's child, if it has one.
async fn reopen<E: Executor>(cx: &mut Context<E>, found: &Found, call: &str) -> Result<Option<(Name, Found)>> {
    let stored = journal::read_named(cx, found.run, &[Some(call)]).await?.pop();
    let Some(stored) = stored.filter(|stored| stored.entry.state == EntryState::Failed) else { return Ok(None) };
    let Some(children) = stored.children else {
        return cx.execute(&FORGET_STEP, params![found.run, call]).await.map(|_| None);
    };
    let id = children::ids(&found.nonce, &stored.entry.name, Kind::Child, 1).concat();
    let child = lock(cx, &children.queue, &id).await?;
    let is_live = child.as_ref().is_some_and(|child| child.state == RunState::Live);
    cx.execute(&WAIT_FOR_CHILD_AGAIN, params![found.run, call, is_live]).await?;
    Ok(child.map(|child| (children.queue, child)))
}
