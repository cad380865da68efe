//! A claim, and the guard on everything that its holder does.
//!
//! A claim is valid while its job is running, its deadline is ahead, and its token is the job's current one. That
//! is the fragment `claim_is_valid`. The guard and the change are one statement, so nothing can come between them.
//!
//! A guarded statement takes `id`, `token`, a number of milliseconds and a text, whether or not it uses the last two.
//! SQLite runs it for each claim. Postgres runs it once, with a list for each of the four, and it
//! gives the id and the token of each claim that it landed on.

use serde::{Deserialize, Serialize};

use crate::{
    Context, ErrorText, Event, EventKind, Executor, Name, Result, sort,
    sql::{Locked, Param, Rows, Statement, params, statement},
};

statement! {
    STILL_VALID(id, token)
    sqlite: "SELECT id, token FROM quaystore_jobs WHERE {claim_is_valid(:id, :token)}"
    postgres: "
        SELECT job_id, job_token FROM unnest(:id, :token) AS c(job_id, job_token),
        LATERAL (SELECT FROM quaystore_jobs WHERE {claim_is_valid(job_id, job_token)} LIMIT 1) valid"
}

statement! {
    LOCK_VALID(id, token, no_ms, no_text)
    postgres: "
        SELECT job_id, job_token FROM unnest(:id, :token) AS c(job_id, job_token),
        LATERAL (SELECT FROM quaystore_jobs WHERE {claim_is_valid(job_id, job_token)} FOR UPDATE :skip_locked) locked"
}

/// What settling a claim needs to know. None of it changes while the claim is valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Claim {
    /// The job's id.
    pub id: i64,
    /// Which of the job's claims this is. It rises with each and is never refunded.
    pub token: i64,
    /// How long a heartbeat extends it.
    pub(crate) lease_ms: i64,
    /// The longest backoff before the next attempt, or `None` on the last.
    pub(crate) retry_within_ms: Option<i64>,
    /// Whether an ack stores a result.
    pub keeps_result: bool,
    /// Whether anyone may be waiting for this job to end: its queue has controls, or it has a dedupe key or a result.
    pub(crate) awaited: bool,
    /// Its deadline before any heartbeat.
    pub(crate) first_deadline: Option<i64>,
}

/// A job's id and a token. An id alone would not tell a job's stale claim from its fresh one.
pub(crate) type ClaimId = (i64, i64);

impl Claim {
    /// The same claim with a token that no running job has, so that whatever is done with it is refused.
    pub fn revoked(self) -> Self {
        Self { token: 0, ..self }
    }

    pub(crate) fn claim_id(&self) -> ClaimId {
        (self.id, self.token)
    }
}

fn claim_ids(rows: Rows) -> Result<Vec<ClaimId>> {
    rows.map(|row| Ok((row.int()?, row.int()?)))
}

// As an array too, which the derived `Deserialize` also reads.
impl Serialize for Claim {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.id, self.token, self.lease_ms, self.retry_within_ms, self.keeps_result, self.awaited, self.first_deadline)
            .serialize(serializer)
    }
}

