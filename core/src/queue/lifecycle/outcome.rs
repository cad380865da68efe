//! The four ways in which a claim's holder can end it.

use serde::{Deserialize, Serialize};

use super::claim_guard::Claim;
use crate::{ErrorText, Payload};

/// How a claim ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// Done, perhaps with a result.
    Ack(Option<Payload>),
    /// Failed for now. Runs again after the delay or a backoff, or goes dead if out of attempts.
    Retry(Option<ErrorText>, Option<i64>),
    /// Failed for good.
    Fail(Option<ErrorText>),
    /// Not attempted. Pending again, now or after the delay, with the attempt refunded.
    Release(Option<i64>),
}

impl Outcome {
    /// The name of the method that gives this outcome.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Ack(_) => "ack",
            Self::Retry(..) => "retry",
            Self::Fail(_) => "fail",
            Self::Release(_) => "release",
        }
    }

    /// Its error, if it has one.
    pub(crate) fn error_mut(&mut self) -> Option<&mut ErrorText> {
        match self {
            Self::Retry(error, _) | Self::Fail(error) => error.as_mut(),
            Self::Ack(_) | Self::Release(_) => None,
        }
    }

    /// The size of its result or its error.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Ack(Some(result)) => result.as_str().len(),
            Self::Retry(Some(error), _) | Self::Fail(Some(error)) => {
                error.as_str().len() + error.stack().map_or(0, str::len)
            }
            _ => 0,
        }
    }
}

/// A claim and its end.
pub type Settlement = (Claim, Outcome);
