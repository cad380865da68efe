//! Everything a worker has to say to the database, in one operation.

use serde::{Deserialize, Serialize};

use crate::{
    Access, Context, Executor, Name, Operation, Result,
    queue::{self, Claim, ClaimRequest, Job, Outcome, QueueSnapshot, Settlement, Sweep},
    sql::Locked,
};

/// Fewer acks than this are not worth a connection of their own.
const FEWEST_ACKS_APART: usize = 100;

/// One exchange between a worker and the database. On SQLite it is one commit, so acks ride with
/// the next claim.
///
/// A tab sends it to the owner, who may be on another version, so its fields keep their names in JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerBatch {
    pub(super) queue: Name,
    pub(super) worker: Option<Name>,
    pub(super) settle: Vec<Settlement>,
    /// Jobs that their handlers may have settled, so that a refusal is no news.
    pub(super) maybe_settled: Vec<i64>,
    pub(super) renew: Vec<Claim>,
    /// Claims to check without renewing them, in case their jobs were cancelled.
    pub(super) verify: Vec<Claim>,
    /// How many jobs it can start now.
    pub(super) slots: i64,
    /// How many more it would keep until a slot is free.
    #[serde(rename = "ahead")]
    pub(super) prefetch: i64,
    pub(super) sweep: bool,
    /// Whether jobs are running, whose heartbeats would be held up if this batch waited for a lock.
    pub(super) has_running: bool,
    /// Whether the last claim found nothing.
    #[serde(rename = "doubtful")]
    pub(super) probably_empty: bool,
    /// Whether the batch before it failed, or met locked rows.
    #[serde(rename = "troubled")]
    pub(super) after_trouble: bool,
}

/// What came of a [`WorkerBatch`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BatchReport {
    /// The new claims, in the order to run them.
    pub(super) claims: Vec<Claim>,
    pub(super) largest_payload_bytes: usize,
    /// Jobs whose claims are no longer valid.
    pub(super) lost: Vec<i64>,
    /// Jobs whose rows were locked, so that their settlement or renewal has yet to be made.
    pub(super) skipped: Vec<i64>,
    /// If the batch asked for jobs: how long until there may be more.
    pub(super) due_in_ms: Option<i64>,
    /// Whether acks landed that its claim may not have seen.
    #[serde(skip)]
    pub(super) outdated: bool,
}

impl BatchReport {
    /// The new claims, in the order of the jobs that came with the report.
    pub fn claims(&self) -> &[Claim] {
        &self.claims
    }

    /// Adds what came of the acks that were split off its batch: `None` if they failed.
    pub fn include(&mut self, acks: &WorkerBatch, theirs: Option<Self>) {
        // Under a limit set since those jobs were claimed, an empty claim may have been on their account.
        self.outdated = theirs.is_some() && self.claims.is_empty();
        match theirs {
            Some(theirs) => self.skipped.extend(theirs.skipped),
            None => self.skipped.extend(acks.settle.iter().map(|(claim, _)| claim.id)),
        }
    }
}

impl WorkerBatch {
    /// Takes out a large number of acks that nothing waits for, so that a server can make them while it claims.
    ///
    /// After trouble a batch goes whole: it then needs one connection only, and backs off if the acks fail again.
    pub fn split_off_acks(&mut self) -> Option<Self> {
        let is_plain = |(claim, outcome): &Settlement| !claim.awaited && matches!(outcome, Outcome::Ack(_));
        let is_busy = self.prefetch > 0 && self.settle.len() >= FEWEST_ACKS_APART;
        // A sweep could bury an expired job before its ack has landed.
        if !is_busy || self.after_trouble || self.sweep || !self.settle.iter().all(is_plain) {
            return None;
        }
        let settle = std::mem::take(&mut self.settle);
        Some(Self { settle, renew: Vec::new(), verify: Vec::new(), slots: 0, prefetch: 0, ..self.clone() })
    }

    pub(super) fn wants_jobs(&self) -> bool {
        self.slots + self.prefetch > 0
    }

