//! The options of a worker whose handler takes many jobs at once.

use std::ops::RangeInclusive;

use crate::{
    Result,
    number::{MAX_COUNT, not_negative, positive},
};

/// How a worker gathers jobs for one call of its handler.
#[derive(Clone, Copy, Debug)]
pub struct Bundling {
    pub(super) size: usize,
    pub(super) wait_ms: f64,
}

impl Bundling {
    /// A bundle starts once it has `size` jobs (100 by default), or its first has waited `wait_ms` (0).
    pub fn new(size: Option<i64>, wait_ms: Option<i64>) -> Result<Self> {
        let size = positive("size", size.unwrap_or(100))?.min(MAX_COUNT) as usize;
        Ok(Self { size, wait_ms: not_negative("wait", wait_ms.unwrap_or(0))? as f64 })
    }

    /// How many bundles may run at once, since a worker has no more jobs than one claim can bring.
    pub(super) fn most_at_once(self) -> usize {
        MAX_COUNT as usize / self.size
    }
}

/// The tickets of a bundle that has started.
pub(super) type Bundle = RangeInclusive<u64>;
