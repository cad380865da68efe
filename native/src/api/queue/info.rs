//! A job's row, read-only.

use std::time::{Duration, SystemTime};

use quaystore_core::queue as rules;
use serde::de::DeserializeOwned;

use crate::{
    JobState, Result,
    runtime::{
        clock::{duration, instant},
        codec,
    },
};

/// A job as it was when read.
#[derive(Clone, PartialEq, Eq)]
pub struct JobInfo(pub(crate) rules::Job);

// By hand, to keep the payload out of logs.
impl std::fmt::Debug for JobInfo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let rules::Job { id, state, attempts, .. } = &self.0;
        f.debug_struct("JobInfo")
            .field("id", id)
            .field("state", state)
            .field("attempts", attempts)
            .finish_non_exhaustive()
    }
}

impl JobInfo {
    /// Its id, which is never reused.
    pub fn id(&self) -> i64 {
        self.0.id
    }

    /// Its state.
    pub fn state(&self) -> JobState {
        self.0.state
    }

    /// Its payload's JSON text, exactly as stored.
    pub fn payload_text(&self) -> &str {
        &self.0.payload
    }

    /// Its payload as a `T`.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T> {
        codec::decode(&self.0.payload)
    }

    /// The JSON text of the [meta](crate::Enqueue::meta) that it was enqueued with.
    pub fn meta_text(&self) -> Option<&str> {
        self.0.meta.as_deref()
    }

    /// That meta as an `M`.
    pub fn meta<M: DeserializeOwned>(&self) -> Result<Option<M>> {
        self.meta_text().map(|text| codec::from_json("the meta", text)).transpose()
    }

    /// How many claims count against its budget, the current one included.
    pub fn attempts(&self) -> u32 {
        self.0.attempts.try_into().unwrap_or(u32::MAX)
    }

    /// Its attempt budget; `u32::MAX` for no limit.
    pub fn max_attempts(&self) -> u32 {
        self.0.max_attempts.try_into().unwrap_or(u32::MAX)
    }

    /// Its priority.
    pub fn priority(&self) -> i64 {
        self.0.priority
    }

    /// The key that per-key controls go by.
    pub fn key(&self) -> Option<&str> {
        self.0.key.as_deref()
    }

    /// Its dedupe key.
    pub fn dedupe_key(&self) -> Option<&str> {
        self.0.dedupe_key.as_deref()
    }

    /// When it was enqueued.
    pub fn enqueued_at(&self) -> SystemTime {
        instant(self.0.enqueued_at)
    }

    /// When it is, or last was, ready.
    pub fn run_at(&self) -> SystemTime {
        instant(self.0.run_at)
    }

    /// When it can no longer be claimed.
    pub fn expires_at(&self) -> Option<SystemTime> {
        self.0.expires_at.map(instant)
    }

    /// The boundary of the schedule that enqueued it.
    pub fn scheduled_for(&self) -> Option<SystemTime> {
        self.0.scheduled_for.map(instant)
    }

    /// When it was last claimed.
    pub fn claimed_at(&self) -> Option<SystemTime> {
        self.0.claimed_at.map(instant)
    }

    /// The deadline of its claim, while it is processing.
    pub fn claim_expires_at(&self) -> Option<SystemTime> {
        self.0.claim_expires_at.map(instant)
    }

    /// The fencing token of its latest claim, which rises with each. The SQL function `ack` takes it.
    pub fn token(&self) -> i64 {
        self.0.token
    }

    /// The name of the worker that last claimed it.
    pub fn worker(&self) -> Option<&str> {
        self.0.worker.as_deref()
    }

    /// The error of its latest failure.
    pub fn last_error(&self) -> Option<&str> {
        self.0.last_error.as_deref()
    }

    /// When it went dead.
    pub fn died_at(&self) -> Option<SystemTime> {
        self.0.died_at.map(instant)
    }

    /// How long its claims last without a heartbeat.
    pub fn visibility_timeout(&self) -> Duration {
        duration(self.0.visibility_ms)
    }

    /// The longest delay before its first retry.
    pub fn backoff_base(&self) -> Duration {
        duration(self.0.backoff_base_ms)
    }

    /// The longest delay before any of its retries.
    pub fn backoff_max(&self) -> Duration {
        duration(self.0.backoff_max_ms)
    }

    /// How long its result will be kept.
    pub fn result_ttl(&self) -> Option<Duration> {
        self.0.result_ttl_ms.map(duration)
    }

    /// How long it will be kept once dead.
    pub fn dead_retention(&self) -> Option<Duration> {
        self.0.dead_retention_ms.map(duration)
    }
}
