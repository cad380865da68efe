//! A job as users see it, and the proof of a claim on it.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, error::quoted, sql::Row};

/// Where a job is in its life. An acked job is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// Waiting to be claimed, now or later.
    Pending,
    /// Claimed.
    Processing,
    /// Failed or expired, and kept for inspection and redrive.
    Dead,
}

impl FromStr for State {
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "each shell documents the fields that it exposes")]
pub struct Job {
    pub id: i64,
    pub state: State,
    pub token: i64,
    pub attempts: i64,
    pub max_attempts: i64,
    pub priority: i64,
    pub run_at: i64,
    pub enqueued_at: i64,
    #[serde(rename = "visibilityTimeout")]
    pub visibility_ms: i64,
    #[serde(rename = "backoffBase")]
    pub backoff_base_ms: i64,
    #[serde(rename = "backoffMax")]
    pub backoff_max_ms: i64,
    #[serde(rename = "resultTtl")]
    pub result_ttl_ms: Option<i64>,
    #[serde(rename = "deadRetention")]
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
    #[serde(rename = "payloadText")]
    pub payload: String,
}

/// SQL for the columns that [`Job::read`] takes.
macro_rules! job_columns {
    () => {
        " id, CASE state WHEN 'running' THEN 1 WHEN 'dead' THEN 2 ELSE 0 END, token, attempts, max_attempts,
          priority, run_at, enqueued_at, visibility_ms, backoff_base_ms, backoff_max_ms, result_ttl_ms,
          dead_retention_ms, expires_at, scheduled_for, claimed_at, CASE state WHEN 'running' THEN due_at END,
          died_at, key, dedupe_key, worker, last_error, payload "
    };
}

pub(crate) use job_columns;

impl Job {
    pub(crate) fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self {
            id: row.int()?,
            state: match row.int()? {
                0 => State::Pending,
                1 => State::Processing,
                _ => State::Dead,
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
}

// As an array, which the derived `Deserialize` reads too: thousands cross to JavaScript per batch.
impl Serialize for Claim {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.id, self.token, self.lease_ms, self.retry_within_ms, self.keeps_result, self.awaited)
            .serialize(serializer)
    }
}
