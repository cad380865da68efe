//! What becomes of a job once its handler has ended.

use crate::{ErrorText, Payload, Result, queue::Outcome};

/// How many errors of a chain of causes are looked at. A chain may be a circle.
pub const MAX_CAUSES: usize = 16;

const UNDONE: &str = "the transaction in which the handler settled the job was rolled back";

/// How a handler ended.
#[derive(Clone, Debug)]
pub enum Ending {
    /// It returned. This is its result if the job keeps one, or the reason why that cannot be stored.
    Returned(Result<Option<Payload>>),
    /// It threw, returned an error or panicked.
    Threw(ErrorText),
    /// It failed in a way that no retry can mend: with a permanent error, or on a payload that cannot be decoded.
    Permanent(ErrorText),
    /// It was never called, or was given up on.
    NotRun,
}

/// Whether a handler has settled its job itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Settled {
    /// It has not tried to.
    No,
    /// It has tried to, and that may have landed.
    Maybe,
    /// It has, inside somebody else's transaction, whose end we do not see.
    Provisionally,
    /// It has, and got an answer.
    Yes,
}

impl Ending {
    /// What to settle the job with, if anything. The claim guard refuses it if the handler's own settlement landed.
    pub fn outcome(self, settled: Settled) -> Option<Outcome> {
        Some(match (self, settled) {
            (_, Settled::Yes) => return None,
            // If that transaction rolled back, an ack would lose the job's effects, or its retry.
            (Self::Returned(_), Settled::Provisionally) => Outcome::Retry(Some(ErrorText::new(UNDONE)), None),
            (Self::Returned(Ok(result)), _) => Outcome::Ack(result),
            // Its work is done, so it must not be done again.
            (Self::Returned(Err(error)), _) => Outcome::Fail(Some(ErrorText::new(&error.to_string()))),
            (Self::Threw(error), _) => Outcome::Retry(Some(error), None),
            (Self::Permanent(error), _) => Outcome::Fail(Some(error)),
            (Self::NotRun, _) => Outcome::Release(None),
        })
    }
}

/// Joins the message of an error with those of its causes, leaving out any that it repeats already.
pub fn describe_error(messages: impl IntoIterator<Item = String>) -> ErrorText {
    let mut messages = messages.into_iter().take(MAX_CAUSES);
    let mut text = messages.next().unwrap_or_default();
    for cause in messages {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    ErrorText::new(&text)
}
