//! The options that are stamped on each job, and where their values come from.

use serde::{Deserialize, Serialize};

use crate::{
    Name, Result,
    number::{not_negative, positive},
    sql::{Param, Row},
};

/// The options of a queue handle. What is unset falls to the stored settings, then the defaults.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct QueueOptions {
    /// How many claims a job gets.
    pub max_attempts: Option<i64>,
    /// How long a claim lasts without a heartbeat.
    pub visibility_ms: Option<i64>,
    /// The first retry's longest delay.
    pub backoff_base_ms: Option<i64>,
    /// The longest delay of any retry.
    pub backoff_max_ms: Option<i64>,
    /// How long an acked job's result is kept.
    pub result_ttl_ms: Option<i64>,
    /// How long a dead job is kept.
    pub dead_retention_ms: Option<i64>,
}

impl QueueOptions {
    pub(crate) fn checked(self) -> Result<Self> {
        let check = |rule: fn(&str, i64) -> Result<i64>, what, value: Option<i64>| {
            value.map(|value| rule(what, value)).transpose()
        };
        Ok(Self {
            max_attempts: check(positive, "max attempts", self.max_attempts)?,
            visibility_ms: check(positive, "the visibility timeout", self.visibility_ms)?,
            backoff_base_ms: check(not_negative, "the backoff base", self.backoff_base_ms)?,
            backoff_max_ms: check(not_negative, "the backoff maximum", self.backoff_max_ms)?,
            result_ttl_ms: check(positive, "the result TTL", self.result_ttl_ms)?,
            dead_retention_ms: check(positive, "the dead retention", self.dead_retention_ms)?,
        })
    }

    pub(crate) fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self {
            max_attempts: row.maybe_int()?,
            visibility_ms: row.maybe_int()?,
            backoff_base_ms: row.maybe_int()?,
            backoff_max_ms: row.maybe_int()?,
            result_ttl_ms: row.maybe_int()?,
            dead_retention_ms: row.maybe_int()?,
        })
    }

    /// `params`, followed by these options in the order of their fields.
    pub(crate) fn appended_to<'a>(&self, params: &[Param<'a>]) -> Vec<Param<'a>> {
        let options = [
            self.max_attempts,
            self.visibility_ms,
            self.backoff_base_ms,
            self.backoff_max_ms,
            self.result_ttl_ms,
            self.dead_retention_ms,
        ];
        params.iter().copied().chain(options.map(Param::Int)).collect()
    }
}

/// What a workflow's handle stamps on its runs: their retention, and their version as JSON text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunStamps(pub(crate) Option<i64>, pub(crate) Option<String>);

/// A queue, an outbox or a workflow, with its handle's options.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Queue {
    /// The stored name.
    pub name: Name,
    pub(crate) options: QueueOptions,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) runs: Option<RunStamps>,
}

impl Queue {
    /// Checks the options.
    pub fn new(name: Name, options: QueueOptions) -> Result<Self> {
        Ok(Self { name, options: options.checked()?, runs: None })
    }
}
