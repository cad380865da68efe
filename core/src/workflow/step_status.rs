//! A step's kind and status, as users see them.
//!
//! They are apart from the journal's own `Kind` and `EntryState`, so that those can change and these need not.

use std::fmt;

use serde::Serialize;

use super::{call::Kind, write::EntryState};

/// The method that made a call in a run's journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum StepKind {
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

impl StepKind {
    pub(super) fn of(kind: Kind) -> Self {
        match kind {
            Kind::Step => Self::Step,
            Kind::Transaction => Self::Transaction,
            Kind::Sleep => Self::Sleep,
            Kind::WaitFor => Self::WaitFor,
            Kind::Child => Self::Child,
            Kind::Children => Self::Children,
        }
    }
}

impl fmt::Display for StepKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Step => "step",
            Self::Transaction => "transaction",
            Self::Sleep => "sleep",
            Self::WaitFor => "waitFor",
            Self::Child => "child",
            Self::Children => "children",
        })
    }
}

/// How far a call in a run's journal has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum StepStatus {
    /// It waits for a time, a signal, its children or its next attempt.
    Waiting,
    /// It has a value.
    Done,
    /// It has a final error.
    Failed,
}

impl StepStatus {
    pub(super) fn of(state: EntryState) -> Self {
        match state {
            EntryState::Waiting => Self::Waiting,
            EntryState::Done => Self::Done,
            EntryState::Failed => Self::Failed,
        }
    }
}

impl fmt::Display for StepStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Waiting => "waiting",
            Self::Done => "done",
            Self::Failed => "failed",
        })
    }
}
