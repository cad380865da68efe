//! A picture of the whole store, for operators. It reads every live job's index entry.

mod read;
mod report;

pub use read::ReadStats;
pub use report::*;
