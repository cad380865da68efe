//! The outcomes of jobs whose handlers have ended, on their way to the database.

use std::collections::VecDeque;

use super::handler::{Settled, Verb};
use crate::{
    limits::{BATCH_BYTES, Budget},
    number::MAX,
    queue::{Claim, Outcome},
};

/// One job's outcome.
#[derive(Clone, Debug)]
pub(super) struct Unsettled {
    pub(super) ticket: u64,
    pub(super) claim: Claim,
    pub(super) outcome: Outcome,
    /// Whether the job may be settled already, by its handler or by a batch whose answer was lost.
    pub(super) settled: Settled,
    /// How its handler has tried to settle it. If this outcome is refused, that is taken to have landed.
    pub(super) own_verb: Option<Verb>,
    /// Whether a batch has carried it before.
    pub(super) is_resent: bool,
}

impl Unsettled {
    /// Whether a refusal of it is no news.
    pub(super) fn may_be_settled(&self) -> bool {
        self.is_resent || self.settled != Settled::No
    }
}

/// Those that wait for a batch, oldest first.
#[derive(Debug, Default)]
pub(super) struct Backlog {
    list: VecDeque<Unsettled>,
    bytes: usize,
}

impl Backlog {
    pub(super) fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// Whether their results fill a batch.
    pub(super) fn is_full(&self) -> bool {
        self.bytes >= BATCH_BYTES as usize
    }

    pub(super) fn push(&mut self, unsettled: Unsettled) {
        self.bytes += unsettled.outcome.bytes();
        self.list.push_back(unsettled);
    }

    /// Takes as many as one batch may carry.
    pub(super) fn take_batch(&mut self) -> Vec<Unsettled> {
        let mut budget = Budget { rows: MAX, bytes: BATCH_BYTES };
        let count = self.list.iter().take_while(|unsettled| budget.take(unsettled.outcome.bytes() as i64)).count();
        let batch: Vec<_> = self.list.drain(..count).collect();
        self.bytes -= batch.iter().map(|unsettled| unsettled.outcome.bytes()).sum::<usize>();
        batch
    }
}
