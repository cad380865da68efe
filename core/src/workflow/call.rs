//! The durable calls that a workflow's function can make.

use serde::{Deserialize, Serialize};

use crate::{
    Error, Name, Payload, Result,
    error::quoted,
    number::{MAX_COUNT, not_negative, positive, saturate},
    queue::Queue,
};

/// The most calls in one run's journal.
pub(super) const MAX_CALLS: usize = 10_000;
/// The most bytes of names and outcomes there, and of inputs in one call of `children`.
pub(super) const MAX_JOURNAL_BYTES: i64 = 32 << 20;
/// It leaves room for the rest of a child's id and of an idempotency key.
pub(super) const MAX_NAME_BYTES: usize = 200;
const DEFAULT_ATTEMPTS: i64 = 3;

/// Why a run fails when the call `name` would take its journal past a limit.
pub(super) fn journal_is_full(name: &str) -> String {
    format!(
        "{} would take the run's journal past 10,000 calls or 32 MiB; return ids in place of data, or give part of the \
         work to child runs",
        quoted(name)
    )
}

/// Which method a durable call is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Kind {
    /// `step`.
    Step,
    /// `transaction`.
    Transaction,
    /// `sleep`.
    Sleep,
    /// `wait_for`.
    WaitFor,
    /// `child`.
    Child,
    /// `children`.
    Children,
}

impl Kind {
    /// Its name, as it is stored and shown.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Step => "step",
            Self::Transaction => "transaction",
            Self::Sleep => "sleep",
            Self::WaitFor => "waitFor",
            Self::Child => "child",
            Self::Children => "children",
        }
    }

    pub(super) fn read(text: &str) -> Self {
        let others = [Self::Transaction, Self::Sleep, Self::WaitFor, Self::Child, Self::Children];
        others.into_iter().find(|kind| kind.as_str() == text).unwrap_or(Self::Step)
    }

    pub(super) fn has_children(self) -> bool {
        matches!(self, Self::Child | Self::Children)
    }
}

/// A call whose arguments have been checked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call(pub(super) Kind, pub(super) Arguments);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Arguments {
    /// A step's attempts, and its timeout.
    Body(i64, Option<i64>),
    For(i64),
    Until(i64),
    /// The signals to wait for, and the timeout.
    Signals(Vec<Name>, Option<i64>),
    /// The children's workflow, and their inputs.
    Runs(Queue, Vec<Payload>),
}

impl Call {
    /// A step, or with `in_transaction` one whose writes commit with its record.
    pub fn step(in_transaction: bool, max_attempts: Option<i64>, timeout_ms: Option<i64>) -> Result<Self> {
        if in_transaction && timeout_ms.is_some() {
            return Err(Error::invalid("a transaction takes no timeout; do slow work in a step before it"));
        }
        let max_attempts = positive("max attempts", max_attempts.unwrap_or(DEFAULT_ATTEMPTS))?;
        let timeout_ms = timeout_ms.map(|ms| positive("the timeout", ms)).transpose()?;
        let kind = if in_transaction { Kind::Transaction } else { Kind::Step };
        Ok(Self(kind, Arguments::Body(max_attempts, timeout_ms)))
    }

    /// A sleep that counts from when it is first reached.
    pub fn sleep(ms: i64) -> Self {
        Self(Kind::Sleep, Arguments::For(saturate(ms)))
    }

    /// A sleep until an instant.
    pub fn sleep_until(at: i64) -> Self {
        Self(Kind::Sleep, Arguments::Until(saturate(at)))
    }

    /// A wait for the first of these signals.
    pub fn wait_for(signals: Vec<Name>, timeout_ms: Option<i64>) -> Result<Self> {
        if !(1..=100).contains(&signals.len()) {
            return Err(Error::invalid("a wait takes the names of 1 to 100 signals"));
        }
        let timeout_ms = timeout_ms.map(|ms| not_negative("the timeout", ms)).transpose()?;
        Ok(Self(Kind::WaitFor, Arguments::Signals(signals, timeout_ms)))
    }

    /// One child, whose failure is the call's.
    pub fn child(workflow: Queue, input: Payload) -> Self {
        Self(Kind::Child, Arguments::Runs(workflow, vec![input]))
    }

    /// A child for each input.
    pub fn children(workflow: Queue, inputs: Vec<Payload>) -> Result<Self> {
        let bytes: usize = inputs.iter().map(|input| input.as_str().len()).sum();
        if inputs.len() as i64 > MAX_COUNT || bytes as i64 > MAX_JOURNAL_BYTES {
            return Err(Error::invalid("it has over 10,000 inputs or 32 MiB of them; split it into several calls"));
        }
        Ok(Self(Kind::Children, Arguments::Runs(workflow, inputs)))
    }
}
