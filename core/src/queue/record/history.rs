//! Keeping the jobs that have ended.
//!
//! Whatever deletes jobs first reads [`Keeping`]. With history on, it locks and copies them in the same transaction.
//! Afterwards it calls [`Keeping::clean_up`].

use super::notes;
use crate::{
    Context, Executor, Name, Result,
    limits::{Budget, STEP_BYTES, STEP_ROWS},
    sql::{params, statement},
};

statement! {
    KEEPING(queue, lowest_id, highest_id)
    both: "
        SELECT (SELECT history_ms FROM quaystore_queue_extras WHERE queue = :queue),
            EXISTS (SELECT 1 FROM quaystore_job_notes WHERE job_id BETWEEN :lowest_id AND :highest_id)"
}

statement! {
    /// A job is superseded by the statement that would have stored its last error, so that comes from its failure.
    COPY(ids, state, history_ms)
    both: "
        {copy_to_history(
            :state, coalesce(died_at, :now), :history_ms,
            coalesce(
                CASE :state WHEN 'superseded' THEN (
                    SELECT text FROM quaystore_job_notes WHERE job_id = id AND number = token) END,
                last_error))}
        WHERE id = {sqlite :ids}{postgres ANY(:ids)} AND coalesce(died_at, :now) + :history_ms > :now
        ON CONFLICT DO NOTHING"
}

statement! {
    TAKE_BACK(ids)
    both: "
        DELETE FROM quaystore_history AS h
        WHERE h.id = {sqlite :ids}{postgres ANY(:ids)}
            AND (SELECT j.id FROM quaystore_jobs j WHERE j.id = h.id) IS NOT NULL"
}

statement! {
    /// On Postgres it finds nothing unless the isolation is `read committed`. In a caller's transaction with an older
    /// snapshot, meeting a row that another transaction has deleted would fail the ack.
    EXPIRED(queue, limit)
    both: "
        SELECT id, octet_length(payload) FROM quaystore_history {sqlite INDEXED BY quaystore_history_due}
        WHERE queue = :queue AND due_at <= :now {postgres AND current_setting('transaction_isolation') = 'read committed'}
        ORDER BY due_at LIMIT :limit {postgres FOR UPDATE SKIP LOCKED}"
}

statement! {
    DELETE(ids)
    both: "DELETE FROM quaystore_history WHERE id = {sqlite :ids}{postgres ANY(:ids)}"
}

/// How a job in the history ended: its `state` there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ended {
    Done,
    Cancelled,
    Superseded,
    /// It was dead, and its retention ran out.
    Retired,
}

impl Ended {
    pub(crate) const ALL: [Self; 4] = [Self::Done, Self::Cancelled, Self::Superseded, Self::Retired];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Cancelled => "cancelled",
            Self::Superseded => "superseded",
            Self::Retired => "retired",
        }
    }
}

/// What the record needs when some jobs of one queue end.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Keeping {
    /// How long they are to be kept, if at all.
    pub(crate) history_ms: Option<i64>,
    may_have_notes: bool,
}

impl Keeping {
    pub(crate) async fn read<E: Executor>(cx: &mut Context<E>, queue: &Name, ids: &[Option<i64>]) -> Result<Self> {
        if !cx.inputs.has_additions || ids.is_empty() {
            return Ok(Self::default());
        }
        let lowest_id = ids.iter().copied().min().flatten();
        let highest_id = ids.iter().copied().max().flatten();
        let mut rows = cx.query(&KEEPING, params![queue, lowest_id, highest_id]).await?;
        let mut row = rows.one()?;
        let keeping = Self { history_ms: row.maybe_int()?, may_have_notes: row.flag()? };
        if keeping.history_ms.is_some() || keeping.may_have_notes {
            cx.executor.begin().await?;
        }
        Ok(keeping)
    }

    /// Copies locked jobs that are about to be deleted.
    pub(crate) async fn copy<E: Executor>(self, cx: &mut Context<E>, ids: &[Option<i64>], how: Ended) -> Result<()> {
        if let Some(history_ms) = self.history_ms {
            cx.execute_each(&COPY, params![ids, how.as_str(), history_ms]).await?;
        }
        Ok(())
    }

    /// Deletes the copies of those jobs that were not deleted after all.
    pub(crate) async fn take_back<E: Executor>(self, cx: &mut Context<E>, ids: &[Option<i64>]) -> Result<()> {
        if self.history_ms.is_some() {
            cx.execute_each(&TAKE_BACK, params![ids]).await?;
        }
        Ok(())
    }

    /// Follows the deletion of these jobs. A program may never sweep, so this deletes more history than was added.
    pub(crate) async fn clean_up<E: Executor>(
        self,
        cx: &mut Context<E>,
        queue: &Name,
        ids: &[Option<i64>],
    ) -> Result<()> {
        if self.history_ms.is_some() && !ids.is_empty() {
            let added = ids.len() as i64;
            let budget = Budget { rows: added + STEP_ROWS / 10, bytes: added * (1 << 20) + STEP_BYTES };
            delete_expired(cx, queue, budget).await?;
        }
        if self.may_have_notes {
            notes::delete_orphans(cx, ids).await?;
        }
        Ok(())
    }
}

/// Deletes as much of a queue's expired history as fits the budget, and says whether there may be more.
pub(crate) async fn delete_expired<E: Executor>(cx: &mut Context<E>, queue: &Name, mut budget: Budget) -> Result<bool> {
    let limit = budget.rows;
    let found = cx.query(&EXPIRED, params![queue, limit]).await?.map(|row| Ok((row.int()?, row.int()?)))?;
    let ids: Vec<_> = found.iter().take_while(|(_, bytes)| budget.take(*bytes)).map(|(id, _)| Some(*id)).collect();
    delete(cx, &ids).await?;
    Ok(ids.len() < found.len() || found.len() as i64 == limit)
}

/// Deletes jobs from the history, with their notes, and returns how many there were.
pub(crate) async fn delete<E: Executor>(cx: &mut Context<E>, ids: &[Option<i64>]) -> Result<u64> {
    if !cx.inputs.has_additions {
        return Ok(0);
    }
    let count = cx.execute_each(&DELETE, params![ids]).await?;
    notes::delete_orphans(cx, ids).await?;
    Ok(count)
}
