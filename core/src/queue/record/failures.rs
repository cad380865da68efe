//! A note for each attempt that fails. A job keeps its first, and its latest 19.

use crate::{
    Context, ErrorText, Executor, Result,
    sql::{params, statement},
};

const LATEST_KEPT: i64 = 19;
const VANISHED: &str = "the worker vanished: its claim lapsed before the job was settled";

statement! {
    /// A claim that has lapsed failed at its deadline.
    RECORD(ids, errors, stacks, process)
    sqlite: "
        INSERT INTO quaystore_job_notes (job_id, number, at, attempt, worker, text, stack)
        SELECT id, token, min(due_at, :now), attempts, coalesce(worker, :process), :errors, :stacks
        FROM quaystore_jobs WHERE id = :ids
        ON CONFLICT DO NOTHING"
    postgres: "
        INSERT INTO quaystore_job_notes (job_id, number, at, attempt, worker, text, stack)
        SELECT job_id, token, least(due_at, :now), attempts, coalesce(worker, :process), error, stack
        FROM unnest(:ids, :errors, :stacks) AS list(job_id, error, stack),
        LATERAL (SELECT token, due_at, attempts, worker FROM quaystore_jobs WHERE id = job_id LIMIT 1) job
        ON CONFLICT DO NOTHING"
}

statement! {
    TRIM(ids, latest_kept)
    both: "
        DELETE FROM quaystore_job_notes AS n
        WHERE n.job_id = {sqlite :ids}{postgres ANY(:ids)}
            AND n.number > (
                SELECT min(f.number) FROM quaystore_job_notes f WHERE f.job_id = n.job_id AND f.number > 0)
            AND n.number <= (
                SELECT f.number FROM quaystore_job_notes f WHERE f.job_id = n.job_id
                ORDER BY f.number DESC LIMIT 1 OFFSET :latest_kept)"
}

/// A claim that its holder has failed.
pub(crate) struct Failed<'a> {
    pub(crate) id: i64,
    pub(crate) token: i64,
    pub(crate) error: Option<&'a ErrorText>,
}

/// Records the failures of valid claims whose rows are locked. This process stands for a worker with no name.
pub(crate) async fn record<E: Executor>(cx: &mut Context<E>, failed: &[Failed<'_>]) -> Result<()> {
    if failed.is_empty() {
        return Ok(());
    }
    let ids: Vec<_> = failed.iter().map(|claim| Some(claim.id)).collect();
    let errors: Vec<_> = failed.iter().map(|claim| claim.error.map(ErrorText::as_str)).collect();
    let stacks: Vec<_> = failed.iter().map(|claim| claim.error.and_then(ErrorText::stack)).collect();
    let process = (cx.inputs.this_process)().to_string();
    cx.execute_each(&RECORD, params![&ids, &errors, &stacks, &process]).await?;

    let may_have_too_many = failed.iter().filter(|claim| claim.token > LATEST_KEPT + 1);
    let ids: Vec<_> = may_have_too_many.map(|claim| Some(claim.id)).collect();
    cx.execute_each(&TRIM, params![&ids, LATEST_KEPT]).await.map(drop)
}

/// Records that the claims on these locked jobs have lapsed. Nothing tells which process an unnamed worker was in.
pub(crate) async fn record_lapses<E: Executor>(cx: &mut Context<E>, ids: &[Option<i64>]) -> Result<()> {
    if !cx.inputs.has_additions {
        return Ok(());
    }
    let errors = vec![Some(VANISHED); ids.len()];
    let stacks: Vec<Option<&str>> = vec![None; ids.len()];
    cx.execute_each(&RECORD, params![ids, &errors, &stacks, None::<&str>]).await?;
    cx.execute_each(&TRIM, params![ids, LATEST_KEPT]).await.map(drop)
}
