//! How a run is shown, as JSON and as text.

use std::time::SystemTime;

use quaystore::{ChildRuns, ParentRun, RunDetails, RunInfo, RunStatus, StepInfo, StepKind, StepStatus};
use serde::Serialize;

use crate::{
    output::escape,
    payload::{self, Payload},
    table::{self, excerpt, or_dash},
    time::{self, epoch_ms},
};

/// A run, with JavaScript's names.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunFields<'a> {
    id: &'a str,
    status: RunStatus,
    key: Option<&'a str>,
    version: Option<Payload>,
    started_at: i64,
    finished_at: Option<i64>,
    job_id: i64,
    input: Payload,
    result: Option<Payload>,
    error: Option<&'a str>,
}

impl<'a> RunFields<'a> {
    /// The fields of `run`.
    pub fn of(run: &'a RunInfo) -> Self {
        Self {
            id: run.id(),
            status: run.status(),
            key: run.key(),
            version: run.version_text().map(payload::embed),
            started_at: epoch_ms(run.started_at()),
            finished_at: run.finished_at().map(epoch_ms),
            job_id: run.job_id(),
            input: payload::embed(run.input_text()),
            result: run.result_text().map(payload::embed),
            error: run.error(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StepFields<'a> {
    name: &'a str,
    kind: StepKind,
    status: StepStatus,
    attempts: u32,
    started_at: i64,
    finished_at: Option<i64>,
    due_at: Option<i64>,
    result: Option<Payload>,
    error: Option<&'a str>,
    stack: Option<&'a str>,
    children: Option<&'a ChildRuns>,
}

impl<'a> StepFields<'a> {
    fn of(step: &'a StepInfo) -> Self {
        Self {
            name: step.name(),
            kind: step.kind(),
            status: step.status(),
            attempts: step.attempts(),
            started_at: epoch_ms(step.started_at()),
            finished_at: step.finished_at().map(epoch_ms),
            due_at: step.due_at().map(epoch_ms),
            result: step.result_text().map(payload::embed),
            error: step.error(),
            stack: step.stack(),
            children: step.children(),
        }
    }
}

/// A run with its journal.
#[derive(Serialize)]
pub struct DetailFields<'a> {
    #[serde(flatten)]
    run: RunFields<'a>,
    parent: Option<&'a ParentRun>,
    steps: Vec<StepFields<'a>>,
}

impl<'a> DetailFields<'a> {
    /// The fields of `run`.
    pub fn of(run: &'a RunDetails) -> Self {
        Self { run: RunFields::of(run), parent: run.parent(), steps: run.steps().iter().map(StepFields::of).collect() }
    }
}

fn instant(time: SystemTime) -> String {
    time::show_instant(epoch_ms(time))
}

/// A run's row in [`table()`].
pub fn row(run: &RunInfo) -> [String; 6] {
    [
        run.id().to_owned(),
        run.status().to_string(),
        or_dash(run.key()),
        instant(run.started_at()),
        excerpt(run.input_text()),
        or_dash(run.error().or(run.result_text()).map(excerpt)),
    ]
}

/// A table of runs.
pub fn table(rows: Vec<[String; 6]>) -> String {
    table::render(["RUN", "STATUS", "KEY", "STARTED", "INPUT", "OUTCOME"], rows)
}

fn step_row(step: &StepInfo) -> [String; 6] {
    let children = step.children().map(|children| format!("{} of {} ended", children.ended, children.ids.len()));
    [
        step.name().to_owned(),
        step.kind().to_string(),
        step.status().to_string(),
        or_dash((step.attempts() > 0).then(|| step.attempts().to_string())),
        or_dash(step.due_at().map(instant)),
        or_dash(step.error().or(step.result_text()).map(excerpt).or(children)),
    ]
}

/// A run's fields, and a table of its steps.
pub fn details(run: &RunDetails) -> String {
    let lines = |text: &str| text.lines().map(escape).collect::<Vec<_>>().join(&format!("\n{:13}", ""));
    let fields = [
        ("id", Some(lines(run.id()))),
        ("status", Some(run.status().to_string())),
        ("key", run.key().map(lines)),
        ("version", run.version_text().map(lines)),
        ("parent", run.parent().map(|parent| format!("run {:?} of workflow {:?}", parent.id, parent.workflow))),
        ("started at", Some(instant(run.started_at()))),
        ("finished at", run.finished_at().map(instant)),
        ("input", Some(lines(run.input_text()))),
        ("result", run.result_text().map(lines)),
        ("error", run.error().map(lines)),
    ];
    let fields: Vec<_> = fields.into_iter().filter_map(|(name, value)| Some(format!("{name:13}{}", value?))).collect();
    let header = ["STEP", "KIND", "STATUS", "ATTEMPTS", "DUE", "OUTCOME"];
    format!("{}\n\n{}", fields.join("\n"), table::render(header, run.steps().iter().map(step_row)))
}
