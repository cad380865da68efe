//! A picture of the whole store, for operators. It reads every live job's index entry.

mod counts;
mod read;
mod report;

pub(crate) use counts::{Count, JobCounts};
pub use read::ReadStats;
pub(crate) use read::{read_locks, read_streams, shown_controls};
pub use report::*;
