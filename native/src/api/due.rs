//! Running whatever is due, once: for tests, and for hosts that wake by a timer of their own.

use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use quaystore_core::{due::NextDue, number::positive, timing, worker::needs_another_round};
use tokio::time::Instant;

use super::{call::Call, store::Store};
use crate::{Result, runtime::clock};

/// What [`Store::run_due`] did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RunDue {
    /// How many handlers finished.
    pub ran: u64,
    /// When to run again. It leaves out jobs that are ready on queues with no worker here.
    pub next_due_at: Option<SystemTime>,
}

impl Store {
    /// When a job is next ready, a claim lapses or a schedule fires. The time may have passed.
    pub fn next_due_at(&self) -> Call<Option<SystemTime>> {
        self.route().call_mapped(Ok(NextDue { served: None }), |at| at.map(clock::instant))
    }

    /// [Runs what is due](Self::run_due_within) for up to 30 s.
    pub async fn run_due(&self) -> Result<RunDue> {
        self.run_due_within(clock::duration(timing::RUN_DUE_TIMEOUT_MS)).await
    }

    /// Fires due schedules, and runs this store's workers until nothing is ready or `timeout` is up.
    /// Handlers that are still running then go on, and their jobs are settled.
    ///
    /// Cancel-safe: the workers finish their round.
    pub async fn run_due_within(&self, timeout: Duration) -> Result<RunDue> {
        positive("the timeout", clock::millis(timeout))?;
        let until = Instant::now() + clock::bounded(timeout);
        self.tick_schedules().await?;
        let workers = self.own_workers();
        let mut ran = 0;
        loop {
            let round: u64 = join_all(workers.iter().map(|worker| worker.drain(until))).await.into_iter().sum();
            ran += round;
            if !needs_another_round(round, Instant::now() < until) {
                break;
            }
        }
        let served = Some(workers.into_iter().map(|worker| worker.queue).collect());
        Ok(RunDue { ran, next_due_at: self.run(NextDue { served }).await?.map(clock::instant) })
    }
}
