//! Which workers are alive, and totals of what they have done.
//!
//! A worker gathers `Counts`, and now and then sends them in a `CheckIn` with one of its batches.
//! `worker/monitor.rs` decides when.

pub(crate) mod check_in;
pub(crate) mod counts;
mod read;

pub use read::{ListWorkers, MinuteTotals, QueueTotals, ReadMinutes, ReadTotals, Times, Totals, WorkerInfo};
