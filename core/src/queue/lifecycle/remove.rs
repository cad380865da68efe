//! Deleting jobs that were not acked: cancel, purge, and the end of a dead job's retention.

use super::{
    results,
    state::JobState,
    transition::{End, Transition, announce},
};
use crate::{
    Context, Executor, Name, Operation, Result,
    queue::record::{
        history::{self, Ended, Keeping},
        notes,
    },
    sql::{Param, Statement, as_list, params, statement},
};

statement! {
    LOCK_LIVE(queue, id)
    both: "SELECT id FROM quaystore_jobs WHERE id = :id AND queue = :queue AND state <> 'dead' {postgres FOR UPDATE}"
}

statement! {
    CANCEL(queue, id)
    both: "DELETE FROM quaystore_jobs WHERE id = :id AND queue = :queue AND state <> 'dead'"
}

statement! {
    /// Each pending state has an index of its own. The last line checks again a row that changed meanwhile.
    PURGE_PENDING(queue)
    postgres: "
        DELETE FROM quaystore_jobs
        WHERE id = ANY(ARRAY(
                SELECT id FROM quaystore_jobs WHERE queue = :queue AND state = 'ready'
                UNION ALL
                SELECT id FROM quaystore_jobs WHERE queue = :queue AND state = 'waiting' AND due_at IS NOT NULL
                UNION ALL
                SELECT id FROM quaystore_jobs WHERE queue = :queue AND state = 'held' AND key IS NOT NULL))
            AND state IN ('ready', 'waiting', 'held')"
}

statement! {
    PURGE_READY(queue)
    sqlite: "DELETE FROM quaystore_jobs INDEXED BY quaystore_jobs_ready WHERE queue = :queue AND state = 'ready'"
}

statement! {
    PURGE_WAITING(queue)
    sqlite: "
        DELETE FROM quaystore_jobs INDEXED BY quaystore_jobs_due
        WHERE queue = :queue AND state = 'waiting' AND due_at IS NOT NULL"
}

statement! {
    PURGE_HELD(queue)
    sqlite: "
        DELETE FROM quaystore_jobs INDEXED BY quaystore_jobs_key
        WHERE queue = :queue AND state = 'held' AND key IS NOT NULL"
}

statement! {
    PURGE_PROCESSING(queue)
    both: "
        DELETE FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_due}
        WHERE queue = :queue AND state = 'running' AND due_at IS NOT NULL"
}

statement! {
    PURGE_DEAD(queue)
    both: "
        DELETE FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_dead}
        WHERE queue = :queue AND died_at IS NOT NULL"
}

statement! {
    PURGE_SOME(queue, ids, state)
    sqlite: "DELETE FROM quaystore_jobs WHERE id = :ids AND queue = :queue AND {shown_state} = :state"
    postgres: "DELETE FROM quaystore_jobs WHERE id = ANY(:ids) AND queue = :queue AND {shown_state} = :state"
}

statement! {
    DELETE_LOCKED(ids)
    both: "DELETE FROM quaystore_jobs WHERE id = {sqlite :ids}{postgres ANY(:ids)}"
}

statement! {
    OLD_DEAD(queue)
    both: "
        SELECT id, octet_length(payload) FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_due}
        WHERE queue = :queue AND state = 'dead' AND due_at <= :now
        LIMIT :step_rows {postgres FOR UPDATE SKIP LOCKED}"
}

statement! {
    /// A job that blocks its line stays until someone redrives or purges it.
    DELETE_OLD_DEAD(queue, ids)
    both: "
        DELETE FROM quaystore_jobs
        WHERE id = {sqlite :ids}{postgres ANY(:ids)}
            AND (key IS NULL OR NOT EXISTS (SELECT 1 FROM quaystore_queues WHERE name = :queue AND dead_blocks = 1))"
}

statement! {
    /// Has the jobs looked at again in a day.
    KEEP_OLD_DEAD(ids)
    both: "UPDATE quaystore_jobs SET due_at = {add_ms(:now, 86400000)} WHERE id = {sqlite :ids}{postgres ANY(:ids)}"
}

