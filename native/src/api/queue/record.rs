//! What became of a job.

use std::{
    ops::Deref,
    time::{Duration, SystemTime},
};

use quaystore_core::queue as rules;
use serde::de::DeserializeOwned;

use super::info::JobInfo;
use crate::{
    JobState, JobStatus, Result,
    api::{call::Call, store::Store},
    runtime::{clock::instant, codec},
};

impl Store {
    /// Reads all that is known of a job, in whichever queue it is. One that has been acked or cancelled is known only
    /// to a queue with [history](crate::Configure::history).
    pub fn job(&self, id: i64) -> Call<Option<JobDetails>> {
        self.route().call_mapped(Ok(rules::ReadJob(id)), |details| details.map(JobDetails::new))
    }
}

/// A job that a search found. Unlike a [`JobInfo`], it may have finished.
#[derive(Clone, Debug)]
pub struct JobRecord {
    info: JobInfo,
    status: JobStatus,
    finished_at: Option<i64>,
    is_in_history: bool,
}

impl JobRecord {
    pub(super) fn new(rules::JobRecord { job, status, finished_at, is_in_history }: rules::JobRecord) -> Self {
        Self { info: JobInfo(job), status, finished_at, is_in_history }
    }

    /// What it was doing, what it waited for, or how it ended.
    pub fn status(&self) -> JobStatus {
        self.status
    }

    /// Its state, unless only the history has it.
    pub fn state(&self) -> Option<JobState> {
        (!self.is_in_history).then(|| self.info.state())
    }

    /// When it ended, unless it is live.
    pub fn finished_at(&self) -> Option<SystemTime> {
        self.finished_at.map(instant)
    }

    /// For the command: its row, whose state means nothing if only the history has the job.
    #[cfg(feature = "cli")]
    #[doc(hidden)]
    pub fn row(&self) -> &JobInfo {
        &self.info
    }
}

/// Gives a record the readers of a [`JobInfo`]. It is not `Deref`, which would pass a job that has finished for a
/// `JobInfo`, whose state would then be false.
macro_rules! as_job_info {
    ($($method:ident$(<$decoded:ident>)? -> $type:ty,)+) => {
        impl JobRecord {
            $(#[doc = concat!("As [`JobInfo::", stringify!($method), "`].")]
            pub fn $method$(<$decoded: DeserializeOwned>)?(&self) -> $type {
                self.info.$method()
            })+
        }
    };
}

as_job_info! {
    id -> i64,
    payload_text -> &str,
    decode<T> -> Result<T>,
    meta_text -> Option<&str>,
    meta<M> -> Result<Option<M>>,
    attempts -> u32,
    max_attempts -> u32,
    priority -> i64,
    key -> Option<&str>,
    dedupe_key -> Option<&str>,
    enqueued_at -> SystemTime,
    run_at -> SystemTime,
    expires_at -> Option<SystemTime>,
    scheduled_for -> Option<SystemTime>,
    claimed_at -> Option<SystemTime>,
    claim_expires_at -> Option<SystemTime>,
    token -> i64,
    worker -> Option<&str>,
    last_error -> Option<&str>,
    died_at -> Option<SystemTime>,
    visibility_timeout -> Duration,
    backoff_base -> Duration,
    backoff_max -> Duration,
    result_ttl -> Option<Duration>,
    dead_retention -> Option<Duration>,
}

/// What [`Store::job`] gives. It has all the methods of a [`JobRecord`].
#[derive(Clone)]
pub struct JobDetails {
    record: JobRecord,
    queue: String,
    outbox: bool,
    workflow: bool,
    run_id: Option<String>,
    failures: Vec<JobFailure>,
    progress: Option<String>,
    result: Option<String>,
}

impl JobDetails {
    fn new(
        rules::JobDetails { record, queue, outbox, workflow, run_id, failures, progress, result, .. }: rules::JobDetails,
    ) -> Self {
        let failures = failures.into_iter().map(JobFailure).collect();
        Self { record: JobRecord::new(record), queue, outbox, workflow, run_id, failures, progress, result }
    }

    /// The name of its queue, outbox or workflow.
    pub fn queue(&self) -> &str {
        &self.queue
    }

    /// Whether that is an outbox.
    pub fn outbox(&self) -> bool {
        self.outbox
    }

    /// Whether it is a workflow, so that this is the job of a run.
    pub fn workflow(&self) -> bool {
        self.workflow
    }

    /// The id of that run.
    pub fn run_id(&self) -> Option<&str> {
        self.run_id.as_deref()
    }

    /// Its attempts that failed, oldest first: the first, and the latest 19.
    pub fn failures(&self) -> &[JobFailure] {
        &self.failures
    }

    /// The JSON text of its latest [progress](crate::Job::set_progress).
    pub fn progress_text(&self) -> Option<&str> {
        self.progress.as_deref()
    }

    /// That progress as a `P`.
    pub fn progress<P: DeserializeOwned>(&self) -> Result<Option<P>> {
        self.progress_text().map(|text| codec::from_json("the progress", text)).transpose()
    }

    /// The JSON text of its result, while its result TTL keeps that.
    pub fn result_text(&self) -> Option<&str> {
        self.result.as_deref()
    }

    /// That result as an `R`.
    pub fn result<R: DeserializeOwned>(&self) -> Result<Option<R>> {
        self.result_text().map(|text| codec::from_json("the result", text)).transpose()
    }
}

impl Deref for JobDetails {
    type Target = JobRecord;

    fn deref(&self) -> &JobRecord {
        &self.record
    }
}

// By hand, to keep results and errors out of logs.
impl std::fmt::Debug for JobDetails {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("JobDetails").field("queue", &self.queue).field("record", &self.record).finish_non_exhaustive()
    }
}

/// One attempt that failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobFailure(rules::Failure);

impl JobFailure {
    /// Which attempt it was. A redrive starts the count again.
    pub fn attempt(&self) -> u32 {
        self.0.attempt.try_into().unwrap_or(u32::MAX)
    }

    /// When it failed.
    pub fn at(&self) -> SystemTime {
        instant(self.0.at)
    }

    /// The worker's name, or else its host and process. One that vanished is known only if it had a name.
    pub fn worker(&self) -> Option<&str> {
        self.0.worker.as_deref()
    }

    /// Its error, if it was given one.
    pub fn error(&self) -> Option<&str> {
        self.0.error.as_deref()
    }

    /// Where a JavaScript handler threw it.
    pub fn stack(&self) -> Option<&str> {
        self.0.stack.as_deref()
    }
}
