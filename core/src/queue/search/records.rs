//! Reading what is known of jobs, whether they are live, dead or in the history.

use serde::Serialize;

use super::status::JobStatus;
use crate::{
    Access, Context, Executor, Name, Operation, Result,
    queue::{
        job::Job,
        record::notes::{META, PROGRESS},
    },
    sql::{as_list, params, statement},
};

statement! {
    /// It is one statement, so that an ack cannot fall between reading the jobs and reading the history.
    RECORDS(ids)
    both: "
        SELECT queue, died_at, state, due_at, attempts, follow_up, {job_columns}, payload
        FROM quaystore_jobs WHERE id = {sqlite :ids}{postgres ANY(:ids)}
        {added UNION ALL
            SELECT queue, finished_at, state, due_at, attempts, 0, {job_columns}, payload
            FROM quaystore_history WHERE id = {sqlite :ids}{postgres ANY(:ids)} AND due_at + 0 > :now}"
}

statement! {
    STATUSES(ids)
    both: "
        SELECT id, state, due_at, attempts, follow_up FROM quaystore_jobs WHERE id = {sqlite :ids}{postgres ANY(:ids)}
        {added UNION ALL
            SELECT id, state, due_at, attempts, 0 FROM quaystore_history
            WHERE id = {sqlite :ids}{postgres ANY(:ids)} AND due_at + 0 > :now}"
}

statement! {
    NOTES(id)
    both: "SELECT number, text, attempt, at, worker, stack FROM quaystore_job_notes WHERE job_id = :id ORDER BY number"
}

statement! {
    /// `+ 0` makes the planner find the result by its id.
    RESULT(id)
    both: "SELECT result FROM quaystore_results WHERE id = :id AND expires_at + 0 > :now"
}

statement! {
    RUN_ID(id)
    both: "SELECT id FROM quaystore_runs WHERE job_id = :id"
}

/// A job, and what became of it.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobRecord {
    /// Its row. Its `state` means nothing if it is in the history.
    pub job: Job,
    /// Its status.
    pub status: JobStatus,
    /// When it ended, unless it is live.
    pub finished_at: Option<i64>,
    /// Whether only the history has it.
    pub is_in_history: bool,
}

/// One attempt that failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[allow(missing_docs, reason = "each shell documents the fields that it exposes")]
pub struct Failure {
    pub attempt: i64,
    pub at: i64,
    pub worker: Option<String>,
    pub error: Option<String>,
    pub stack: Option<String>,
}

/// All that is known of one job.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "each shell documents the fields that it exposes")]
pub struct JobDetails {
    pub record: JobRecord,
    pub queue: String,
    pub outbox: bool,
    pub workflow: bool,
    pub run_id: Option<String>,
    pub failures: Vec<Failure>,
    /// JSON text, as is the result.
    pub progress: Option<String>,
    pub result: Option<String>,
    #[serde(skip)]
    pub(crate) stored_queue: Name,
}

/// Reads the jobs that there are of these, in no order, and each with its queue.
pub(super) async fn read_records<E: Executor>(
    cx: &mut Context<E>,
    ids: &[Option<i64>],
) -> Result<Vec<(Name, JobRecord)>> {
    let now = cx.now().await?;
    cx.query_each(&RECORDS, params![ids]).await?.map(|row| {
        let queue = row.name()?;
        let finished_at = row.maybe_int()?;
        let (state, status) = JobStatus::read(row, now)?;
        Ok((queue, JobRecord { job: Job::read(row)?, status, finished_at, is_in_history: state.is_none() }))
    })
}

/// The status of each of these jobs that there is, in no order.
pub(crate) async fn read_statuses<E: Executor>(cx: &mut Context<E>, ids: &[i64]) -> Result<Vec<(i64, JobStatus)>> {
    let now = cx.now().await?;
    cx.query_each(&STATUSES, params![&as_list(ids)]).await?.map(|row| Ok((row.int()?, JobStatus::read(row, now)?.1)))
}

/// Reads the job with this id, in whichever queue it is.
pub struct ReadJob(pub i64);

impl Operation for ReadJob {
    type Output = Option<JobDetails>;
    const NAME: &'static str = "job";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Option<JobDetails>> {
        let id = self.0;
        let Some((queue, record)) = read_records(cx, &[Some(id)]).await?.pop() else { return Ok(None) };
        let mut details = JobDetails {
            record,
            queue: queue.given().to_owned(),
            outbox: queue.is_outbox(),
            workflow: queue.is_workflow(),
            run_id: None,
            failures: Vec::new(),
            progress: None,
            result: None,
            stored_queue: queue,
        };
        if details.record.status == JobStatus::Done {
            details.result = cx.query(&RESULT, params![id]).await?.map(|row| row.text())?.pop();
        }
        if !cx.inputs.has_additions {
            return Ok(Some(details));
        }
        if details.workflow {
            details.run_id = cx.query(&RUN_ID, params![id]).await?.map(|row| row.text())?.pop();
        }
        for mut row in cx.query(&NOTES, params![id]).await?.iter() {
            let number = row.int()?;
            let text = row.maybe_text()?;
            match number {
                META => {}
                PROGRESS => details.progress = text,
                _ => details.failures.push(Failure {
                    error: text,
                    attempt: row.int()?,
                    at: row.int()?,
                    worker: row.maybe_text()?,
                    stack: row.maybe_text()?,
                }),
            }
        }
        Ok(Some(details))
    }
}
