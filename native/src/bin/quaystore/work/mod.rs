//! `work`: a worker whose handler is a program.

mod child;

use std::{ffi::OsString, io, sync::Arc, time::Duration};

use clap::{Args, value_parser};
use quaystore::{Job, Store};
use tokio::{sync::mpsc, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::child::Child;
use crate::{
    database::{Database, QueueName},
    failure::{Exit, Failure, Result},
    output,
    payload::Payload,
    signals::StopRequests,
    time,
};

/// How long programs that are being ended keep their jobs, if neither they nor the database will finish.
const ENDING_TIME: Duration = Duration::from_secs(5);

/// The arguments of `work`.
#[derive(Args)]
pub struct Work {
    #[command(flatten)]
    queue: QueueName,
    /// How many programs run at once
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=10_000), value_name = "N")]
    concurrency: u32,
    /// End when nothing is ready. Schedules that are due fire first
    #[arg(long)]
    drain: bool,
    /// Also fire the store's schedules on time
    #[arg(long, conflicts_with = "drain")]
    run_schedules: bool,
    /// How long running programs get to finish after SIGTERM or Ctrl-C
    #[arg(long, default_value = "30s", value_parser = time::duration, value_name = "DURATION")]
    stop_timeout: Duration,
    /// A name for the jobs it claims to show [default: quaystore-<process id>]
    #[arg(long)]
    worker: Option<String>,
    /// The program and its arguments, run with no shell. Exit 0 acks the job; anything else retries it
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Work {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        let store = database.open_or_create().await?;
        let queue = self.queue.on(store)?;
        let mut stop_requests = StopRequests::catch()?;
        let name = self.worker.unwrap_or_else(|| format!("quaystore-{}", std::process::id()));
        let (cannot_start, mut start_failures) = mpsc::channel(1);
        let give_up = CancellationToken::new();
        let handler = Arc::new(Handler {
            queue: queue.name().to_owned(),
            command: self.command,
            cannot_start,
            give_up: give_up.clone(),
        });
        let running = TaskTracker::new();
        let worker = queue.worker().concurrency(self.concurrency).name(&name)?.auto_start(!self.drain).spawn({
            let running = running.clone();
            move |job| running.track_future(handler.clone().handle(job))
        });
        let schedules = self.run_schedules.then(|| store.run_schedules());

        let outcome = tokio::select! {
            biased;
            Some(failure) = start_failures.recv() => Err(failure),
            () = stop_requests.next() => {
                output::note("Stopping once the running jobs finish. Signal again to end them now.");
                Ok(())
            }
            lost = database.lost(store) => Err(lost),
            drained = drain(store), if self.drain => drained,
        };

        drop(schedules);
        // The worker would give a job back at once, and another could start it beside its dying program.
        let mut stopped = std::pin::pin!(worker.stop_within(Duration::MAX));
        tokio::select! {
            () = &mut stopped => return outcome,
            _ = timeout(self.stop_timeout, stop_requests.next()) => give_up.cancel(),
        }
        if timeout(ENDING_TIME, stopped).await.is_err() {
            store.close_within(Duration::ZERO).await;
        }
        // Handlers that were told to give up are still ending their programs.
        running.close();
        running.wait().await;
        outcome
    }
}

async fn drain(store: &Store) -> Result {
    store.run_due_within(Duration::MAX).await?;
    Ok(())
}

struct Handler {
    queue: String,
    command: Vec<OsString>,
    cannot_start: mpsc::Sender<Failure>,
    give_up: CancellationToken,
}

impl Handler {
    async fn handle(self: Arc<Self>, job: Job<Payload>) -> std::result::Result<(), String> {
        match Child::start(&self.command, &self.queue, &job) {
            Ok(child) => {
                if let Some(exit) = child.finish(&job, &self.give_up).await {
                    return exit.inspect_err(|error| {
                        let error = error.lines().next().unwrap_or_default();
                        tracing::warn!(
                            event = "failed",
                            name = self.queue,
                            id = job.id(),
                            attempts = job.attempts(),
                            error
                        );
                    });
                }
            }
            // The job is not at fault. Going on would spend every job's attempts on a typo.
            Err(cause) => {
                let exit = if cause.kind() == io::ErrorKind::NotFound { Exit::NoSuchProgram } else { Exit::CannotRun };
                let program = self.command.first().cloned().unwrap_or_default();
                let _ = self.cannot_start.try_send(Failure::new(exit, format!("cannot run {program:?}: {cause}")));
            }
        }
        if job.is_cancelled() {
            return Err("ended early: the job was cancelled or its claim was lost".to_owned());
        }
        job.release().await.map(drop).map_err(|error| error.to_string())
    }
}
