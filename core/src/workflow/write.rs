//! What a pass sends to the database, and what it gets back. Tabs send these to each other as JSON.

use serde::{Deserialize, Serialize};

use super::call::{Call, Kind};
use crate::{Name, queue::Claim};

/// A write above this size goes alone, and so does the load of a run with such an input.
pub(super) const LARGEST_SHARED_BYTES: usize = 64 << 10;

/// How far a call in the journal has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum EntryState {
    /// It waits for a time, a signal, its children or its next attempt.
    Waiting,
    /// It has a value.
    Done,
    /// It has a final error.
    Failed,
}

impl EntryState {
    /// Its name, as it is stored and shown.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Done => "done",
            Self::Failed => "failed",
        }
    }

    pub(super) fn read(text: &str) -> Self {
        [Self::Waiting, Self::Done].into_iter().find(|state| state.as_str() == text).unwrap_or(Self::Failed)
    }
}

/// One call in the journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub(super) name: Name,
    /// How many calls had been made before it.
    pub(super) place: i64,
    pub(super) kind: Kind,
    pub(super) state: EntryState,
    pub(super) attempts: i64,
    /// Its value as JSON, or its latest error.
    pub(super) text: String,
}

/// One thing that a pass asks of the database. All but a load are fenced by its claim, and all may be sent twice.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Write {
    pub(super) claim: Claim,
    /// The run's id, for events.
    pub(super) id: String,
    pub(super) parent: Option<i64>,
    /// Whether earlier passes have crashed, which progress makes up for.
    pub(super) has_crashed: bool,
    pub(super) change: Change,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Change {
    /// Reads the run and its journal.
    Load,
    /// Only finds out whether the claim is valid.
    Check,
    Record(Record),
    Look(Look),
    /// Ends the run with this result.
    Done(String),
    /// Ends it with an error, its stack, and the names of the calls that a retry is to make afresh.
    Fail(String, Option<String>, Vec<Name>),
    /// Leaves the run to another worker.
    Release,
}

/// How one attempt of a step ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) entry: Entry,
    pub(super) stack: Option<String>,
    pub(super) took_ms: i64,
    /// The backoff, if there is to be another attempt.
    pub(super) delay_ms: Option<i64>,
}

/// Asks which of the calls that wait can go on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Look {
    /// Each with its name, and with its place if the journal does not have it yet.
    pub(super) calls: Vec<(Name, Option<i64>, Call)>,
    /// Whether to suspend the run if none can.
    pub(super) may_suspend: bool,
    /// How many more bytes the journal can take.
    pub(super) room: i64,
    /// What the run's children take their ids and their priority from.
    pub(super) nonce: String,
    pub(super) priority: i64,
}

/// What a pass begins with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loaded {
    pub(super) id: String,
    /// Random text that no other run has, in any database.
    pub(super) nonce: String,
    pub(super) parent: Option<i64>,
    pub(super) version: Option<String>,
    pub(super) input: String,
    pub(super) journal: Vec<Entry>,
}

/// The answer to a [`Write`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reply {
    /// It could not be made together with others. Send it again, alone.
    Alone,
    /// The claim is no longer valid.
    Lost,
    /// It has landed. For a look, that means that the run is suspended.
    Landed,
    /// The run.
    Loaded(Box<Loaded>),
    /// The calls that can go on, as the journal has them, and how long it is until one of the others is due.
    Entries(Vec<Entry>, Option<i64>),
    /// The run cannot go on, for this reason.
    Refused(String),
}

impl Write {
    /// Whether it may go in one operation with other passes' writes.
    pub fn is_shareable(&self) -> bool {
        let is_small = match &self.change {
            // A job that is claimed for the first time has no journal.
            Change::Load => self.claim.token == 1,
            Change::Record(Record { entry: Entry { text, .. }, .. }) | Change::Done(text) => {
                text.len() <= LARGEST_SHARED_BYTES
            }
            Change::Look(look) => {
                look.calls.len() <= 10 && !look.calls.iter().any(|(_, _, call)| call.0.has_children())
            }
            Change::Check | Change::Fail(..) | Change::Release => true,
        };
        is_small && !self.has_crashed
    }
}
