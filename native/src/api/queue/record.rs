//! What became of a job.

use std::{ops::Deref, time::SystemTime};

use quaystore_core::queue as rules;

use super::info::JobInfo;
use crate::{
    JobState, JobStatus,
    api::{call::Call, store::Store},
    runtime::clock::instant,
};

impl Store {
    /// Reads all that is known of a job, in whichever queue it is. One that has been acked or cancelled is known only
    /// to a queue with [history](crate::Configure::history).
    pub fn job(&self, id: i64) -> Call<Option<JobDetails>> {
        self.route().call_mapped(Ok(rules::ReadJob(id)), |details| details.map(JobDetails::new))
    }
}

/// A job that a search found. It has all the methods of a [`JobInfo`].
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
}

impl Deref for JobRecord {
    type Target = JobInfo;

    fn deref(&self) -> &JobInfo {
        &self.info
    }
}

/// What [`Store::job`] gives. It has all the methods of a [`JobRecord`].
#[derive(Clone)]
pub struct JobDetails {
    record: JobRecord,
    queue: String,
    outbox: bool,
    workflow: bool,
    failures: Vec<JobFailure>,
    progress: Option<String>,
    result: Option<String>,
}

impl JobDetails {
    fn new(
        rules::JobDetails { record, queue, outbox, workflow, failures, progress, result, .. }: rules::JobDetails,
    ) -> Self {
        let failures = failures.into_iter().map(JobFailure).collect();
        Self { record: JobRecord::new(record), queue, outbox, workflow, failures, progress, result }
    }

    /// The name of its queue or outbox.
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

    /// Its attempts that failed, oldest first: the first, and the latest 19.
    pub fn failures(&self) -> &[JobFailure] {
        &self.failures
    }

    /// The JSON text of its latest [progress](crate::Job::set_progress).
    pub fn progress_text(&self) -> Option<&str> {
        self.progress.as_deref()
    }

    /// The JSON text of its result, while its result TTL keeps that.
    pub fn result_text(&self) -> Option<&str> {
        self.result.as_deref()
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
