//! Reading jobs without claiming them.
//!
//! No index has a queue's jobs in order of id, since every enqueue and every ack would have to write it. A page can be
//! found by walking the table, which is quick where the queue's jobs lie close together, or by sorting all the queue's
//! ids, which is quick where it has few. `list` tries both with a growing allowance, and so costs about as much as
//! the cheaper one.

use super::{
    job::Job,
    lifecycle::{JobState, StoredState},
};
use crate::{
    Access, Context, Executor, Name, Operation, Result,
    limits::STEP_ROWS,
    number, sort,
    sql::{params, statement},
};

statement! {
    GET(queue, id)
    both: "SELECT {job_columns}, payload FROM quaystore_jobs WHERE id = :id AND queue = :queue"
}

statement! {
    /// The id of the job that is `rows` rows further on, if the table goes that far.
    WALK_END(after, rows)
    both: "SELECT id FROM quaystore_jobs WHERE id > :after ORDER BY id LIMIT 1 OFFSET :rows"
}

statement! {
    WALK(queue, after, until, limit, pending_only)
    both: "
        SELECT {job_columns}, payload FROM quaystore_jobs
        WHERE id > :after AND id <= :until AND queue = :queue
            AND (:pending_only = 0 OR state IN ('ready', 'waiting', 'held'))
        ORDER BY id LIMIT :limit"
}

statement! {
    /// Each job is in exactly one of these ranges of an index.
    SOME_IDS(queue, rows, ready, held, waiting, running, dead)
    both: "
        SELECT id FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_ready}
        WHERE queue = :queue AND state = 'ready' AND :ready = 1
        UNION ALL
        SELECT id FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_key}
        WHERE queue = :queue AND state = 'held' AND key IS NOT NULL AND :held = 1
        UNION ALL
        SELECT id FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_due}
        WHERE queue = :queue AND state = 'waiting' AND due_at IS NOT NULL AND :waiting = 1
        UNION ALL
        SELECT id FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_due}
        WHERE queue = :queue AND state = 'running' AND due_at IS NOT NULL AND :running = 1
        UNION ALL
        SELECT id FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_dead}
        WHERE queue = :queue AND died_at IS NOT NULL AND :dead = 1
        LIMIT :rows"
}

statement! {
    GET_EACH(ids, pending_only)
    both: "
        SELECT {job_columns}, payload FROM quaystore_jobs
        WHERE id = {sqlite :ids}{postgres ANY(:ids)} AND (:pending_only = 0 OR state IN ('ready', 'waiting', 'held'))"
}

statement! {
    LIST_PROCESSING(queue, after, limit)
    both: "
        SELECT {job_columns}, payload FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_due}
        WHERE queue = :queue AND state = 'running' AND due_at IS NOT NULL AND id > :after
        ORDER BY id LIMIT :limit"
}

statement! {
    LIST_DEAD(queue, after, limit)
    both: "
        SELECT {job_columns}, payload FROM quaystore_jobs {sqlite INDEXED BY quaystore_jobs_dead}
        WHERE queue = :queue AND died_at IS NOT NULL AND id > :after
        ORDER BY id LIMIT :limit"
}

/// Up to `rows` ids of the queue's jobs in `states`, in no order.
pub(super) async fn some_ids<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    states: &[StoredState],
    rows: i64,
) -> Result<Vec<i64>> {
    use StoredState::{Dead, Held, Ready, Running, Waiting};
    let [ready, held, waiting, running, dead] =
        [Ready, Held, Waiting, Running, Dead].map(|state| states.contains(&state));
    cx.query(&SOME_IDS, params![queue, rows, ready, held, waiting, running, dead]).await?.ints()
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
        let after = self.after.unwrap_or(0);
        let limit = number::count(self.limit.unwrap_or(100));
        let statement = match self.state {
            None | Some(JobState::Pending) => return self.find(cx, after, limit).await,
            Some(JobState::Processing) => &LIST_PROCESSING,
            Some(JobState::Dead) => &LIST_DEAD,
        };
        cx.query(statement, params![&self.queue, after, limit]).await?.map(Job::read)
    }
}

impl List {
    /// Finds a page of all jobs, or of pending ones, in whichever of the two ways gets there first.
    async fn find<E: Executor>(&self, cx: &mut Context<E>, mut after: i64, limit: i64) -> Result<Vec<Job>> {
        let pending_only = self.state.is_some();
        let mut jobs = Vec::new();
        let mut rows = STEP_ROWS.max(limit);
        loop {
            let until = cx.query(&WALK_END, params![after, rows]).await?.ints()?.pop();
            let wanted = limit - jobs.len() as i64;
            let params = params![&self.queue, after, until.unwrap_or(number::MAX), wanted, pending_only];
            jobs.extend(cx.query(&WALK, params).await?.map(Job::read)?);
            match until {
                Some(until) if (jobs.len() as i64) < limit => after = until,
                _ => return Ok(jobs),
            }

            let states = if pending_only { StoredState::PENDING } else { StoredState::ALL };
            let mut ids = some_ids(cx, &self.queue, states, rows).await?;
            if (ids.len() as i64) < rows {
                ids.retain(|id| *id > after);
                sort::ascending(&mut ids);
                // On Postgres a job may be acked before it is read, and a short page would be taken for the last.
                let mut rest = &ids[..];
                while (jobs.len() as i64) < limit && !rest.is_empty() {
                    let (next, later) = rest.split_at(rest.len().min(limit as usize - jobs.len()));
                    let next: Vec<_> = next.iter().copied().map(Some).collect();
                    jobs.extend(cx.query_each(&GET_EACH, params![&next, pending_only]).await?.map(Job::read)?);
                    rest = later;
                }
                sort::by_key(&mut jobs, |job| job.id);
                return Ok(jobs);
            }
            rows *= 4;
        }
    }
}
