//! Everything a worker has to say to the database, in one operation.

use std::{borrow::Cow, mem, ops::Not};

use serde::{Deserialize, Serialize};

use crate::{
    Access, Context, Executor, Name, Operation, Result,
    monitoring::{check_in::CheckIn, counts::Counts},
    queue::{self, Claim, ClaimId, ClaimRequest, Claimed, Job, Outcome, QueueSnapshot, Settlement, Suspects, Sweep},
    sort,
    sql::Locked,
};

/// Fewer acks than this are not worth a connection of their own.
const FEWEST_ACKS_APART: usize = 100;

/// One exchange between a worker and the database. On SQLite it is one commit, so acks ride with
/// the next claim.
///
/// A tab sends it to the owner, who may be on another version, so its fields keep their names in JSON. Version 0.1
/// passes over the fields that it does not know, and leaves them out.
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
    #[serde(default)]
    pub(super) suspects: Suspects,
    /// Whose claims to mark these as, if the worker's end could be proved.
    #[serde(default)]
    pub(super) holder: Option<Name>,
    /// Marks whose jobs are all settled once this batch is.
    #[serde(default)]
    pub(super) unmark: Vec<ClaimId>,
    /// The stack of each error in `settle`, which the JSON of an outcome has no place for.
    #[serde(default)]
    pub(super) stacks: Vec<Option<String>>,
    /// Whether the report is to have counts.
    #[serde(default)]
    pub(super) wants_counts: bool,
    #[serde(default)]
    pub(super) check_in: Option<CheckIn>,
}

/// What came of a [`WorkerBatch`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BatchReport {
    /// The new claims, in the order to run them.
    pub(super) claims: Vec<Claim>,
    pub(super) largest_payload_bytes: usize,
    /// Jobs whose claims are no longer valid. Of two claims on one job, it tells of the later.
    pub(super) lost: Vec<i64>,
    /// Jobs whose rows were locked, so that their settlement or renewal has yet to be made.
    pub(super) skipped: Vec<i64>,
    /// If the batch asked for jobs: how long until there may be more.
    pub(super) due_in_ms: Option<i64>,
    /// Whether the next job was a suspect. If there is a claim, it is on that job.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(super) met_suspect: bool,
    /// Whether the claim was cut short, with upkeep left to do.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(super) more_to_claim: bool,
    /// Whether the sweep was.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(super) more_to_sweep: bool,
    /// What the batch did, if it asked for that.
    #[serde(default, skip_serializing_if = "Counts::is_empty")]
    pub(super) counts: Counts,
    /// Whether its check-in has yet to be stored.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(super) put_off_check_in: bool,
    /// Whether acks landed that its claim may not have seen.
    #[serde(skip)]
    pub(super) outdated: bool,
}

impl BatchReport {
    /// The new claims, in the order of the jobs that came with the report.
    pub fn claims(&self) -> &[Claim] {
        &self.claims
    }

    pub(super) fn is_lost(&self, claim: Claim) -> bool {
        self.lost.contains(&claim.id)
    }

    pub(super) fn is_skipped(&self, claim: Claim) -> bool {
        self.skipped.contains(&claim.id)
    }

    /// Adds what came of the acks that were split off its batch: `None` if they failed.
    pub fn include(&mut self, acks: &WorkerBatch, theirs: Option<Self>) {
        // Under a limit set since those jobs were claimed, an empty claim may have been on their account.
        self.outdated = theirs.is_some() && self.claims.is_empty();
        match theirs {
            Some(theirs) => {
                self.skipped.extend(theirs.skipped);
                self.lost.extend(theirs.lost);
                self.counts.add(theirs.counts);
            }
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
        let settle = mem::take(&mut self.settle);
        Some(Self {
            settle,
            unmark: Vec::new(),
            renew: Vec::new(),
            verify: Vec::new(),
            slots: 0,
            prefetch: 0,
            check_in: None,
            ..self.clone()
        })
    }

    pub(super) fn wants_jobs(&self) -> bool {
        self.slots + self.prefetch > 0
    }

    /// Fills `stacks` from `settle`.
    pub(super) fn list_stacks(&mut self) {
        let errors = self.settle.iter_mut().filter_map(|(_, outcome)| outcome.error_mut());
        self.stacks = errors.map(|error| error.stack().map(str::to_owned)).collect();
    }

    /// Its settlements, with their stacks back in place.
    fn settlements(&self) -> Cow<'_, [Settlement]> {
        let mut settlements = Cow::from(&self.settle);
        if self.stacks.iter().any(Option::is_some) {
            let errors = settlements.to_mut().iter_mut().filter_map(|(_, outcome)| outcome.error_mut());
            for (error, stack) in errors.zip(&self.stacks) {
                *error = error.clone().with_stack(stack.as_deref());
            }
        }
        settlements
    }

    /// Says whether the check-in was put off. It waits for other workers' only where that holds up no job.
    async fn check_in<E: Executor>(&self, cx: &mut Context<E>) -> Result<bool> {
        let Some(check_in) = &self.check_in else { return Ok(false) };
        let has_other_work = self.changes_jobs() || self.wants_jobs() || self.has_running;
        let locked = if has_other_work { Locked::Skip } else { Locked::Wait };
        Ok(!check_in.store(cx, &self.queue, &self.worker, locked).await?)
    }

