//! Jobs, as the page gets them.

use serde::Serialize;

use super::{
    subject::Subject,
    texts::{RedactField, Shown, Texts},
};
use crate::{
    Name,
    queue::{self, JobRecord, JobStatus},
};

/// As much of each text as a list gets. It has room for the 200 characters by which errors are grouped.
pub(super) const PREVIEW_BYTES: usize = 800;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Job {
    id: i64,
    status: JobStatus,
    attempts: i64,
    max_attempts: i64,
    priority: i64,
    enqueued_at: i64,
    run_at: i64,
    claimed_at: Option<i64>,
    claim_expires_at: Option<i64>,
    expires_at: Option<i64>,
    finished_at: Option<i64>,
    is_in_history: bool,
    worker: Option<String>,
    key: Option<Shown>,
    dedupe_key: Option<Shown>,
    error: Option<Shown>,
    payload: Option<Shown>,
    meta: Option<Shown>,
}

#[derive(Serialize)]
pub(super) struct JobPage {
    rows: Vec<Job>,
    cursor: Option<String>,
}

#[derive(Serialize)]
struct Failure {
    attempt: i64,
    at: i64,
    worker: Option<String>,
    error: Option<Shown>,
    stack: Option<Shown>,
}

#[derive(Serialize)]
pub(super) struct JobDetails {
    subject: Subject,
    job: Job,
    progress: Option<Shown>,
    result: Option<Shown>,
    failures: Vec<Failure>,
}

fn job(queue: &Name, JobRecord { job, status, finished_at, is_in_history }: JobRecord, texts: &mut Texts) -> Job {
    Job {
        id: job.id,
        status,
        attempts: job.attempts,
        max_attempts: job.max_attempts,
        priority: job.priority,
        enqueued_at: job.enqueued_at,
        run_at: job.run_at,
        claimed_at: job.claimed_at,
        claim_expires_at: job.claim_expires_at,
        expires_at: job.expires_at,
        finished_at,
        is_in_history,
        worker: job.worker,
        key: texts.add(queue, RedactField::Key, job.key),
        dedupe_key: texts.add(queue, RedactField::Key, job.dedupe_key),
        error: texts.add(queue, RedactField::Error, job.last_error),
        payload: texts.add(queue, RedactField::Payload, Some(job.payload)),
        meta: texts.add(queue, RedactField::Meta, job.meta),
    }
}

pub(super) fn page(queue: &Name, queue::Page { jobs, cursor }: queue::Page, texts: &mut Texts) -> JobPage {
    texts.cut_at(PREVIEW_BYTES);
    JobPage { rows: jobs.into_iter().map(|record| job(queue, record, texts)).collect(), cursor }
}

pub(super) fn details(details: queue::JobDetails, texts: &mut Texts) -> JobDetails {
    let queue = &details.stored_queue;
    let mut failures = Vec::new();
    for queue::Failure { attempt, at, worker, error, stack } in details.failures {
        let error = texts.add(queue, RedactField::Error, error);
        failures.push(Failure { attempt, at, worker, error, stack: texts.add(queue, RedactField::Stack, stack) });
    }
    JobDetails {
        subject: Subject::of(queue),
        job: job(queue, details.record, texts),
        progress: texts.add(queue, RedactField::Progress, details.progress),
        result: texts.add(queue, RedactField::Result, details.result),
        failures,
    }
}
