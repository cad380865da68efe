//! A step's options and its error, and what its body gets.

use std::{fmt, time::Duration};

use tokio_util::sync::CancellationToken;

use crate::{api::queue::budget, runtime::clock::millis};

/// A step's options.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct StepOptions {
    pub(super) max_attempts: Option<i64>,
    pub(super) timeout_ms: Option<i64>,
}

impl StepOptions {
    /// Options with nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many attempts it gets; `u32::MAX` for no limit. The default is 3.
    pub fn max_attempts(self, attempts: u32) -> Self {
        Self { max_attempts: Some(budget(attempts)), ..self }
    }

    /// How long each attempt may run. Then it is signalled, its future is dropped, and it fails. A transaction takes none.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout_ms: Some(millis(timeout)), ..self }
    }
}

/// What the body of a step gets.
#[derive(Clone, Debug)]
pub struct StepContext {
    pub(super) idempotency_key: String,
    pub(super) attempt: i64,
    pub(super) signal: CancellationToken,
}

impl StepContext {
    /// The same for every attempt of this step, and different for every other step of any run. Give it to other systems.
    pub fn idempotency_key(&self) -> &str {
        &self.idempotency_key
    }

    /// Which attempt this is. One that a crash cut short does not count.
    pub fn attempt(&self) -> u32 {
        self.attempt.try_into().unwrap_or(u32::MAX)
    }

    /// Completes when the body should give up: it has timed out, the run was cancelled or taken over, or the worker's
    /// time to stop has run out.
    ///
    /// Cancel-safe.
    pub async fn cancelled(&self) {
        self.signal.cancelled().await;
    }
}

/// The final error of a step or a child. It is made from the journal, on the first pass too, so it has the message of
/// what was returned but not its type.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StepError {
    /// The name of the call.
    pub step: String,
    /// The error's text, with its causes.
    pub message: String,
}

impl fmt::Display for StepError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for StepError {}
