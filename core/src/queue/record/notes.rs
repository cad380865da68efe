//! A job's notes, which last as long as the job or its history.
//!
//! A note's `number` is [`META`], [`PROGRESS`], or the token of the claim that failed. Whatever ends a job deletes its
//! notes if it can. Version 0.1, the SQL API and a purge of a whole state do not, so sweeps also walk the table.

use crate::{
    Context, Error, ErrorCode, Executor, Payload, Result,
    limits::STEP_ROWS,
    sql::{as_list, params, statement},
};

pub(crate) const META: i64 = -1;
pub(crate) const PROGRESS: i64 = 0;

/// The most that a meta or a progress may hold, as JSON text.
const MAX_BYTES: usize = 4 << 10;

statement! {
    /// A subquery that gives a value cannot become a join, which might scan the jobs.
    DELETE_ORPHANS(ids)
    both: "
        DELETE FROM quaystore_job_notes
        WHERE job_id = {sqlite :ids}{postgres ANY(:ids)}
            AND (SELECT id FROM quaystore_jobs WHERE id = job_id) IS NULL
            AND (SELECT id FROM quaystore_history WHERE id = job_id) IS NULL"
}

statement! {
    /// It gives nothing if there are no notes, or another sweep is walking them.
    WALK_PLACE()
    both: "
        SELECT place FROM quaystore_upkeep
        WHERE task = 'notes' AND EXISTS (SELECT 1 FROM quaystore_job_notes) {postgres FOR UPDATE SKIP LOCKED}"
}

statement! {
    /// The next notes' jobs, and whether each is gone.
    WALK(after)
    both: "
        SELECT job_id,
            (SELECT id FROM quaystore_jobs WHERE id = job_id) IS NULL
            AND (SELECT id FROM quaystore_history WHERE id = job_id) IS NULL
        FROM quaystore_job_notes WHERE job_id > :after ORDER BY job_id LIMIT :step_rows"
}

statement! {
    SAVE_WALK_PLACE(place)
    both: "UPDATE quaystore_upkeep SET place = :place WHERE task = 'notes' AND place <> :place"
}

/// Checks JSON text that is to be a note. `what` is its name in the error.
pub(crate) fn checked(what: &str, json: String) -> Result<Payload> {
    if json.len() > MAX_BYTES {
        let message =
            format!("{what} is over the limit of {MAX_BYTES} bytes; store the data elsewhere and give its id");
        return Err(Error::new(ErrorCode::PayloadTooLarge, message));
    }
    Payload::encoded(json, MAX_BYTES)
}

/// Deletes the notes of those of the jobs that are gone, from the history too.
pub(crate) async fn delete_orphans<E: Executor>(cx: &mut Context<E>, ids: &[Option<i64>]) -> Result<()> {
    if cx.inputs.has_additions {
        cx.execute_each(&DELETE_ORPHANS, params![ids]).await?;
    }
    Ok(())
}

/// Looks at the next step of notes, of any queue, and deletes the orphans. Says whether more are likely to follow.
pub(crate) async fn sweep<E: Executor>(cx: &mut Context<E>) -> Result<bool> {
    let Some(after) = cx.query(&WALK_PLACE, &[]).await?.ints()?.pop() else { return Ok(false) };
    let walked = cx.query(&WALK, params![after]).await?.map(|row| Ok((row.int()?, row.flag()?)))?;
    let mut orphans: Vec<_> = walked.iter().filter(|(_, is_gone)| *is_gone).map(|(id, _)| *id).collect();
    let has_found_many = orphans.len() as i64 > STEP_ROWS / 10;
    orphans.dedup();
    delete_orphans(cx, &as_list(&orphans)).await?;

    let stopped_at = walked.get(STEP_ROWS as usize - 1).map(|(id, _)| *id);
    cx.execute(&SAVE_WALK_PLACE, params![stopped_at.unwrap_or(0)]).await?;
    Ok(stopped_at.is_some() && has_found_many)
}