/// What a guarded statement gives a job.
#[derive(Clone, Copy)]
pub(super) enum Change<'a> {
    /// An ack's result.
    Result(Option<&'a str>),
    /// The error that it goes dead with.
    Error(Option<&'a ErrorText>),
    /// How long it waits after a failure, and the error.
    Backoff { delay_ms: i64, error: Option<&'a ErrorText> },
    /// How long it waits after a release.
    Delay(Option<i64>),
    /// How long its claim lasts from now.
    Lease(i64),
    /// How far along it is.
    Progress(&'a str),
}

impl<'a> Change<'a> {
    fn ms(self) -> Option<i64> {
        match self {
            Self::Backoff { delay_ms: ms, .. } | Self::Lease(ms) => Some(ms),
            Self::Delay(ms) => ms,
            Self::Result(_) | Self::Error(_) | Self::Progress(_) => None,
        }
    }

    pub(super) fn text(self) -> Option<&'a str> {
        match self {
            Self::Result(text) => text,
            Self::Progress(text) => Some(text),
            Self::Error(error) | Self::Backoff { error, .. } => error.map(ErrorText::as_str),
            Self::Delay(_) | Self::Lease(_) => None,
        }
    }
}

/// A change, and the claim that must be valid for it to land.
#[derive(Clone, Copy)]
pub(super) struct Guarded<'a> {
    pub(super) claim: Claim,
    pub(super) change: Change<'a>,
}

/// Runs a guarded statement, and returns the claims that it landed on.
pub(super) async fn apply<E: Executor>(
    cx: &mut Context<E>,
    statement: &'static Statement,
    changes: &[Guarded<'_>],
    locked: Locked,
) -> Result<Vec<ClaimId>> {
    apply_with(cx, statement, changes, &[], locked).await
}

/// As [`apply`], for a statement that takes `more` values after the usual four.
pub(super) async fn apply_with<E: Executor>(
    cx: &mut Context<E>,
    statement: &'static Statement,
    changes: &[Guarded<'_>],
    more: &[Param<'_>],
    locked: Locked,
) -> Result<Vec<ClaimId>> {
    debug_assert_eq!(statement.param_count(), 4 + more.len(), "{} is not a guarded statement", statement.name);
    if cx.on_postgres() && !changes.is_empty() {
        // In order of id, so that two batches which wait cannot deadlock.
        let mut changes = changes.to_vec();
        sort::by_key(&mut changes, |guarded| guarded.claim.id);
        let ids: Vec<_> = changes.iter().map(|guarded| Some(guarded.claim.id)).collect();
        let tokens: Vec<_> = changes.iter().map(|guarded| Some(guarded.claim.token)).collect();
        let spans: Vec<_> = changes.iter().map(|guarded| guarded.change.ms()).collect();
        let texts: Vec<_> = changes.iter().map(|guarded| guarded.change.text()).collect();
        let values = [params![&ids, &tokens, &spans, &texts], more].concat();
        return claim_ids(cx.query_locking(statement, &values, locked).await?);
    }
    let mut landed = Vec::with_capacity(changes.len());
    let mut values = Vec::new();
    for Guarded { claim, change } in changes {
        values.clear();
        values.extend(params![claim.id, claim.token, change.ms(), change.text()].iter().chain(more));
        if cx.execute(statement, &values).await? > 0 {
            landed.push(claim.claim_id());
        }
    }
    Ok(landed)
}

/// Keeps the changes whose claims are valid, and locks their jobs, for what takes several statements. The time stands
/// still from here on, so that they stay valid.
pub(super) async fn keep_valid<E: Executor>(
    cx: &mut Context<E>,
    changes: &mut Vec<Guarded<'_>>,
    locked: Locked,
) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    cx.executor.begin().await?;
    cx.now().await?;
    let mut valid = if cx.on_postgres() {
        apply(cx, &LOCK_VALID, changes, locked).await?
    } else {
        still_valid(cx, &changes.iter().map(|guarded| guarded.claim).collect::<Vec<_>>()).await?
    };
    sort::ascending(&mut valid);
    changes.retain(|guarded| valid.binary_search(&guarded.claim.claim_id()).is_ok());
    Ok(())
}

/// The ids of the jobs, as a statement takes them.
pub(super) fn job_ids(changes: &[Guarded<'_>]) -> Vec<Option<i64>> {
    changes.iter().map(|guarded| Some(guarded.claim.id)).collect()
}

/// Those of the claims that are still valid. It locks nothing.
pub(crate) async fn still_valid<E: Executor>(cx: &mut Context<E>, claims: &[Claim]) -> Result<Vec<ClaimId>> {
    let ids: Vec<_> = claims.iter().map(|claim| Some(claim.id)).collect();
    let tokens: Vec<_> = claims.iter().map(|claim| Some(claim.token)).collect();
    claim_ids(cx.query_each(&STILL_VALID, params![&ids, &tokens]).await?)
}

/// The event for a call, named `what`, whose claim was no longer valid.
pub(crate) fn refused(queue: &Name, claim: Claim, what: &str) -> Event {
    Event::new(EventKind::Refused, queue).id(claim.id).detail(what)
}
