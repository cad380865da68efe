//! The results of acked jobs.

use super::state::StoredState;
use crate::{
    Access, Context, Error, ErrorCode, Executor, Name, Operation, Result,
    error::quoted,
    limits::Budget,
    number::MAX_COUNT,
    sql::{params, statement},
};

statement! {
    LAPSED(queue, limit)
    sqlite: "
        SELECT id, octet_length(result) FROM quaystore_results INDEXED BY quaystore_results_expiry
        WHERE queue = :queue AND expires_at <= :now LIMIT :limit"
}

statement! {
    DELETE(ids)
    both: "DELETE FROM quaystore_results WHERE id = {sqlite :ids}{postgres ANY(:ids)}"
}

statement! {
    /// Both of the above in one round trip. It gives how many it found, and how many of them it deleted.
    /// In a caller's transaction with an older snapshot, meeting a row that another has deleted would fail the ack.
    DELETE_LAPSED(queue, limit, max_bytes)
    postgres: "
        WITH found AS MATERIALIZED (
            SELECT id, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before
            FROM (
                SELECT id, octet_length(result) AS bytes FROM quaystore_results
                WHERE queue = :queue AND expires_at <= :now
                    AND current_setting('transaction_isolation') = 'read committed'
                LIMIT :limit FOR UPDATE SKIP LOCKED) locked),
        deleted AS (
            DELETE FROM quaystore_results WHERE id = ANY(ARRAY(SELECT id FROM found WHERE bytes_before < :max_bytes))
            RETURNING id)
        SELECT (SELECT count(*) FROM found), (SELECT count(*) FROM deleted)"
}

statement! {
    ENDED(ids)
    both: "
        SELECT list.value FROM {sqlite json_each(:ids) list}{postgres unnest(:ids) list(value)}
        WHERE coalesce((SELECT j.state FROM quaystore_jobs j WHERE j.id = list.value), 'dead') = 'dead'"
}

statement! {
    /// Where all of a queue's jobs have one result TTL, these are the latest to be acked.
    LAST_TO_LAPSE(queue)
    both: "
        SELECT id FROM quaystore_results {sqlite INDEXED BY quaystore_results_expiry}
        WHERE queue = :queue ORDER BY expires_at DESC LIMIT 32"
}

statement! {
    /// The same for a workflow.
    LAST_TO_EXPIRE(queue)
    both: "
        SELECT job_id FROM quaystore_runs {sqlite INDEXED BY quaystore_runs_due}
        WHERE queue = :queue AND due_at IS NOT NULL ORDER BY due_at DESC LIMIT 32"
}

statement! {
    /// It is one statement, so that an ack cannot fall between reading the result and reading the job.
    /// The job has a subquery for each column, because a join might scan the table.
    /// `|| ''` and `+ 0` make the planner find the result by its id, and not by the index of expiries.
    READ(queue, id)
    both: "
        SELECT
            (SELECT result FROM quaystore_results WHERE id = :id AND queue || '' = :queue AND expires_at + 0 > :now),
            (SELECT state FROM quaystore_jobs WHERE id = :id AND queue = :queue),
            (SELECT result_ttl_ms FROM quaystore_jobs WHERE id = :id AND queue = :queue),
            (SELECT last_error FROM quaystore_jobs WHERE id = :id AND queue = :queue)"
}

/// Deletes these jobs' results.
pub(super) async fn delete<E: Executor>(cx: &mut Context<E>, ids: &[Option<i64>]) -> Result<()> {
    cx.execute_each(&DELETE, params![ids]).await.map(drop)
}

/// Deletes as many lapsed results as fit the budget, and says whether there may be more.
pub(crate) async fn delete_lapsed<E: Executor>(cx: &mut Context<E>, queue: &Name, mut budget: Budget) -> Result<bool> {
    let limit = budget.rows;
    let (found, deleted) = if cx.on_postgres() {
        let mut rows = cx.query(&DELETE_LAPSED, params![queue, limit, budget.bytes]).await?;
        let mut row = rows.one()?;
        (row.int()?, row.int()?)
    } else {
        let found = cx.query(&LAPSED, params![queue, limit]).await?.map(|row| Ok((row.int()?, row.int()?)))?;
        let ids: Vec<_> = found.iter().take_while(|(_, bytes)| budget.take(*bytes)).map(|(id, _)| Some(*id)).collect();
        delete(cx, &ids).await?;
        (found.len() as i64, ids.len() as i64)
    };
    Ok(deleted < found || found == limit)
}

/// Finds jobs that have ended, for all of a queue's waiting callers at once. Each of those then reads its own result.
///
/// A shell asks after each wake. It names all the awaited jobs only as often as
/// [`between_full_looks_ms`](crate::timing::between_full_looks_ms) allows, since that costs more the more there are.
pub struct FindEnded {
    /// The queue.
    pub queue: Name,
    /// The jobs to ask about. `None` asks for the few that were acked last.
    pub ids: Option<Vec<i64>>,
}

impl Operation for FindEnded {
    type Output = Vec<i64>;
    const NAME: &'static str = "findEnded";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Vec<i64>> {
        let Some(ids) = &self.ids else {
            let statement = if self.queue.is_workflow() { &LAST_TO_EXPIRE } else { &LAST_TO_LAPSE };
            return cx.query(statement, params![&self.queue]).await?.ints();
        };
        let mut ended = Vec::new();
        for ids in ids.chunks(MAX_COUNT as usize) {
            let ids: Vec<_> = ids.iter().copied().map(Some).collect();
            ended.extend(cx.query(&ENDED, params![&ids]).await?.ints()?);
        }
        Ok(ended)
    }
}

/// Reads a job's result as JSON text, or `None` while the job is live.
pub struct ReadResult {
    /// The job's queue.
    pub queue: Name,
    /// The job's id.
    pub id: i64,
}

impl Operation for ReadResult {
    type Output = Option<String>;
    const NAME: &'static str = "waitFor";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Option<String>> {
        let id = self.id;
        let mut rows = cx.query(&READ, params![&self.queue, id]).await?;
        let mut row = rows.one()?;
        let result = row.maybe_text()?;
        let state = row.maybe_text()?;
        let ttl = row.maybe_int()?;
        let error = row.maybe_text()?;
        let (code, message) = match (state.as_deref(), ttl) {
            (None, _) if result.is_some() => return Ok(result),
            (None, _) => {
                (ErrorCode::JobGone, format!("job {id} was cancelled, never existed, or its result has lapsed"))
            }
            (_, None) => (ErrorCode::InvalidArgument, format!("job {id} keeps no result; give its queue a result TTL")),
            (Some(state), _) if state == StoredState::Dead.as_str() => {
                let error = quoted(&error.unwrap_or_default());
                (ErrorCode::JobDead, format!("job {id} went dead with {error}; redrive it to run it again"))
            }
            _ => return Ok(None),
        };
        Err(Error::new(code, message))
    }
}
