//! Claiming jobs, and what a claim's holder can do.

use std::{fmt::Display, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use quaystore_core::{
    ErrorText, Name, Payload,
    queue::{self as rules, Claim, JobProgress, Outcome},
    worker::{Settled, Verb},
};
use serde::{Serialize, de::DeserializeOwned};
use tokio_util::sync::CancellationToken;

use super::{handle::Queue, handling::Handling, info::JobInfo, progress::ProgressWriter};
use crate::{
    Error, Result,
    api::{
        call::{Call, Join, Route},
        store::Store,
    },
    runtime::{causes, clock::millis, codec},
};

impl<T: DeserializeOwned> Queue<T> {
    /// Claims up to `count` ready jobs, at most 10,000. A job whose payload does not decode goes dead
    /// and is left out. A [worker](Self::worker) does this, and the settling, for you.
    ///
    /// Not cancel-safe: jobs claimed by a dropped call wait out their visibility timeout.
    pub async fn claim(&self, count: u32) -> Result<Vec<Job<T>>> {
        self.claim_for(None, count).await
    }

    /// [Claims](Self::claim) jobs under a worker name, which they then show.
    pub async fn claim_as(&self, worker: &str, count: u32) -> Result<Vec<Job<T>>> {
        self.claim_for(Some(Name::label("worker name", worker)?), count).await
    }

    /// [Claims](Self::claim) the next job, if there is one.
    pub async fn claim_one(&self) -> Result<Option<Job<T>>> {
        Ok(self.claim(1).await?.pop())
    }

    async fn claim_for(&self, worker: Option<Name>, count: u32) -> Result<Vec<Job<T>>> {
        let store = &self.route.on;
        loop {
            let claim = rules::ClaimJobs { queue: self.stored_name(), worker: worker.clone(), count: count.into() };
            let mut jobs = Vec::new();
            let mut settlements = Vec::new();
            for (row, claim) in store.run(claim).await? {
                match Claimed::new(store, self.stored_name(), claim).decode(row) {
                    Ok(job) => jobs.push(job),
                    Err(error) => settlements.push((claim, Outcome::Fail(Some(causes::describe(&error))))),
                }
            }
            if settlements.is_empty() {
                return Ok(jobs);
            }
            let failed = store.run(rules::Settle::new(self.stored_name(), settlements)).await;
            // The good jobs are the caller's now, even if the bad ones must wait to lapse.
            if !jobs.is_empty() {
                return Ok(jobs);
            }
            failed?;
        }
    }
}

impl<T> Queue<T> {
    /// Acks jobs in one commit. Gives how many of their claims were still valid.
    pub fn ack_many(&self, jobs: impl IntoIterator<Item = Job<T>>) -> Call<u64> {
        let mut progress = Vec::new();
        let settlements = jobs.into_iter().map(|Job { claimed, .. }| {
            if claimed.queue != self.rules.name || !Arc::ptr_eq(claimed.store.state(), &self.route.state) {
                return Err(Error::invalid(format!("job {} is of another queue; ack it there", claimed.claim.id)));
            }
            claimed.note_ack(Settled::Maybe);
            progress.extend(claimed.unwritten_progress());
            Ok((claimed.current(), Outcome::Ack(None)))
        });
        let settlements = settlements.collect::<Result<_>>();
        let queue = self.stored_name();
        self.route.clone().call(settlements.map(|settlements| rules::Settle { queue, settlements, progress }))
    }
}

/// A claim, and the store to use it on.
#[derive(Clone, Debug)]
pub(crate) struct Claimed {
    store: Store,
    queue: Name,
    pub(crate) claim: Claim,
    pub(crate) handling: Option<Arc<Handling>>,
    progress: Arc<ProgressWriter>,
}

impl Claimed {
    pub(crate) fn new(store: &Store, queue: Name, claim: Claim) -> Self {
        Self { store: store.clone(), queue, claim, handling: None, progress: Arc::default() }
    }

    /// Gives the job, or else the reason why it can never run.
    pub(crate) fn decode<T: DeserializeOwned>(self, row: rules::Job) -> Result<Job<T>> {
        let payload = codec::decode(&row.payload)?;
        Ok(Job { info: JobInfo(row), payload, claimed: self })
    }

    pub(crate) fn result<R: Serialize + ?Sized>(&self, result: &R) -> Result<Option<Payload>> {
        let max_bytes = self.store.state().options.max_payload_bytes;
        self.claim.keeps_result.then(|| codec::encode(result, max_bytes)).transpose()
    }

    fn note(&self, settled: Settled) {
        self.handling.iter().for_each(|handling| handling.note(settled));
    }

    fn note_verb(&self, verb: Verb) {
        self.handling.iter().for_each(|handling| handling.note_verb(verb));
    }

    /// The handler acks the job in a way whose answer we do not see.
    fn note_ack(&self, settled: Settled) {
        self.note(settled);
        self.note_verb(Verb::Ack);
    }

    fn unwritten_progress(&self) -> Option<(Claim, JobProgress)> {
        self.progress.take_unwritten().map(|progress| (self.current(), progress))
    }

    /// For when its handler has ended, since a worker's own settlement carries no progress.
    pub(crate) async fn flush_progress(&self) {
        self.progress.flush(&self.store, self.claim).await;
    }

    /// The claim to act with. After its handler's timeout, that is one which the database refuses.
    fn current(&self) -> Claim {
        let has_timed_out = self.handling.as_ref().is_some_and(|handling| handling.has_timed_out());
        if has_timed_out { self.claim.revoked() } else { self.claim }
    }

    pub(crate) async fn settle(self, outcome: Outcome) -> Result<bool> {
        self.note(Settled::Maybe);
        let verb = Verb::from(&outcome);
        let settlements = vec![(self.current(), outcome)];
        let progress = Vec::from_iter(self.unwritten_progress());
        let landed = self.store.run(rules::Settle { queue: self.queue.clone(), settlements, progress }).await?;
        if landed > 0 {
            self.note_verb(verb);
        }
        self.note(Settled::Yes);
        Ok(landed > 0)
    }

    fn heartbeat(&self, extend: Option<Duration>) -> Call<bool> {
        self.store.route().call(rules::Heartbeat::new(self.queue.clone(), self.current(), extend.map(millis)))
    }
}

/// A claimed job. It derefs to its [`JobInfo`].
///
/// Settling it consumes it, and gives `false`, changing nothing, if the claim is no longer valid. A
/// settlement that is dropped may have committed. A job that is dropped unsettled is settled by its
/// worker, or else claimed again once its visibility timeout has passed.
pub struct Job<T> {
    info: JobInfo,
    payload: T,
    claimed: Claimed,
}

impl<T> std::ops::Deref for Job<T> {
    type Target = JobInfo;

    fn deref(&self) -> &JobInfo {
        &self.info
    }
}

impl<T> std::fmt::Debug for Job<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.info.fmt(f)
    }
}