    fn must_write(&self) -> bool {
        self.sweep || !self.settle.is_empty() || !self.renew.is_empty()
    }

    async fn due_in_ms<E: Executor>(&self, cx: &mut Context<E>) -> Result<Option<i64>> {
        let snapshot = QueueSnapshot::read(cx, &self.queue).await?;
        Ok(snapshot.next_due(cx, &self.queue).await?.map(|at| at - snapshot.now))
    }

    /// Sorts claims that nothing landed on into the lost and the merely locked.
    async fn explain<E: Executor>(
        &self,
        cx: &mut Context<E>,
        missed: &[Claim],
        report: &mut BatchReport,
    ) -> Result<()> {
        let doubted: Vec<_> = missed.iter().chain(&self.verify).copied().collect();
        let mut valid = queue::still_valid(cx, &doubted).await?;
        valid.sort_unstable();
        let is_valid = |id: &i64| valid.binary_search(id).is_ok();
        report.lost = doubted.iter().map(|claim| claim.id).filter(|id| !is_valid(id)).collect();
        report.skipped = missed.iter().map(|claim| claim.id).filter(is_valid).collect();
        for (claim, outcome) in &self.settle {
            if report.lost.contains(&claim.id) && !self.maybe_settled.contains(&claim.id) {
                cx.report(queue::refused(&self.queue, *claim, outcome.name()));
            }
        }
        Ok(())
    }
}

impl Operation for WorkerBatch {
    type Output = (BatchReport, Vec<Job>);
    const NAME: &'static str = "work";
    const JOINS: bool = false;

    // On SQLite every commit by another process wakes every worker, mostly for nothing.
    fn access(&self) -> Access {
        if self.must_write() || (self.wants_jobs() && !self.probably_empty) { Access::Write } else { Access::LookFirst }
    }

    async fn look<E: Executor>(&self, cx: &mut Context<E>) -> Result<Option<Self::Output>> {
        let mut report = BatchReport::default();
        if self.wants_jobs() {
            report.due_in_ms = self.due_in_ms(cx).await?;
            if report.due_in_ms.is_some_and(|ms| ms <= 0) {
                return Ok(None);
            }
        }
        self.explain(cx, &[], &mut report).await?;
        Ok(Some((report, Vec::new())))
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Self::Output> {
        let mut report = BatchReport::default();
        let mut landed = queue::renew(cx, &self.renew).await?;
        landed.extend(queue::settle(cx, &self.queue, &self.settle, Locked::Skip).await?);
        landed.sort_unstable();
        let sent = self.settle.iter().map(|(claim, _)| claim).chain(&self.renew);
        let missed: Vec<_> = sent.filter(|claim| landed.binary_search(&claim.id).is_err()).copied().collect();
        if self.sweep {
            Sweep(self.queue.clone()).run(cx).await?;
        }
        self.explain(cx, &missed, &mut report).await?;
        // A finished job must not lapse while its settlement waits for a duplicate's transaction.
        let finished = self.settle.iter().map(|(claim, _)| *claim);
        let unsettled: Vec<_> = finished.filter(|claim| report.skipped.contains(&claim.id)).collect();
        queue::renew(cx, &unsettled).await?;

        let mut jobs = Vec::new();
        if self.wants_jobs() {
            let locked = if self.has_running { Locked::Skip } else { Locked::Wait };
            let request = ClaimRequest {
                queue: &self.queue,
                worker: &self.worker,
                slots: self.slots,
                prefetch: self.prefetch,
                locked,
            };
            (jobs, report.claims) = queue::claim(cx, request).await?.into_iter().unzip();
            report.largest_payload_bytes = jobs.iter().map(|job: &Job| job.payload.len()).max().unwrap_or(0);
            // Claimed jobs go to their handlers at once; the next batch can ask what is to come.
            report.due_in_ms = if jobs.is_empty() { self.due_in_ms(cx).await? } else { Some(0) };
        }
        Ok((report, jobs))
    }
}
