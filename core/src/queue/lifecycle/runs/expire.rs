//! Deleting runs whose retention is over. Each goes whole, which the limits on a journal and an inbox keep bounded.

use crate::{
    Context, Executor, Name, Result,
    limits::Budget,
    queue::record::notes,
    sql::{as_list, params, statement},
};

/// How many runs are measured at a time.
const PAGE: i64 = 32;

statement! {
    /// For each run: whether its parent has yet to read it, or may do so again after a retry, and then its size.
    EXPIRED(queue, limit)
    both: "
        SELECT job_id,
            EXISTS (
                SELECT 1 FROM quaystore_runs p
                WHERE p.job_id = r.parent AND p.state || '' IN ('live', 'failed')
                    AND (SELECT state FROM quaystore_journal WHERE run = r.parent AND name = r.parent_call AND part = 0)
                        IN ('waiting', CASE p.state WHEN 'failed' THEN 'failed' ELSE 'waiting' END))
                OR is_cancelling IS NOT NULL,
            (SELECT count(*) FROM quaystore_journal WHERE run = job_id)
                + (SELECT count(*) FROM quaystore_inbox WHERE run = job_id),
            (SELECT CAST(coalesce(sum(octet_length(text)), 0) AS bigint) FROM quaystore_journal WHERE run = job_id)
                + inbox_bytes + octet_length(input) + coalesce(octet_length(result), 0)
        FROM quaystore_runs r {sqlite INDEXED BY quaystore_runs_due}
        WHERE queue = :queue AND due_at <= :now ORDER BY due_at LIMIT :limit {postgres FOR UPDATE SKIP LOCKED}"
}

statement! {
    /// Has the runs looked at again in an hour.
    KEEP(runs)
    both: "UPDATE quaystore_runs SET due_at = {add_ms(:now, 3600000)} WHERE job_id = {sqlite :runs}{postgres ANY(:runs)}"
}

statement! {
    DELETE_JOURNALS(runs)
    both: "DELETE FROM quaystore_journal WHERE run = {sqlite :runs}{postgres ANY(:runs)}"
}

statement! {
    DELETE_INBOXES(runs)
    both: "DELETE FROM quaystore_inbox WHERE run = {sqlite :runs}{postgres ANY(:runs)}"
}

statement! {
    DELETE_DEAD_JOBS(runs)
    both: "DELETE FROM quaystore_jobs WHERE id = {sqlite :runs}{postgres ANY(:runs)}"
}

statement! {
    DELETE_RUNS(runs)
    both: "DELETE FROM quaystore_runs WHERE job_id = {sqlite :runs}{postgres ANY(:runs)}"
}

/// Deletes a step of a workflow's expired runs, and says whether there may be more.
pub(crate) async fn delete_expired<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<bool> {
    let mut budget = Budget::STEP;
    loop {
        let mut kept = Vec::new();
        let mut deleted = Vec::new();
        for mut row in cx.query(&EXPIRED, params![queue, PAGE]).await?.iter() {
            let run = row.int()?;
            let is_needed = row.flag()?;
            let rows = row.int()?;
            if budget.take(row.int()?) {
                budget.rows -= rows;
                if is_needed { &mut kept } else { &mut deleted }.push(run);
            }
        }
        cx.execute_each(&KEEP, params![&as_list(&kept)]).await?;
        let runs = as_list(&deleted);
        for statement in [&DELETE_JOURNALS, &DELETE_INBOXES, &DELETE_DEAD_JOBS, &DELETE_RUNS] {
            cx.execute_each(statement, params![&runs]).await?;
        }
        notes::delete_orphans(cx, &runs).await?;
        if budget.is_spent() || ((kept.len() + deleted.len()) as i64) < PAGE {
            return Ok(budget.is_spent());
        }
    }
}