impl<T> Job<T> {
    /// The decoded payload.
    pub fn payload(&self) -> &T {
        &self.payload
    }

    /// Marks the job done, which deletes it.
    pub fn ack(self) -> impl Future<Output = Result<bool>> + Send + use<T> {
        self.claimed.settle(Outcome::Ack(None))
    }

    /// Marks the job done and, if it has a result TTL, keeps `result` for [`Queue::wait_for`].
    pub fn ack_with<R: Serialize + ?Sized>(self, result: &R) -> impl Future<Output = Result<bool>> + Send + use<T, R> {
        let result = self.claimed.result(result);
        let claimed = self.claimed;
        async move { claimed.settle(Outcome::Ack(result?)).await }
    }

    /// Has the job run again after a backoff. With no attempts left it goes dead.
    pub fn retry(self) -> Retry {
        Retry { claimed: self.claimed, error: None, delay_ms: None }
    }

    /// Makes the job dead at once.
    pub fn fail<E: Display>(self, error: E) -> impl Future<Output = Result<bool>> + Send + use<T, E> {
        self.claimed.settle(Outcome::Fail(Some(ErrorText::new(&error.to_string()))))
    }

    /// Gives the job back, and refunds the attempt.
    pub fn release(self) -> Release {
        Release { claimed: self.claimed, delay_ms: None }
    }

    /// Sets the claim's deadline to now plus the job's visibility timeout. Gives whether the claim
    /// was still valid. A worker does this for you.
    pub fn heartbeat(&self) -> Call<bool> {
        self.claimed.heartbeat(None)
    }

    /// Sets the claim's deadline to now plus `extend`.
    pub fn heartbeat_for(&self, extend: Duration) -> Call<bool> {
        self.claimed.heartbeat(Some(extend))
    }

    /// Says how far along the job is, for [`Store::job`]: any value of at most 4 KiB as JSON. Call it as often as you
    /// like. It is written at most four times a second, and the last one always is. Gives whether the claim was valid
    /// at the latest write.
    pub fn set_progress<P: Serialize + ?Sized>(
        &self,
        progress: &P,
    ) -> impl Future<Output = Result<bool>> + Send + use<T, P> {
        let progress = codec::to_json("the progress", progress).and_then(JobProgress::encoded);
        let claim = self.claimed.current();
        let Claimed { store, progress: writer, .. } = self.claimed.clone();
        async move { writer.set(store, claim, progress?).await }
    }

