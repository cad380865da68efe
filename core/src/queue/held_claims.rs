//! The guard on everything that a claim's holder does.
//!
//! A claim is valid while its job is running, its deadline is ahead, and its token is the job's
//! current one. The guard and the change are one statement, so nothing can come between them.

use super::Claim;
use crate::{
    Context, Executor, Result,
    sql::{Statement, params, statement},
};

/// SQL for the guard. `coalesce` keeps Postgres from reaching the job through the index of due times.
macro_rules! is_valid {
    ($id:expr, $token:expr) => {
        concat!(" id = ", $id, " AND token = ", $token, " AND state = 'running' AND coalesce(due_at, 0) > :now ")
    };
}

/// SQL, for Postgres, that locks the valid claims among the lists and names them `held`.
macro_rules! with_held {
    ($lock:literal) => {
        concat!("{postgres WITH held AS MATERIALIZED (
            SELECT job_id, number, words FROM unnest(:id, :token, :number, :words) AS c(job_id, job_token, number, words),
            LATERAL (SELECT FROM quaystore_jobs WHERE", $crate::queue::is_valid!("job_id", "job_token"),
            "FOR ", $lock, " SKIP LOCKED) locked) }")
    };
}

/// SQL for the number or the words that go with each claim.
macro_rules! given {
    ($what:literal) => {
        concat!("{sqlite :", $what, "}{postgres held.", $what, "}")
    };
}

/// Declares a [`Guarded`] statement.
macro_rules! guarded {
    ($vis:vis $name:ident = $($text:expr),+ $(,)?) => {
        $vis static $name: $crate::queue::held_claims::Guarded =
            $crate::queue::held_claims::Guarded::new(stringify!($name), concat!($($text),+));
        #[cfg(test)]
        inventory::submit!($crate::sql::catalog::Declared { module: module_path!(), statement: &$name.skipping });
        #[cfg(test)]
        inventory::submit!($crate::sql::catalog::Declared { module: module_path!(), statement: &$name.waiting });
    };
}

/// SQL that makes assignments to the jobs of valid claims.
macro_rules! update_held {
    ($lock:literal, $($assignments:expr),+ $(,)?) => {
        concat! { $crate::queue::held_claims::with_held!($lock), "UPDATE quaystore_jobs SET ", $($assignments),+,
            "{sqlite  WHERE", $crate::queue::is_valid!(":id", ":token"), "}",
            "{postgres  FROM held WHERE id = held.job_id RETURNING id}"
        }
    };
}

pub(crate) use is_valid;
pub(super) use {given, guarded, update_held, with_held};

statement! { STILL_VALID(id, token) = "
    {sqlite SELECT id FROM quaystore_jobs WHERE", is_valid!(":id", ":token"), "}
    {postgres SELECT job_id FROM unnest(:id, :token) AS c(job_id, job_token),
        LATERAL (SELECT FROM quaystore_jobs WHERE", is_valid!("job_id", "job_token"), "LIMIT 1) valid}"
}

/// What to do about a job whose row another transaction has locked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Locked {
    /// Wait for it: the caller wants an answer.
    Wait,
    /// Pass over it: a worker's batch must not stall behind one handler's transaction.
    Skip,
}

/// A claim, with the values that a statement gives its job.
#[derive(Clone, Copy)]
pub(super) struct Change<'a> {
    pub(super) claim: Claim,
    pub(super) number: Option<i64>,
    pub(super) words: Option<&'a str>,
}

/// A statement that changes the jobs of valid claims. SQLite runs it for each claim, and Postgres
/// once for the lists of all.
pub(super) struct Guarded {
    pub(super) skipping: Statement,
    pub(super) waiting: Statement,
}

impl Guarded {
    pub(super) const fn new(name: &'static str, text: &'static str) -> Self {
        let params = &["id", "token", "number", "words"];
        Self { skipping: Statement::new(name, params, text), waiting: Statement::new(name, params, text).waiting() }
    }

    /// Returns the ids of the jobs that it changed.
    pub(super) async fn apply<E: Executor>(
        &'static self,
        cx: &mut Context<E>,
        changes: &[Change<'_>],
        locked: Locked,
    ) -> Result<Vec<i64>> {
        let statement = if locked == Locked::Wait { &self.waiting } else { &self.skipping };
        if cx.on_postgres() && !changes.is_empty() {
            // In order of id, so that two batches which wait cannot deadlock.
            let mut changes = changes.to_vec();
            changes.sort_by_key(|change| change.claim.id);
            let ids: Vec<_> = changes.iter().map(|change| Some(change.claim.id)).collect();
            let tokens: Vec<_> = changes.iter().map(|change| Some(change.claim.token)).collect();
            let numbers: Vec<_> = changes.iter().map(|change| change.number).collect();
            let words: Vec<_> = changes.iter().map(|change| change.words).collect();
            return cx.query(statement, params![&ids, &tokens, &numbers, &words]).await?.ints();
        }
        let mut landed = Vec::with_capacity(changes.len());
        for Change { claim, number, words } in changes {
            if cx.execute(statement, params![claim.id, claim.token, *number, *words]).await? > 0 {
                landed.push(claim.id);
            }
        }
        Ok(landed)
    }
}

/// The ids of those claims that are still valid. It locks nothing.
pub(crate) async fn still_valid<E: Executor>(cx: &mut Context<E>, claims: &[Claim]) -> Result<Vec<i64>> {
    if cx.on_postgres() && !claims.is_empty() {
        let ids: Vec<_> = claims.iter().map(|claim| Some(claim.id)).collect();
        let tokens: Vec<_> = claims.iter().map(|claim| Some(claim.token)).collect();
        return cx.query(&STILL_VALID, params![&ids, &tokens]).await?.ints();
    }
    let mut valid = Vec::new();
    for claim in claims {
        valid.extend(cx.query(&STILL_VALID, params![claim.id, claim.token]).await?.ints()?);
    }
    Ok(valid)
}
