//! A queue or a workflow, for the commands that can act on either.

use std::fmt;

use clap::Args;
use quaystore::{
    Queue, Store,
    stats::{QueueControls, Stats},
};

use crate::{database::QueueName, failure::Result, payload::Payload};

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

    /// Its controls, if it has jobs, runs or settings.
    pub fn controls<'a>(&self, stats: &'a Stats) -> Option<&'a QueueControls> {
        if !self.workflow {
            return self.queue.among(stats).map(|queue| &queue.controls);
        }
        stats.workflows.iter().find(|workflow| workflow.name == self.queue.name()).map(|workflow| &workflow.controls)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.workflow { write!(f, "workflow {:?}", self.queue.name()) } else { self.queue.fmt(f) }
    }
}
