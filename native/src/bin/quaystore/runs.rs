//! `runs`: reading and steering the runs of a workflow.

use std::time::Duration;

use clap::{Args, Subcommand, value_parser};
use quaystore::{RunStatus, SearchRuns, SendSignal, StartRun, Workflow};

use crate::{
    database::Database,
    failure::{Exit, Failure, Result},
    options::set,
    output,
    payload::{self, Payload},
    run_fields::{self, DetailFields, RunFields},
    time,
};

const PAGE: u32 = 100;

/// What to do with runs.
#[derive(Subcommand)]
pub enum Runs {
    /// List a workflow's runs, newest first
    List(List),
    /// Show one run with its steps
    Show(OneRun),
    /// Start a run, and print its id
    Start(Start),
    /// Send a signal to a live run
    Signal(Signal),
    /// End a live run and its children
    Cancel(OneRun),
    /// Resume a failed run, with its finished steps kept
    Retry(OneRun),
}

impl Runs {
    /// Runs the command.
    pub async fn run(self, database: &Database) -> Result {
        match self {
            Self::List(list) => list.run(database).await,
            Self::Show(run) => run.show(database).await,
            Self::Start(start) => start.run(database).await,
            Self::Signal(signal) => signal.run(database).await,
            Self::Cancel(run) => {
                let workflow = handle(database, &run.workflow).await?;
                run.report(&workflow, "cancelled", workflow.cancel(&run.id).await?).await
            }
            Self::Retry(run) => {
                let workflow = handle(database, &run.workflow).await?;
                run.report(&workflow, "retried", workflow.retry(&run.id).await?).await
            }
        }
    }
}

async fn handle(database: &Database, name: &str) -> Result<Workflow<Payload, Payload>> {
    Ok(database.open().await?.workflow(name)?)
}

/// The arguments that name one run.
#[derive(Args)]
pub struct OneRun {
    /// The workflow's name
    workflow: String,
    /// The run's id
    id: String,
    /// Print a line of JSON
    #[arg(long)]
    json: bool,
}

impl OneRun {
    fn missing(&self) -> Failure {
        let Self { workflow, id, .. } = self;
        Failure::new(
            Exit::Failed,
            format!("workflow {workflow:?} has no run {id:?}; one is deleted after its retention"),
        )
    }

    async fn show(&self, database: &Database) -> Result {
        let run = handle(database, &self.workflow).await?.get(&self.id).await?.ok_or_else(|| self.missing())?;
        if self.json { output::print_json(&DetailFields::of(&run)) } else { output::print(&run_fields::details(&run)) }
    }

    /// Says that the run was `verb`, or else why not.
    async fn report(&self, workflow: &Workflow<Payload, Payload>, verb: &str, was_changed: bool) -> Result {
        let id = &self.id;
        if !was_changed {
            let status = workflow.get(id).await?.ok_or_else(|| self.missing())?.status();
            return Err(Failure::new(Exit::Failed, format!("run {id:?} was not {verb}, since its status is {status}")));
        }
        if self.json {
            return output::print_json(&serde_json::json!({ "id": id, verb: true }));
        }
        output::print(&format!("{verb} run {id:?}"))
    }
}

/// The arguments of `runs list`.
#[derive(Args)]
pub struct List {
    /// The workflow's name
    workflow: String,
    /// Any of running, waiting, done, failed and cancelled, with commas between
    #[arg(long, value_delimiter = ',')]
    status: Vec<RunStatus>,
    /// The most runs to list
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..), value_name = "N")]
    limit: u32,
    /// List them all
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Print each run as a line of JSON
    #[arg(long)]
    json: bool,
}

impl List {
    async fn run(self, database: &Database) -> Result {
        let workflow = handle(database, &self.workflow).await?;
        let mut rows = Vec::new();
        let mut left = if self.all { u32::MAX } else { self.limit };
        let mut cursor = None;
        loop {
            let search = self.status.iter().copied().fold(workflow.search(), SearchRuns::status);
            let page = search.cursor(cursor).limit(left.min(PAGE)).await?;
            for run in &page.runs {
                if self.json { output::print_json(&RunFields::of(run))? } else { rows.push(run_fields::row(run)) }
            }
            left -= page.runs.len() as u32;
            cursor = page.cursor;
            if left == 0 || cursor.is_none() {
                break;
            }
        }
        if !self.json {
            output::print(&run_fields::table(rows))?;
        }
        if cursor.is_some() {
            output::note("There may be more; raise --limit, or pass --all.");
        }
        Ok(())
    }
}

/// The arguments of `runs start`.
#[derive(Args)]
pub struct Start {
    /// The workflow's name
    workflow: String,
    /// The run's input, as JSON
    #[arg(default_value = "null", value_parser = payload::parse, allow_negative_numbers = true)]
    input: Payload,
    /// Its id. If a run has that already, nothing is started [default: a random one]
    #[arg(long)]
    id: Option<String>,
    /// The tenant or entity that per-key controls go by
    #[arg(long)]
    key: Option<String>,
    /// How long until it begins
    #[arg(long, value_parser = time::duration, value_name = "DURATION")]
    delay: Option<Duration>,
    /// Higher runs first
    #[arg(long, allow_negative_numbers = true, value_name = "N")]
    priority: Option<i64>,
    /// Print a line of JSON
    #[arg(long)]
    json: bool,
}

impl Start {
    async fn run(self, database: &Database) -> Result {
        let start = handle(database, &self.workflow).await?.start(&self.input);
        let start = set(start, self.id.as_deref(), StartRun::id);
        let start = set(start, self.key.as_deref(), StartRun::key);
        let start = set(start, self.delay, StartRun::delay);
        let id = set(start, self.priority, StartRun::priority).await?;
        if self.json {
            output::print_json(&serde_json::json!({ "id": id }))
        } else {
            output::print(&output::escape(&id))
        }
    }
}

/// The arguments of `runs signal`.
#[derive(Args)]
pub struct Signal {
    #[command(flatten)]
    run: OneRun,
    /// The signal's name
    name: String,
    /// What it carries, as JSON
    #[arg(default_value = "null", value_parser = payload::parse, allow_negative_numbers = true)]
    payload: Payload,
    /// Drop it if the run has had a signal with this name and this key
    #[arg(long, value_name = "KEY")]
    dedupe_key: Option<String>,
}

impl Signal {
    async fn run(self, database: &Database) -> Result {
        let workflow = handle(database, &self.run.workflow).await?;
        let signal = workflow.signal(&self.run.id, &self.name, &self.payload);
        let was_live = set(signal, self.dedupe_key.as_deref(), SendSignal::dedupe_key).await?;
        self.run.report(&workflow, "signalled", was_live).await
    }
}