    /// The job inside `tx`, to ack it together with its effects.
    pub fn within<'t, Tx: Join>(&self, tx: &'t Tx) -> JobWithin<&'t Tx> {
        JobWithin { route: self.claimed.store.route().within(tx), claimed: self.claimed.clone() }
    }

    /// The job inside your sqlx transaction, to ack it together with its effects. Pass `&mut tx`.
    #[cfg(feature = "sqlx")]
    pub fn within_sqlx<'t>(&self, tx: &'t mut sqlx::PgConnection) -> JobWithin<crate::SqlxTransaction<'t>> {
        JobWithin { route: self.claimed.store.route().within_sqlx(tx), claimed: self.claimed.clone() }
    }

    /// Tells the worker that the handler acks this job by means of its own, such as the SQL API. The end of the claim
    /// then gives no signal and no warning. If the handler returns and no such ack has committed, the job is retried.
    pub fn settles_itself(&self) {
        self.claimed.note_ack(Settled::Promised);
    }

    pub(crate) fn claim(&self) -> Claim {
        self.claimed.claim
    }

    pub(crate) fn signal(&self) -> CancellationToken {
        self.claimed.handling.as_ref().map(|handling| handling.signal.clone()).unwrap_or_default()
    }

    /// A workflow's pass has ended the claim in this way, or has found it lost.
    pub(crate) fn note_ended(&self, verb: Option<Verb>) {
        verb.into_iter().for_each(|verb| self.claimed.note_verb(verb));
        self.claimed.note(Settled::Yes);
    }

    /// Completes when the handler should give up: the claim is lost, the job was cancelled, the handler
    /// has timed out, or the worker's time to stop has run out. For a job that no worker runs, it never does.
    ///
    /// Cancel-safe.
    pub fn cancelled(&self) -> impl Future<Output = ()> + Send + use<T> {
        let signal = self.claimed.handling.as_ref().map(|handling| handling.signal.clone());
        signal.unwrap_or_default().cancelled_owned()
    }

    /// Whether [`Job::cancelled`] has completed.
    pub fn is_cancelled(&self) -> bool {
        self.claimed.handling.as_ref().is_some_and(|handling| handling.is_signalled())
    }

    pub(crate) fn handled(mut self, handling: Arc<Handling>) -> (Claimed, Self) {
        self.claimed.handling = Some(handling);
        (self.claimed.clone(), self)
    }
}

/// A claimed job inside a transaction.
#[derive(Debug)]
pub struct JobWithin<On> {
    route: Route<On>,
    claimed: Claimed,
}

impl<On> JobWithin<On> {
    /// Acks the job when the transaction commits. If the claim is no longer valid this fails as
    /// `ClaimLost`; roll back then, and the job's effects happen exactly once.
    pub fn ack(self) -> Call<(), On> {
        self.ack_with(&())
    }

    /// [Acks](Self::ack) the job with a result.
    pub fn ack_with<R: Serialize + ?Sized>(self, result: &R) -> Call<(), On> {
        self.claimed.note_ack(Settled::Within);
        let result = self.claimed.result(result);
        let claim = self.claimed.current();
        let progress = self.claimed.progress.take_unwritten();
        let queue = self.claimed.queue;
        self.route.call(result.map(|result| rules::AckOrRollBack { queue, claim, result, progress }))
    }
}

/// A retry about to be made. Await it.
#[derive(Debug)]
#[must_use = "the job is not retried until this is awaited"]
pub struct Retry {
    claimed: Claimed,
    error: Option<ErrorText>,
    delay_ms: Option<i64>,
}

impl Retry {
    /// What went wrong, to be kept as the job's last error.
    pub fn error(self, error: impl Display) -> Self {
        Self { error: Some(ErrorText::new(&error.to_string())), ..self }
    }

    /// How long to wait, in place of the backoff.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay_ms: Some(millis(delay)), ..self }
    }
}

impl IntoFuture for Retry {
    type Output = Result<bool>;
    type IntoFuture = BoxFuture<'static, Result<bool>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.claimed.settle(Outcome::Retry(self.error, self.delay_ms)))
    }
}

/// A release about to be made. Await it.
#[derive(Debug)]
#[must_use = "the job is not released until this is awaited"]
pub struct Release {
    claimed: Claimed,
    delay_ms: Option<i64>,
}

impl Release {
    /// How long until the job is ready again. Without one it keeps its place in the order.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay_ms: Some(millis(delay)), ..self }
    }
}

impl IntoFuture for Release {
    type Output = Result<bool>;
    type IntoFuture = BoxFuture<'static, Result<bool>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.claimed.settle(Outcome::Release(self.delay_ms)))
    }
}
