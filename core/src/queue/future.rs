//! Reporting a claim, a delay or a pause that began on a clock that was far ahead. None of them is cut short.

use crate::{
    Context, Executor, Name, Result,
    clock_fault::{self, is_from_the_future},
    sql::{Row, params, statement},
};

statement! {
    /// The job in `state` that is due last, when its claim or its wait began, and the time.
    DUE_LAST(queue, state)
    both: "
        SELECT id, coalesce(claimed_at, enqueued_at), :now FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_due}
        WHERE queue = :queue AND state = :state AND due_at < :never ORDER BY due_at DESC LIMIT 1"
}

statement! {
    /// Version 0.1 pauses and resumes without recording it, so the record must match the pause in force.
    PAUSE_BEGAN(queue)
    both: "
        SELECT began_at, :now FROM quaystore_pauses
        WHERE queue = :queue AND paused_until < :never
            AND paused_until = (SELECT q.paused_until FROM quaystore_queues q WHERE q.name = :queue)"
}

const CLAIM: &str = "this job was claimed in the future, and its claim is not cut short; \
    once its worker is gone, cancel it and enqueue it again";
const DELAY: &str = "this job was delayed in the future, and waits until then; cancel it and enqueue it again";
const PAUSE: &str = "this queue was paused in the future, and its pause is not cut short; resume it";

/// Looks only at the claim and the delay that end last, since a wrong clock made them the longest.
///
/// It does not fix the operation's time, because a claim may follow that has yet to wait for its lock.
pub(super) async fn report<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
    let began_ahead = |row: &mut Row<'_>| Ok(is_from_the_future(row.int()?, row.int()?));
    for (state, detail) in [("running", CLAIM), ("waiting", DELAY)] {
        let last = cx.query(&DUE_LAST, params![queue, state]).await?.map(|row| Ok((row.int()?, began_ahead(row)?)))?;
        if let [(id, true)] = last[..] {
            cx.report(clock_fault::event(queue, detail).id(id));
        }
    }
    if cx.inputs.has_additions && cx.query(&PAUSE_BEGAN, params![queue]).await?.map(began_ahead)? == [true] {
        cx.report(clock_fault::event(queue, PAUSE));
    }
    Ok(())
}
