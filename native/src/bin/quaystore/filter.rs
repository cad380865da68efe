//! The options that choose jobs by what they hold.

use std::io::{self, IsTerminal};

use clap::Args;
use quaystore::{Call, Error, JobFilter, JobStatus, Matched, Queue};

use crate::{
    failure::{Exit, Failure, Result},
    output::{self, count},
    payload::Payload,
};

// A job matches if it meets every condition.
#[derive(Args)]
#[group(id = "conditions", multiple = true)]
pub struct Conditions {
    /// Only jobs that are ready, delayed, retrying, running, heldBack, dead, done, cancelled or superseded; commas give several
    #[arg(long, value_delimiter = ',')]
    status: Vec<JobStatus>,
    /// Only jobs with this key
    #[arg(long)]
    key: Option<String>,
    /// Only jobs whose last error contains this
    #[arg(long, value_name = "TEXT")]
    error: Option<String>,
    /// Only jobs whose payload's JSON text contains this
    #[arg(long, value_name = "TEXT")]
    payload: Option<String>,
}

impl Conditions {
    /// Whether any condition was given.
    pub fn are_given(&self) -> bool {
        !self.status.is_empty() || self.key.is_some() || self.error.is_some() || self.payload.is_some()
    }

    /// With no conditions it matches every job, so each command's arguments must ask for `--all` in their place.
    pub fn filter(&self) -> JobFilter {
        self.filter_with(&self.status)
    }

    /// The same, less the jobs that have ended.
    pub fn filter_of_live(&self) -> Result<JobFilter> {
        use JobStatus::{Delayed, HeldBack, Ready, Retrying, Running};
        let live = [Ready, Delayed, Retrying, Running, HeldBack];
        if let Some(ended) = self.status.iter().find(|status| !live.contains(status)) {
            return Err(Failure::new(Exit::Usage, format!("a {ended} job cannot be cancelled; use purge")));
        }
        Ok(self.filter_with(if self.status.is_empty() { &live } else { &self.status }))
    }

    fn filter_with(&self, statuses: &[JobStatus]) -> JobFilter {
        let mut filter = statuses.iter().copied().fold(JobFilter::all(), JobFilter::status);
        if let Some(key) = &self.key {
            filter = filter.key(key);
        }
        if let Some(text) = &self.error {
            filter = filter.error(text);
        }
        if let Some(text) = &self.payload {
            filter = filter.payload(text);
        }
        filter
    }
}

/// Makes `call` until its cursor ends. Gives the sum of its counts, and the error if one stopped it.
async fn in_steps(filter: &JobFilter, call: impl Fn(&JobFilter) -> Call<Matched>) -> (u64, Option<Error>) {
    let mut total = 0;
    let mut filter = filter.clone();
    loop {
        let step = match call(&filter).await {
            Ok(step) => step,
            Err(error) => return (total, Some(error)),
        };
        total += step.count;
        let Some(cursor) = step.cursor else { return (total, None) };
        filter = filter.cursor(cursor);
    }
}

/// Changes all the jobs that match, and gives how many. Each step commits, so a failure says how far it got.
pub async fn to_the_end(filter: &JobFilter, call: impl Fn(&JobFilter) -> Call<Matched>) -> Result<u64> {
    match in_steps(filter, call).await {
        (total, None) => Ok(total),
        (0, Some(error)) => Err(error.into()),
        (total, Some(error)) => {
            Err(Failure::new(Exit::Failed, format!("stopped after {}: {error}", count(total, "job"))))
        }
    }
}

/// Says how many jobs match, and makes `delete` once the user agrees, or has agreed with `--yes`. Gives how many went.
pub async fn delete_if_agreed(
    queue: &Queue<Payload>,
    filter: &JobFilter,
    has_agreed: bool,
    delete: fn(&Queue<Payload>, &JobFilter) -> Call<Matched>,
) -> Result<u64> {
    let mut agreed_to = 0;
    // More jobs may come to match while the user thinks.
    loop {
        let (matches, error) = in_steps(filter, |filter| queue.count_where(filter)).await;
        error.map_or(Ok(()), Err)?;
        if matches == 0 {
            return Ok(0);
        }
        if matches > agreed_to {
            announce_deleting(matches);
        }
        if has_agreed || matches <= agreed_to {
            return to_the_end(filter, |filter| delete(queue, filter)).await;
        }
        ask_to_go_ahead()?;
        agreed_to = matches;
    }
}

/// Says how many jobs are about to be deleted.
pub fn announce_deleting(jobs: u64) {
    output::note(&format!("This deletes {}.", count(jobs, "job")));
}

fn ask_to_go_ahead() -> Result {
    if !io::stdin().is_terminal() {
        return Err(Failure::new(Exit::Usage, "nothing was deleted; pass --yes to go ahead"));
    }
    output::note("Go ahead? [y/N]");
    let answer = io::stdin().lines().next().and_then(io::Result::ok).unwrap_or_default();
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Failure::new(Exit::Failed, "nothing was deleted")),
    }
}
