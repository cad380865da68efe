//! Cancelling runs, and their children.
//!
//! A run with live children is marked as cancelling, and they are cancelled in steps. The call that began it goes on
//! until no run is so marked. If its process dies, a sweep of any workflow does.

use super::end::{RunState, end};
use crate::{
    Context, Executor, Result,
    limits::{Budget, STEP_ROWS},
    sql::{Locked, as_list, params, statement},
};

statement! {
    DELETE_JOBS(runs)
    both: "DELETE FROM quaystore_jobs WHERE id = {sqlite :runs}{postgres ANY(:runs)}"
}

statement! {
    NEXT_CANCELLING()
    both: "
        SELECT job_id FROM quaystore_runs {sqlite INDEXED BY quaystore_runs_cancelling}
        WHERE is_cancelling = 1 ORDER BY job_id {postgres + 0} LIMIT 1 {postgres FOR NO KEY UPDATE :skip_locked}"
}

statement! {
    LIVE_CHILDREN(parent, limit)
    both: "
        SELECT job_id, octet_length(input) FROM quaystore_runs {sqlite INDEXED BY quaystore_runs_live_children}
        WHERE parent = :parent AND state = 'live' ORDER BY job_id {postgres + 0} LIMIT :limit {postgres FOR NO KEY UPDATE :skip_locked}"
}

statement! {
    END_CANCELLING(run)
    both: "
        UPDATE quaystore_runs SET is_cancelling = NULL
        WHERE job_id = :run AND NOT EXISTS (
            SELECT 1 FROM quaystore_runs c {sqlite INDEXED BY quaystore_runs_live_children}
            WHERE c.parent = :run AND c.state = 'live')"
}

/// Cancels live runs of any workflows. They and their parents are locked.
pub(crate) async fn cancel<E: Executor>(cx: &mut Context<E>, runs: &[i64]) -> Result<()> {
    cx.execute_each(&DELETE_JOBS, params![&as_list(runs)]).await?;
    end(cx, runs, &[], RunState::Cancelled).await
}

/// Cancels a step of the children of cancelled runs, and says whether there may be more.
pub(crate) async fn cancel_children<E: Executor>(cx: &mut Context<E>, locked: Locked) -> Result<bool> {
    cx.executor.begin().await?;
    let mut budget = Budget::STEP;
    while !budget.is_spent() {
        let Some(parent) = cx.query_locking(&NEXT_CANCELLING, &[], locked).await?.ints()?.pop() else {
            return Ok(false);
        };
        let rows = cx.query_locking(&LIVE_CHILDREN, params![parent, budget.rows], locked).await?;
        let found = rows.map(|row| Ok((row.int()?, row.int()?)))?;
        let children: Vec<_> = found.iter().take_while(|(_, bytes)| budget.take(*bytes)).map(|(run, _)| *run).collect();
        cancel(cx, &children).await?;
        let has_ended = cx.execute(&END_CANCELLING, params![parent]).await? > 0;
        if !has_ended && children.is_empty() {
            // The rest are locked.
            return Ok(locked == Locked::Wait);
        }
        // Each parent takes several statements.
        budget.rows -= STEP_ROWS / 100;
    }
    Ok(true)
}
