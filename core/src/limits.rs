//! How much one commit may do, so that no backlog makes a statement slow or a reply large.

/// The most rows of one kind that a step of upkeep changes.
pub const STEP_ROWS: i64 = 1_000;

/// The most payload bytes in those rows. SQLite writes a row's payload again whenever the row changes.
pub const STEP_BYTES: i64 = 4 << 20;

/// The most payload bytes that a worker claims at once, sends as results at once, or a subscription reads at once.
pub const BATCH_BYTES: i64 = 8 << 20;

/// The rows and bytes that are left to spend. The last row may overdraw the bytes, so any row fits a fresh budget.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub(crate) rows: i64,
    pub(crate) bytes: i64,
}

impl Budget {
    pub(crate) const STEP: Self = Self { rows: STEP_ROWS, bytes: STEP_BYTES };

    pub(crate) fn is_spent(&self) -> bool {
        self.rows <= 0 || self.bytes <= 0
    }

    /// Spends one row of this size, and says whether there was anything left for it.
    pub(crate) fn take(&mut self, bytes: i64) -> bool {
        let fits = !self.is_spent();
        self.rows -= 1;
        self.bytes -= bytes;
        fits
    }
}