/// Deletes a step of the dead jobs whose retention is over.
pub(crate) async fn delete_old_dead<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
    let ids = cx.pick_step(&OLD_DEAD, params![queue]).await?;
    let keeping = Keeping::read(cx, queue, &ids).await?;
    keeping.copy(cx, &ids, Ended::Retired).await?;
    let deleted = delete(cx, &DELETE_OLD_DEAD, queue, params![queue, &ids]).await?;
    keeping.take_back(cx, &ids).await?;
    keeping.clean_up(cx, queue, &ids).await?;
    // Otherwise each step would pick the same blocking jobs, and never get past them.
    if cx.effects.cut_short && deleted < ids.len() as u64 {
        cx.execute_each(&KEEP_OLD_DEAD, params![&ids]).await?;
    }
    Ok(())
}

/// Cancels live jobs of `queue` that this transaction has picked and locked, and returns how many.
pub(crate) async fn cancel_locked<E: Executor>(cx: &mut Context<E>, queue: &Name, ids: &[Option<i64>]) -> Result<u64> {
    let keeping = Keeping::read(cx, queue, ids).await?;
    keeping.copy(cx, ids, Ended::Cancelled).await?;
    let count = delete(cx, &DELETE_LOCKED, queue, params![ids]).await?;
    keeping.clean_up(cx, queue, ids).await?;
    Ok(count)
}

/// Deletes such jobs with their whole record, or from the history if that is where they are. Returns how many.
pub(crate) async fn purge_locked<E: Executor>(cx: &mut Context<E>, queue: &Name, ids: &[Option<i64>]) -> Result<u64> {
    results::delete(cx, ids).await?;
    Ok(delete(cx, &DELETE_LOCKED, queue, params![ids]).await? + history::delete(cx, ids).await?)
}

async fn delete<E: Executor>(
    cx: &mut Context<E>,
    statement: &'static Statement,
    queue: &Name,
    params: &[Param<'_>],
) -> Result<u64> {
    let count = cx.execute_each(statement, params).await?;
    if count > 0 {
        announce(cx, queue, Transition::Ended(End::Removed));
    }
    Ok(count)
}

/// Deletes a pending or processing job, and returns whether there was one.
pub struct Cancel {
    /// The job's queue.
    pub queue: Name,
    /// The job's id.
    pub id: i64,
}

impl Operation for Cancel {
    type Output = bool;
    const NAME: &'static str = "cancel";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<bool> {
        let Self { queue, id } = self;
        let ids = [Some(*id)];
        let keeping = Keeping::read(cx, queue, &ids).await?;
        if keeping.history_ms.is_some() {
            let live = cx.query(&LOCK_LIVE, params![queue, *id]).await?.ints()?;
            keeping.copy(cx, &as_list(&live), Ended::Cancelled).await?;
        }
        let was_live = delete(cx, &CANCEL, queue, params![queue, *id]).await? > 0;
        keeping.clean_up(cx, queue, &ids).await?;
        Ok(was_live)
    }
}

/// Deletes a queue's jobs in one state, all or some, and returns how many. They leave no history.
pub struct Purge {
    /// The queue.
    pub queue: Name,
    /// The state.
    pub state: JobState,
    /// Which jobs, or `None` for all.
    pub ids: Option<Vec<i64>>,
}

impl Operation for Purge {
    type Output = u64;
    const NAME: &'static str = "purge";

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<u64> {
        if let Some(ids) = &self.ids {
            let ids = as_list(ids);
            let count = delete(cx, &PURGE_SOME, &self.queue, params![&self.queue, &ids, self.state.code()]).await?;
            notes::delete_orphans(cx, &ids).await?;
            return Ok(count);
        }
        let statements: &[&'static Statement] = match self.state {
            JobState::Pending if cx.on_postgres() => &[&PURGE_PENDING],
            // Once the held jobs are gone, the others leave no key checks.
            JobState::Pending => &[&PURGE_HELD, &PURGE_READY, &PURGE_WAITING],
            JobState::Processing => &[&PURGE_PROCESSING],
            JobState::Dead => &[&PURGE_DEAD],
        };
        let mut count = 0;
        for statement in statements {
            count += delete(cx, statement, &self.queue, params![&self.queue]).await?;
        }
        Ok(count)
    }
}
