//! The `quaystore` command: feed, work, inspect and repair a store from a terminal.

#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::print_stdout, clippy::print_stderr)]

mod backup;
mod configure;
mod dashboard;
mod database;
mod enqueue;
mod failure;
mod filter;
mod input;
mod job_fields;
mod jobs;
mod lines;
mod locks;
mod migrate;
mod options;
mod output;
mod pause;
mod payload;
mod prometheus;
mod publish;
mod run_fields;
mod runs;
mod schedules;
mod search;
mod secrets;
mod show;
mod signals;
mod stats;
mod steer;
mod table;
mod tail;
mod target;
mod time;
mod work;
mod workers;

use std::{ffi::OsString, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};
use tracing::Level;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt};

use crate::{
    database::Database,
    failure::{Exit, Failure, Result},
};

/// Durable job queues, streams, locks and schedules inside your SQLite or Postgres database.
#[derive(Parser)]
#[command(name = "quaystore", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log every operation and its duration to standard error
    #[arg(short, long, global = true, help_heading = "Global options")]
    verbose: bool,
    #[command(flatten)]
    database: Database,
}

#[derive(Subcommand)]
enum Command {
    /// Add a job for each line of JSON, all or none
    Enqueue(enqueue::Enqueue),
    /// Run a program for each job, with the payload on its standard input
    Work(work::Work),
    /// Count what is in the store
    Stats(stats::ShowStats),
    /// Serve the dashboard, and print the address to open
    Dashboard(dashboard::Dashboard),
    /// List the workers that are alive
    Workers(workers::Workers),
    /// List a queue's jobs
    Jobs(jobs::List),
    /// Show one job in full, with its progress and its failures
    Show(show::Show),
    /// Find jobs by status, key, error or payload
    Search(search::Search),
    /// End the delay or backoff of pending jobs
    RunNow(steer::RunNow),
    /// Give pending jobs another ready time or priority
    Reschedule(steer::Reschedule),
    /// Return dead jobs to their queue, with a fresh attempt budget
    Redrive(steer::Redrive),
    /// Delete pending or processing jobs
    Cancel(steer::Cancel),
    /// Delete the jobs in one state, or all that match
    Purge(steer::Purge),
    /// Change a queue's stored settings; the value `none` clears one
    Configure(configure::Configure),
    /// Stop claims on a queue, in every process
    Pause(pause::Pause),
    /// End a pause
    Resume(pause::Resume),
    /// List, show, start, signal, cancel or retry the runs of a workflow
    #[command(subcommand)]
    Runs(runs::Runs),
    /// Append an event to a stream for each line of JSON, all or none
    Publish(publish::Publish),
    /// Print a stream's last events
    Tail(tail::Tail),
    /// List schedules, or add, fire, pause, resume or remove one
    Schedules(schedules::Schedules),
    /// List the locks that are held
    Locks(locks::Locks),
    /// Install or upgrade quaystore's tables
    Migrate(migrate::Migrate),
    /// Copy a SQLite file, safely while it is in use
    Backup(backup::Backup),
    /// Print a script that completes this command in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    async fn run(self, database: &Database) -> Result {
        match self {
            Self::Enqueue(command) => command.run(database).await,
            Self::Work(command) => command.run(database).await,
            Self::Stats(command) => command.run(database).await,
            Self::Dashboard(command) => command.run(database).await,
            Self::Workers(command) => command.run(database).await,
            Self::Jobs(command) => command.run(database).await,
            Self::Show(command) => command.run(database).await,
            Self::Search(command) => command.run(database).await,
            Self::RunNow(command) => command.run(database).await,
            Self::Reschedule(command) => command.run(database).await,
            Self::Redrive(command) => command.run(database).await,
            Self::Cancel(command) => command.run(database).await,
            Self::Purge(command) => command.run(database).await,
            Self::Configure(command) => command.run(database).await,
            Self::Pause(command) => command.run(database).await,
            Self::Resume(command) => command.run(database).await,
            Self::Runs(command) => command.run(database).await,
            Self::Publish(command) => command.run(database).await,
            Self::Tail(command) => command.run(database).await,
            Self::Schedules(command) => command.run(database).await,
            Self::Locks(command) => command.run(database).await,
            Self::Migrate(command) => command.run(database).await,
            Self::Backup(command) => command.run(database).await,
            Self::Completions { shell } => print_completions(shell),
        }
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result {
    // Given standard output itself, it would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "quaystore", &mut script);
    output::print(&String::from_utf8_lossy(&script))
}

/// A script or an `.env` file that was saved on Windows puts one at the end of a name, which is then another name.
fn warn_of_carriage_returns() {
    let ends_with_one = |text: &OsString| text.as_encoded_bytes().ends_with(b"\r");
    let variables = std::env::vars_os().filter(|(_, value)| ends_with_one(value));
    let variables = variables.filter_map(|(name, _)| name.into_string().ok());
    let variables = variables.filter(|name| name.starts_with("QUAYSTORE_") || name.starts_with("PG"));
    let argument = std::env::args_os().any(|argument| ends_with_one(&argument)).then(|| "an argument".to_owned());
    for what in variables.chain(argument) {
        output::note(&format!("warning: {what} ends with a carriage return; its file may have Windows line ends"));
    }
}

fn main() -> ExitCode {
    warn_of_carriage_returns();
    let outcome = match Cli::try_parse() {
        Ok(cli) => run(cli),
        Err(help) if !help.use_stderr() => help.print().map_err(Failure::of_output),
        Err(mistake) => {
            secrets::hide(&mistake.to_string()).lines().for_each(output::note);
            return Exit::Usage.into();
        }
    };
    outcome.map_or_else(output::report, |()| ExitCode::SUCCESS)
}

fn run(cli: Cli) -> Result {
    log_to_stderr(if cli.verbose { Level::DEBUG } else { Level::WARN });
    // Commands block this thread on their input and output, so the store's tasks need another.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let runtime = runtime.map_err(|cause| Failure::new(Exit::Failed, format!("cannot start: {cause}")))?;
    let outcome = runtime.block_on(async {
        let outcome = cli.command.run(&cli.database).await;
        cli.database.close().await;
        outcome
    });
    // A write to a pipe that nobody reads must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

fn log_to_stderr(level: Level) {
    // Its own errors would be reported with `eprintln!`, which panics on a closed pipe.
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    let ours = Targets::new().with_target("quaystore", level);
    let subscriber = tracing_subscriber::registry().with(lines.with_target(false)).with(ours);
    let _ = tracing::subscriber::set_global_default(subscriber);
}
