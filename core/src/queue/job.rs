//! A job's row.

use serde::{Serialize, ser::SerializeTuple};

use super::lifecycle::{Claim, JobState, backoff};
use crate::{Result, sql::Row};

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
    /// JSON text, as is the payload.
    pub meta: Option<String>,
    pub payload: String,
}

// As an array in the order of the fields: thousands cross to JavaScript per batch, and names would be most of it.
impl Serialize for Job {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut row = serializer.serialize_tuple(23 + usize::from(self.meta.is_some()))?;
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
        // It comes last, and only if there is one, so that version 0.1 finds the rest in their places.
        self.meta.iter().try_for_each(|meta| row.serialize_element(meta))?;
        row.end()
    }
}

impl Job {
    /// Reads the fragment `job_columns`, and then the payload.
    pub(crate) fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self {
            id: row.int()?,
            state: JobState::from_code(row.int()?),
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
            meta: row.maybe_text()?,
            payload: row.text()?,
        })
    }

    /// How long it had been ready when it was last claimed.
    pub(crate) fn waited_ms(&self) -> i64 {
        self.claimed_at.map_or(0, |at| at - self.run_at.max(self.enqueued_at))
    }

    /// The claim that this copy came with. `controlled` is whether the queue had controls then.
    pub(crate) fn claim(&self, controlled: bool) -> Claim {
        debug_assert_eq!(self.state, JobState::Processing);
        let has_attempts_left = self.attempts < self.max_attempts;
        let longest_delay_ms = backoff::longest_delay_ms(self.attempts, self.backoff_base_ms, self.backoff_max_ms);
        Claim {
            id: self.id,
            token: self.token,
            lease_ms: self.visibility_ms,
            retry_within_ms: has_attempts_left.then_some(longest_delay_ms),
            keeps_result: self.result_ttl_ms.is_some(),
            awaited: controlled || self.dedupe_key.is_some() || self.result_ttl_ms.is_some(),
            first_deadline: self.claim_expires_at,
        }
    }
}
