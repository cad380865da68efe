//! The store's stats.

use quaystore_core::stats::{ReadStats, Stats};

use super::{call::Call, store::Store};

impl Store {
    /// Counts what is in the store. Its cost grows with the number of jobs.
    pub fn stats(&self) -> Call<Stats> {
        self.route().call(Ok(ReadStats))
    }
}
