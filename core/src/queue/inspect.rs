//! Reading jobs without claiming them.

use super::{job::Job, lifecycle::JobState};
use crate::{
    Access, Context, Executor, Name, Operation, Result, number,
    sql::{params, statement},
};

statement! {
    GET(queue, id)
    both: "SELECT {job_columns} FROM quaystore_jobs WHERE id = :id AND queue = :queue"
}

statement! {
    /// This walks the table by id. An index for it would be written by every enqueue and every ack.
    LIST(queue, after, limit, pending_only)
    both: "
        SELECT {job_columns} FROM quaystore_jobs
        WHERE id > :after AND queue = :queue AND (:pending_only = 0 OR state IN ('ready', 'waiting', 'held'))
        ORDER BY id LIMIT :limit"
}

statement! {
    LIST_PROCESSING(queue, after, limit)
    both: "
        SELECT {job_columns} FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_due}
        WHERE queue = :queue AND state = 'running' AND due_at IS NOT NULL AND id > :after
        ORDER BY id LIMIT :limit"
}

statement! {
    LIST_DEAD(queue, after, limit)
    both: "
        SELECT {job_columns} FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_dead}
        WHERE queue = :queue AND died_at IS NOT NULL AND id > :after
        ORDER BY id LIMIT :limit"
}

/// Reads one live or dead job.
pub struct Get {
    /// The job's queue.
    pub queue: Name,
    /// The job's id.
    pub id: i64,
}

impl Operation for Get {
    type Output = Option<Job>;
    const NAME: &'static str = "get";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Option<Job>> {
        Ok(cx.query(&GET, params![&self.queue, self.id]).await?.map(Job::read)?.pop())
    }
}

/// Reads a page of jobs in order of id.
pub struct List {
    /// The queue.
    pub queue: Name,
    /// Only jobs in this state.
    pub state: Option<JobState>,
    /// Only jobs with a higher id.
    pub after: Option<i64>,
    /// How many at most: 100 by default.
    pub limit: Option<i64>,
}

impl Operation for List {
    type Output = Vec<Job>;
    const NAME: &'static str = "list";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Vec<Job>> {
        let statement = match self.state {
            None | Some(JobState::Pending) => &LIST,
            Some(JobState::Processing) => &LIST_PROCESSING,
            Some(JobState::Dead) => &LIST_DEAD,
        };
        let limit = number::count(self.limit.unwrap_or(100));
        let params = params![&self.queue, self.after.unwrap_or(0), limit, self.state.is_some()];
        cx.query(statement, params).await?.map(Job::read)
    }
}
