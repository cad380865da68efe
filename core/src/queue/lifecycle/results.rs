//! The results of acked jobs.

use super::state::StoredState;
use crate::{
    Access, Context, Error, ErrorCode, Executor, Name, Operation, Result,
    error::quoted,
    sql::{params, statement},
};

statement! {
    DELETE_LAPSED(queue)
    sqlite: "
        DELETE FROM quaystore_results INDEXED BY quaystore_results_expiry WHERE queue = :queue AND expires_at <= :now"
    postgres: "
        DELETE FROM quaystore_results WHERE id = ANY(ARRAY(
            SELECT id FROM quaystore_results WHERE queue = :queue AND expires_at <= :now FOR UPDATE SKIP LOCKED))"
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

pub(crate) async fn delete_lapsed<E: Executor>(cx: &mut Context<E>, queue: &Name) -> Result<()> {
    cx.execute(&DELETE_LAPSED, params![queue]).await.map(drop)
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
