//! The store's stats, its workers and their totals.

use std::time::SystemTime;

use quaystore_core::{
    monitoring::{ListWorkers, MinuteTotals, QueueTotals, ReadMinutes, ReadTotals, WorkerInfo},
    stats::{ReadStats, Stats},
};

use super::{call::Call, queue::Queue, store::Store};
use crate::runtime::clock::epoch_ms;

impl Store {
    /// Counts what is in the store. Its cost grows with the number of jobs.
    pub fn stats(&self) -> Call<Stats> {
        self.route().call(Ok(ReadStats))
    }

    /// The workers that are alive, in every process, by queue. One that vanishes is listed for up to 90 s more.
    pub fn workers(&self) -> Call<Vec<WorkerInfo>> {
        self.route().call(Ok(ListWorkers))
    }

    /// What each queue's workers have done in all. The figures never fall, and may be a few seconds behind.
    pub fn totals(&self) -> Call<Vec<QueueTotals>> {
        self.route().call(Ok(ReadTotals))
    }
}

impl<T> Queue<T> {
    /// What its workers did in each minute of the last day, or `since` a time, oldest first. Minutes in which they did
    /// nothing are left out.
    pub fn totals_by_minute(&self, since: impl Into<Option<SystemTime>>) -> Call<Vec<MinuteTotals>> {
        self.route.clone().call(Ok(ReadMinutes { queue: self.stored_name(), since: since.into().map(epoch_ms) }))
    }
}
