//! A queue or a workflow, for the commands that can act on either.

use std::fmt;

use clap::Args;
use quaystore::{
    JobDetails, Queue, Store,
    stats::{Stats, WorkflowStats},
};

use crate::{database::QueueName, failure::Result, output, payload::Payload};

/// The arguments that name it.
#[derive(Args)]
pub struct Target {
    #[command(flatten)]
    queue: QueueName,
    /// The name is that of a workflow
    #[arg(long, conflicts_with = "outbox")]
    workflow: bool,
}

impl Target {
    /// The one that has this job.
    pub fn of(job: &JobDetails) -> Self {
        Self { queue: QueueName::new(job.queue(), job.outbox()), workflow: job.workflow() }
    }

    /// Whether this job is one of its own.
    pub fn has(&self, job: &JobDetails) -> bool {
        self.queue.is(job.queue(), job.outbox()) && self.workflow == job.workflow()
    }

    /// A handle on its jobs.
    pub fn on(&self, store: &Store) -> Result<Queue<Payload>> {
        if !self.workflow {
            return self.queue.on(store);
        }
        Ok(store.workflow::<Payload, Payload>(self.queue.name())?.into_queue())
    }

    /// The same, with the warning of [`QueueName::existing`].
    pub async fn existing(&self, store: &Store) -> Result<Queue<Payload>> {
        if self.workflow { self.on(store) } else { self.queue.existing(store).await }
    }

    /// Prints its controls as JSON, or `null` if it has no jobs, runs or settings.
    pub fn print_controls(&self, stats: &Stats) -> Result {
        if !self.workflow {
            return output::print_json(&self.queue.among(stats).map(|queue| &queue.controls));
        }
        output::print_json(&self.workflow_among(stats).map(|workflow| &workflow.controls))
    }

    /// Whether it has jobs, runs or settings.
    pub fn is_in(&self, stats: &Stats) -> bool {
        if self.workflow { self.workflow_among(stats).is_some() } else { self.queue.among(stats).is_some() }
    }

    fn workflow_among<'a>(&self, stats: &'a Stats) -> Option<&'a WorkflowStats> {
        stats.workflows.iter().find(|workflow| workflow.name == self.queue.name())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.workflow { write!(f, "workflow {:?}", self.queue.name()) } else { self.queue.fmt(f) }
    }
}
