//! A workflow's runs, as the page gets them.

use serde::Serialize;

use super::{
    jobs::PREVIEW_BYTES,
    texts::{RedactField, Shown, Texts},
};
use crate::{
    Name,
    workflow::{self, ParentRun, RunInfo, RunStatus, StepInfo, StepKind, StepStatus},
};

/// As much of each step's value as a timeline shows.
const STEP_BYTES: usize = 16 << 10;
const CHILDREN_SHOWN: usize = 100;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Run {
    /// That of its job.
    id: i64,
    run_id: String,
    status: RunStatus,
    version: Option<String>,
    started_at: i64,
    finished_at: Option<i64>,
    key: Option<Shown>,
    input: Option<Shown>,
    result: Option<Shown>,
    error: Option<Shown>,
}

#[derive(Serialize)]
pub(super) struct RunPage {
    rows: Vec<Run>,
    cursor: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Step {
    name: Name,
    kind: StepKind,
    status: StepStatus,
    attempts: i64,
    started_at: i64,
    finished_at: Option<i64>,
    due_at: Option<i64>,
    result: Option<Shown>,
    error: Option<Shown>,
    stack: Option<Shown>,
    /// Only the first ids are there.
    children: Option<workflow::ChildRuns>,
    child_count: usize,
}

#[derive(Serialize)]
pub(super) struct RunDetails {
    run: Run,
    parent: Option<ParentRun>,
    steps: Vec<Step>,
}

fn run(queue: &Name, run: RunInfo, texts: &mut Texts) -> Run {
    Run {
        id: run.job_id,
        run_id: run.id,
        status: run.status,
        version: run.version,
        started_at: run.started_at,
        finished_at: run.finished_at,
        key: texts.add(queue, RedactField::Key, run.key),
        input: texts.add(queue, RedactField::Payload, Some(run.input)),
        result: texts.add(queue, RedactField::Result, run.result),
        error: texts.add(queue, RedactField::Error, run.error),
    }
}

fn step(queue: &Name, mut step: StepInfo, texts: &mut Texts) -> Step {
    // A child's result or error is its own workflow's data, wherever it is shown.
    let of_children = step.children.as_ref().and_then(|children| Name::workflow(&children.workflow).ok());
    let queue = of_children.as_ref().unwrap_or(queue);
    let child_count = step.children.as_ref().map_or(0, |children| children.ids.len());
    if let Some(children) = &mut step.children {
        children.ids.truncate(CHILDREN_SHOWN);
    }
    Step {
        name: step.name,
        kind: step.kind,
        status: step.status,
        attempts: step.attempts,
        started_at: step.started_at,
        finished_at: step.finished_at,
        due_at: step.due_at,
        result: texts.add(queue, RedactField::Result, step.result),
        error: texts.add(queue, RedactField::Error, step.error),
        stack: texts.add(queue, RedactField::Stack, step.stack),
        children: step.children,
        child_count,
    }
}

pub(super) fn page(queue: &Name, workflow::RunPage { runs, cursor }: workflow::RunPage, texts: &mut Texts) -> RunPage {
    texts.cut_at(PREVIEW_BYTES);
    RunPage { rows: runs.into_iter().map(|one| run(queue, one, texts)).collect(), cursor }
}

pub(super) fn details(queue: &Name, details: workflow::RunDetails, texts: &mut Texts) -> RunDetails {
    let run = run(queue, details.run, texts);
    texts.cut_at(STEP_BYTES);
    RunDetails {
        run,
        parent: details.parent,
        steps: details.steps.into_iter().map(|one| step(queue, one, texts)).collect(),
    }
}
