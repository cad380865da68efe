//! The store's stats, its workers and their totals.

use std::time::SystemTime;

use quaystore_core::{
    Name,
    monitoring::{ListWorkers, MinuteTotals, QueueTotals, ReadMinutes, ReadTotals, WorkerInfo},
    stats::{ReadStats, Stats},
};

use super::{
    call::{Call, Route},
    queue::Queue,
    store::Store,
};
use crate::{Result, runtime::clock::epoch_ms};

impl Store {
    /// Counts what is in the store. Its cost grows with the number of jobs.
    pub fn stats(&self) -> Call<Stats> {
        self.route().call(Ok(ReadStats))
    }

    /// The workers that are alive, in every process, by queue, and at most 10,000. One that vanishes is listed for up
    /// to 90 s more.
    pub fn workers(&self) -> Call<Vec<WorkerInfo>> {
        self.route().call(Ok(ListWorkers))
    }

    /// What each queue's workers have done in all. The figures never fall, and may be a few seconds behind.
    pub fn totals(&self) -> Call<Vec<QueueTotals>> {
        self.route().call(Ok(ReadTotals))
    }
}

impl<T> Queue<T> {
    /// What its workers did in each minute of the last day, oldest first. Minutes in which they did nothing are left out.
    pub fn totals_by_minute(&self) -> TotalsByMinute {
        TotalsByMinute { route: self.route.clone(), queue: self.stored_name(), since: None }
    }
}

/// Totals about to be read. Set its options, then await it; it is a [`Call`] in all else.
#[derive(Debug)]
#[must_use = "nothing is read until this is awaited"]
pub struct TotalsByMinute {
    route: Route<Store>,
    queue: Name,
    since: Option<i64>,
}

impl TotalsByMinute {
    /// Only the minutes from this time on.
    pub fn since(self, time: SystemTime) -> Self {
        Self { since: Some(epoch_ms(time)), ..self }
    }
}

impl IntoFuture for TotalsByMinute {
    type Output = Result<Vec<MinuteTotals>>;
    type IntoFuture = <Call<Vec<MinuteTotals>> as IntoFuture>::IntoFuture;

    fn into_future(self) -> Self::IntoFuture {
        self.route.call(Ok(ReadMinutes { queue: self.queue, since: self.since })).into_future()
    }
}