    fn must_write(&self) -> bool {
        self.changes_jobs() || self.check_in.is_some()
    }

    fn changes_jobs(&self) -> bool {
        self.sweep || !self.settle.is_empty() || !self.renew.is_empty() || !self.unmark.is_empty()
    }

    /// Its planner cannot be told of upkeep that is left, so all the steps are done in one batch.
    fn is_from_version_0_1(&self) -> bool {
        self.suspects == Suspects::Ignore
    }

    fn sent_claims(&self) -> impl Iterator<Item = &Claim> {
        self.settle.iter().map(|(claim, _)| claim).chain(&self.renew)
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
        if doubted.is_empty() {
            return Ok(());
        }
        let mut valid = queue::still_valid(cx, &doubted).await?;
        sort::ascending(&mut valid);
        let is_valid = |claim: &Claim| valid.binary_search(&claim.claim_id()).is_ok();
        let mut lost: Vec<_> = doubted.iter().filter(|claim| !is_valid(claim)).map(Claim::claim_id).collect();
        sort::ascending(&mut lost);
        report.skipped = missed.iter().filter(|claim| is_valid(claim)).map(|claim| claim.id).collect();

        let mut sent: Vec<_> = self.sent_claims().chain(&self.verify).map(Claim::claim_id).collect();
        sort::ascending(&mut sent);
        let is_latest = |claim: &&ClaimId| {
            let after = sent.partition_point(|other| other <= *claim);
            sent.get(after).is_none_or(|(next_id, _)| *next_id != claim.0)
        };
        report.lost = lost.iter().filter(is_latest).map(|(id, _)| *id).collect();
        for (claim, outcome) in &self.settle {
            if lost.binary_search(&claim.claim_id()).is_ok() && !self.maybe_settled.contains(&claim.id) {
                cx.report(queue::refused(&self.queue, *claim, outcome.name()));
            }
        }
        Ok(())
    }

    /// Does a step of the sweep, and says whether more is left.
    async fn sweep_step<E: Executor>(&self, cx: &mut Context<E>) -> Result<bool> {
        loop {
            Sweep(self.queue.clone()).run(cx).await?;
            let has_more = mem::take(&mut cx.effects.cut_short);
            if !has_more || !self.is_from_version_0_1() {
                return Ok(has_more);
            }
        }
    }

    async fn claim<E: Executor>(&self, cx: &mut Context<E>, report: &mut BatchReport) -> Result<Vec<Job>> {
        let request = ClaimRequest {
            queue: &self.queue,
            worker: &self.worker,
            slots: self.slots,
            prefetch: self.prefetch,
            locked: if self.has_running { Locked::Skip } else { Locked::Wait },
            suspects: self.suspects,
            takes_short_page: !self.is_from_version_0_1(),
        };
        let mut claimed = queue::claim(cx, request).await?;
        while self.is_from_version_0_1() && mem::take(&mut cx.effects.cut_short) {
            claimed = queue::claim(cx, request).await?;
        }
        let Claimed { jobs, met_suspect } = claimed;
        let (jobs, claims): (Vec<Job>, Vec<Claim>) = jobs.into_iter().unzip();
        if let Some(holder) = &self.holder {
            queue::mark(cx, &self.queue, holder, &claims).await?;
        }
        report.claims = claims;
        report.met_suspect = met_suspect;
        report.more_to_claim = cx.effects.cut_short;
        report.largest_payload_bytes = jobs.iter().map(|job| job.payload.len()).max().unwrap_or(0);
        // Claimed jobs go to their handlers at once; the next batch can ask what is to come.
        let has_found_work = !jobs.is_empty() || met_suspect || report.more_to_claim;
        report.due_in_ms = if has_found_work { Some(0) } else { self.due_in_ms(cx).await? };
        Ok(jobs)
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
        let mut report = BatchReport { put_off_check_in: self.check_in(cx).await?, ..BatchReport::default() };
        let mut landed = queue::renew(cx, &self.renew).await?;
        landed.extend(queue::settle(cx, &self.queue, &self.settlements(), Locked::Skip).await?);
        sort::ascending(&mut landed);
        let is_missed = |claim: &&Claim| landed.binary_search(&claim.claim_id()).is_err();
        let missed: Vec<_> = self.sent_claims().filter(is_missed).copied().collect();
        queue::unmark(cx, &self.unmark).await?;
        if self.sweep {
            report.more_to_sweep = self.sweep_step(cx).await?;
        }
        self.explain(cx, &missed, &mut report).await?;
        // A finished job must not lapse while its settlement waits for a duplicate's transaction.
        let finished = self.settle.iter().map(|(claim, _)| *claim);
        let unsettled: Vec<_> = finished.filter(|claim| report.is_skipped(*claim)).collect();
        queue::renew(cx, &unsettled).await?;

        let jobs = if self.wants_jobs() { self.claim(cx, &mut report).await? } else { Vec::new() };
        cx.effects.cut_short |= report.more_to_sweep;
        if self.wants_counts {
            report.counts = Counts::of(&cx.effects.events);
            jobs.iter().for_each(|job| report.counts.waits.add_one(job.waited_ms()));
        }
        Ok((report, jobs))
    }
}
