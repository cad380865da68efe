//! Which of a worker's marks still cover a job in flight. `queue/lifecycle/marks.rs` says what marks are for.

use std::collections::BTreeMap;

use crate::queue::{Claim, ClaimId};

#[derive(Debug)]
struct Open {
    first: ClaimId,
    jobs_left: usize,
}

#[derive(Debug, Default)]
pub(super) struct Marks {
    /// By the ticket of the first job that each covers.
    open: BTreeMap<u64, Open>,
    /// Those for the next batch to take away.
    pub(super) finished: Vec<ClaimId>,
}

impl Marks {
    pub(super) fn open(&mut self, first_ticket: u64, claims: &[Claim]) {
        if let Some(first) = claims.first() {
            self.open.insert(first_ticket, Open { first: first.claim_id(), jobs_left: claims.len() });
        }
    }

    /// A job needs its mark no longer. Call it once for each ticket.
    pub(super) fn close(&mut self, ticket: u64) {
        let Some((&first_ticket, mark)) = self.open.range_mut(..=ticket).next_back() else { return };
        mark.jobs_left -= 1;
        if mark.jobs_left == 0 {
            self.finished.push(mark.first);
            self.open.remove(&first_ticket);
        }
    }
}
