//! A job as users see it, and the proof of a claim on it.

use std::str::FromStr;

use serde::{Deserialize, Serialize, ser::SerializeTuple};

use crate::{Error, Result, error::quoted, sql::Row};

/// Where a job is in its life. An acked job is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum JobState {
    /// Waiting to be claimed, now or later.
    Pending,
    /// Claimed.
    Processing,
    /// Failed or expired, and kept for inspection and redrive.
    Dead,
}

impl FromStr for JobState {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "pending" => Ok(Self::Pending),
            "processing" => Ok(Self::Processing),
            "dead" => Ok(Self::Dead),
            _ => Err(Error::invalid(format!("{} is no state; use pending, processing or dead", quoted(text)))),
        }
    }
}

/// A copy of a job's row. Instants are epoch milliseconds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each shell documents the fields that it exposes")]
pub struct Job {
    pub id: i64,
    pub state: JobState,
    pub token: i64,
    pub attempts: i64,
    pub max_attempts: i64,
    pub priority: i64,
    pub run_at: i64,
    pub enqueued_at: i64,
    pub visibility_ms: i64,
    pub backoff_base_ms: i64,
    pub backoff_max_ms: i64,
    pub result_ttl_ms: Option<i64>,
    pub dead_retention_ms: Option<i64>,
    pub expires_at: Option<i64>,
    pub scheduled_for: Option<i64>,
    pub claimed_at: Option<i64>,
    pub claim_expires_at: Option<i64>,
    pub died_at: Option<i64>,
    pub key: Option<String>,
    pub dedupe_key: Option<String>,
    pub worker: Option<String>,
    pub last_error: Option<String>,
    pub payload: String,
}

// As an array in the order of the fields: thousands cross to JavaScript per batch, and names would be most of it.
impl Serialize for Job {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut row = serializer.serialize_tuple(23)?;
        row.serialize_element(&self.id)?;
        row.serialize_element(&self.state)?;
        let counts = [self.token, self.attempts, self.max_attempts, self.priority, self.run_at, self.enqueued_at];
        let spans = [self.visibility_ms, self.backoff_base_ms, self.backoff_max_ms];
        counts.iter().chain(&spans).try_for_each(|number| row.serialize_element(number))?;
        let kept = [self.result_ttl_ms, self.dead_retention_ms];
        let times = [self.expires_at, self.scheduled_for, self.claimed_at, self.claim_expires_at, self.died_at];
        kept.iter().chain(&times).try_for_each(|number| row.serialize_element(number))?;
        let texts = [&self.key, &self.dedupe_key, &self.worker, &self.last_error];
        texts.iter().try_for_each(|text| row.serialize_element(text))?;
        row.serialize_element(&self.payload)?;
        row.end()
    }
}

/// SQL for a job's [`JobState`], as its place in that list.
macro_rules! shown_state {
    () => {
        "CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END"
    };
}

/// SQL for the columns that [`Job::read`] takes.
macro_rules! job_columns {
    () => {
        concat! { " id, ", $crate::queue::job::shown_state!(), ", token, attempts, max_attempts,
            priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms,
            dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END,
            died_at, key, dedupe_key, worker, last_error, payload "
        }
    };
}

pub(crate) use {job_columns, shown_state};

impl Job {
    pub(crate) fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self {
            id: row.int()?,
            state: match row.int()? {
                0 => JobState::Pending,
                1 => JobState::Processing,
                _ => JobState::Dead,
            },
            token: row.int()?,
            attempts: row.int()?,
            max_attempts: row.int()?,
            priority: row.int()?,
            run_at: row.int()?,
            enqueued_at: row.int()?,
            visibility_ms: row.int()?,
            backoff_base_ms: row.int()?,
            backoff_max_ms: row.int()?,
            result_ttl_ms: row.maybe_int()?,
            dead_retention_ms: row.maybe_int()?,
            expires_at: row.maybe_int()?,
            scheduled_for: row.maybe_int()?,
            claimed_at: row.maybe_int()?,
            claim_expires_at: row.maybe_int()?,
            died_at: row.maybe_int()?,
            key: row.maybe_text()?,
            dedupe_key: row.maybe_text()?,
            worker: row.maybe_text()?,
            last_error: row.maybe_text()?,
            payload: row.text()?,
        })
    }

    /// The claim that this copy came with. `controlled` is whether the queue had controls then.
    pub(crate) fn claim(&self, controlled: bool) -> Claim {
        Claim {
            id: self.id,
            token: self.token,
            lease_ms: self.visibility_ms,
            retry_within_ms: (self.attempts < self.max_attempts).then(|| super::retry::longest_delay_ms(self)),
            keeps_result: self.result_ttl_ms.is_some(),
            awaited: controlled || self.dedupe_key.is_some() || self.result_ttl_ms.is_some(),
            first_deadline: self.claim_expires_at,
        }
    }
}

/// What settling a claim needs to know. None of it changes while the claim is valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Claim {
    /// The job's id.
    pub id: i64,
    /// Which of the job's claims this is. It rises with each and is never refunded.
    pub token: i64,
    /// How long a heartbeat extends it.
    pub(crate) lease_ms: i64,
    /// The longest backoff before the next attempt, or `None` on the last.
    pub(crate) retry_within_ms: Option<i64>,
    /// Whether an ack stores a result.
    pub keeps_result: bool,
    /// Whether anyone may be waiting for this job to end.
    pub(crate) awaited: bool,
    /// Its deadline before any heartbeat.
    pub(crate) first_deadline: Option<i64>,
}

// As an array too, which the derived `Deserialize` also reads.
impl Serialize for Claim {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.id, self.token, self.lease_ms, self.retry_within_ms, self.keeps_result, self.awaited, self.first_deadline)
            .serialize(serializer)
    }
}
