//! Jobs as JSON.

use quaystore::{JobInfo, JobRecord, JobState, JobStatus};
use serde::Serialize;

use crate::{
    payload::{self, Payload},
    time::{epoch_ms, millis},
};

/// An attempt budget, unless it has no limit.
pub fn budget(attempts: u32) -> Option<u32> {
    Some(attempts).filter(|budget| *budget < u32::MAX)
}

/// A job as JSON. Instants are epoch milliseconds, and durations are milliseconds.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fields<'a> {
    id: i64,
    state: Option<JobState>,
    attempts: u32,
    max_attempts: Option<u32>,
    priority: i64,
    key: Option<&'a str>,
    dedupe_key: Option<&'a str>,
    worker: Option<&'a str>,
    token: i64,
    enqueued_at: i64,
    scheduled_for: Option<i64>,
    run_at: i64,
    expires_at: Option<i64>,
    claimed_at: Option<i64>,
    claim_expires_at: Option<i64>,
    died_at: Option<i64>,
    visibility_timeout: i64,
    backoff_base: i64,
    backoff_max: i64,
    result_ttl: Option<i64>,
    dead_retention: Option<i64>,
    last_error: Option<&'a str>,
    meta: Option<Payload>,
    payload: Payload,
}

impl<'a> Fields<'a> {
    /// Takes them from `job`.
    pub fn of(job: &'a JobInfo) -> Self {
        Self {
            id: job.id(),
            state: Some(job.state()),
            attempts: job.attempts(),
            max_attempts: budget(job.max_attempts()),
            priority: job.priority(),
            key: job.key(),
            dedupe_key: job.dedupe_key(),
            worker: job.worker(),
            token: job.token(),
            enqueued_at: epoch_ms(job.enqueued_at()),
            scheduled_for: job.scheduled_for().map(epoch_ms),
            run_at: epoch_ms(job.run_at()),
            expires_at: job.expires_at().map(epoch_ms),
            claimed_at: job.claimed_at().map(epoch_ms),
            claim_expires_at: job.claim_expires_at().map(epoch_ms),
            died_at: job.died_at().map(epoch_ms),
            visibility_timeout: millis(job.visibility_timeout()),
            backoff_base: millis(job.backoff_base()),
            backoff_max: millis(job.backoff_max()),
            result_ttl: job.result_ttl().map(millis),
            dead_retention: job.dead_retention().map(millis),
            last_error: job.last_error(),
            meta: job.meta_text().map(payload::embed),
            payload: payload::embed(job.payload_text()),
        }
    }
}

/// The same, and what became of the job.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordFields<'a> {
    #[serde(flatten)]
    fields: Fields<'a>,
    status: JobStatus,
    finished_at: Option<i64>,
}

impl<'a> RecordFields<'a> {
    /// Takes them from `job`.
    pub fn of(job: &'a JobRecord) -> Self {
        let fields = Fields { state: job.state(), ..Fields::of(job.row()) };
        Self { fields, status: job.status(), finished_at: job.finished_at().map(epoch_ms) }
    }
}
