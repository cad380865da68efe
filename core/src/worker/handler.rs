//! What becomes of a job once its handler has ended.

use crate::{ErrorText, Event, EventKind, Name, Payload, Result, payload::MAX_ERROR_BYTES, queue::Outcome};

/// How many errors of a chain of causes are looked at. A chain may be a circle.
pub const MAX_CAUSES: usize = 16;

const UNDONE: &str = "the transaction in which the handler settled the job was rolled back";
const NOT_KEPT: &str = "the handler said that it settles the job itself, but no settlement of its own was committed";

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

/// Whether a handler has settled its job itself. If it has done several of these, the one listed last counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Settled {
    /// It has not tried to.
    No,
    /// It has tried to, and that may have landed.
    Maybe,
    /// It has tried to ack it `within` a transaction, and so knows whether that committed.
    Within,
    /// It has said that it does so by means that we do not see, such as plain SQL.
    Promised,
    /// It has, inside somebody else's transaction, whose end we do not see.
    Provisionally,
    /// It has, and got an answer.
    Yes,
}

/// The way in which a handler last tried to settle its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[allow(missing_docs, reason = "each is the method of that name")]
pub enum Verb {
    Ack,
    Retry,
    Fail,
    Release,
}

impl From<&Outcome> for Verb {
    fn from(outcome: &Outcome) -> Self {
        match outcome {
            Outcome::Ack(_) => Self::Ack,
            Outcome::Retry(..) => Self::Retry,
            Outcome::Fail(_) => Self::Fail,
            Outcome::Release(_) => Self::Release,
        }
    }
}

impl Ending {
    /// What to settle the job with, if anything. The claim guard refuses it if the handler's own settlement landed.
    pub fn outcome(self, settled: Settled) -> Option<Outcome> {
        Some(match (self, settled) {
            (_, Settled::Yes) => return None,
            // If that transaction rolled back, an ack would lose the job's effects, or its retry.
            (Self::Returned(_), Settled::Provisionally) => Outcome::Retry(Some(ErrorText::new(UNDONE)), None),
            (Self::Returned(_), Settled::Promised) => Outcome::Retry(Some(ErrorText::new(NOT_KEPT)), None),
            (Self::Returned(Ok(result)), _) => Outcome::Ack(result),
            // Its work is done, so it must not be done again.
            (Self::Returned(Err(error)), _) => Outcome::Fail(Some(ErrorText::new(&error.to_string()))),
            (Self::Threw(error), _) => Outcome::Retry(Some(error), None),
            (Self::Permanent(error), _) => Outcome::Fail(Some(error)),
            (Self::NotRun, _) => Outcome::Release(None),
        })
    }
}

impl Settled {
    /// The warning for when the worker's own `outcome` for job `id` lands, if that shows a handler's mistake.
    pub fn warning_if_landed(self, outcome: &Outcome, queue: &Name, id: i64) -> Option<Event> {
        let was_rolled_back = self == Self::Within && matches!(outcome, Outcome::Ack(_));
        let detail = "the handler's own ack was rolled back, with whatever it wrote; it returned, so the job is acked";
        was_rolled_back.then(|| Event::new(EventKind::AckRolledBack, queue).id(id).detail(detail))
    }
}

/// The error of an attempt that ran past its timeout.
pub fn timeout_message(timeout_ms: i64) -> String {
    format!("the handler timed out: it did not finish within {timeout_ms} ms")
}

/// Whether `phrase` is in `text`, and not merely as part of a longer word or number.
fn has_phrase(text: &str, phrase: &str) -> bool {
    let stands_alone = |(at, _): (usize, &str)| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + phrase.len()..].starts_with(char::is_alphanumeric)
    };
    phrase.is_empty() || text.match_indices(phrase).any(stands_alone)
}

/// Joins the message of an error with those of its causes, leaving out any that it repeats already.
/// A long message is cut so that it leaves room for the causes after it.
pub fn describe_error(messages: impl IntoIterator<Item = String>) -> ErrorText {
    const ROOM_FOR_A_CAUSE: usize = 512;
    let messages: Vec<_> = messages.into_iter().take(MAX_CAUSES).collect();
    let mut text = String::new();
    for (index, message) in messages.iter().enumerate() {
        if has_phrase(&text, message) {
            continue;
        }
        if !text.is_empty() {
            text.push_str(": ");
        }
        let for_later: usize = messages[index + 1..].iter().map(|later| later.len().min(ROOM_FOR_A_CAUSE) + 2).sum();
        let room = MAX_ERROR_BYTES.saturating_sub(text.len() + for_later);
        text.push_str(&message[..message.floor_char_boundary(room)]);
    }
    ErrorText::new(&text)
}
