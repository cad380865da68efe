//! Reading runs. They serialize with times in milliseconds, and with users' values as JSON text.

use std::{fmt, str::FromStr};

use serde::Serialize;

use super::{
    children,
    journal::{self, StoredEntry},
    step_status::{StepKind, StepStatus},
    write::EntryState,
};
use crate::{
    Access, Context, Error, ErrorCode, Executor, Name, Operation, Result,
    error::quoted,
    queue::RunState,
    sort,
    sql::{Row, as_list, params, statement},
};

statement! {
    NUMBER(queue, id)
    both: "
        SELECT job_id, state, coalesce(result, error) FROM quaystore_runs {sqlite INDEXED BY quaystore_runs_id}
        WHERE queue = :queue AND id = :id"
}

statement! {
    RUNS(runs)
    both: "
        SELECT job_id, state, (SELECT due_at FROM quaystore_jobs j WHERE j.id = job_id AND j.state = 'waiting') > :now,
            id, key, version, input, result, error, started_at, finished_at
        FROM quaystore_runs WHERE job_id = {sqlite :runs}{postgres ANY(:runs)}"
}

statement! {
    RUN_STATUSES(runs)
    both: "
        SELECT job_id, state, (SELECT due_at FROM quaystore_jobs j WHERE j.id = job_id AND j.state = 'waiting') > :now
        FROM quaystore_runs WHERE job_id = {sqlite :runs}{postgres ANY(:runs)}"
}

statement! {
    FAMILY(run)
    both: "
        SELECT nonce,
            (SELECT p.queue FROM quaystore_runs p WHERE p.job_id = r.parent),
            (SELECT p.id FROM quaystore_runs p WHERE p.job_id = r.parent)
        FROM quaystore_runs r WHERE job_id = :run"
}

statement! {
    COUNT_ENDED()
    both: "SELECT queue, state, count(*) FROM quaystore_runs WHERE state <> 'live' GROUP BY queue, state"
}

/// What a run is doing, or how it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum RunStatus {
    /// A worker has it, or it needs only a worker.
    Running,
    /// It waits for a time, a signal or its children.
    Waiting,
    /// Its function has returned.
    Done,
    /// An error has left its function, or it kept crashing.
    Failed,
    /// It was cancelled.
    Cancelled,
}

impl RunStatus {
    const NAMES: [(Self, &str); 5] = [
        (Self::Running, "running"),
        (Self::Waiting, "waiting"),
        (Self::Done, "done"),
        (Self::Failed, "failed"),
        (Self::Cancelled, "cancelled"),
    ];

    /// Reads a run's state, and whether its job waits.
    pub(super) fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(match (RunState::read(&row.text()?), row.flag()?) {
            (RunState::Live, false) => Self::Running,
            (RunState::Live, true) => Self::Waiting,
            (RunState::Done, _) => Self::Done,
            (RunState::Failed, _) => Self::Failed,
            (RunState::Cancelled, _) => Self::Cancelled,
        })
    }

    pub(super) fn state(self) -> RunState {
        match self {
            Self::Running | Self::Waiting => RunState::Live,
            Self::Done => RunState::Done,
            Self::Failed => RunState::Failed,
            Self::Cancelled => RunState::Cancelled,
        }
    }
}

impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::NAMES.iter().find(|(status, _)| status == self).map_or("", |(_, name)| name))
    }
}

impl FromStr for RunStatus {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::NAMES.iter().find(|(_, name)| *name == text).map(|(status, _)| *status).ok_or_else(|| {
            Error::invalid(format!(
                "{} is no run's status; use running, waiting, done, failed or cancelled",
                quoted(text)
            ))
        })
    }
}

/// A copy of a run's row.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "each shell documents the fields that it exposes")]
pub struct RunInfo {
    pub job_id: i64,
    pub status: RunStatus,
    pub id: String,
    pub key: Option<String>,
    pub version: Option<String>,
    pub input: String,
    pub result: Option<String>,
    pub error: Option<String>,
    pub started_at: i64,
    pub finished_at: Option<i64>,
}

/// One call in a run's journal.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "each shell documents the fields that it exposes")]
pub struct StepInfo {
    pub name: Name,
    pub kind: StepKind,
    pub status: StepStatus,
    pub attempts: i64,
    pub result: Option<String>,
    pub error: Option<String>,
    pub stack: Option<String>,
    pub started_at: i64,
    pub finished_at: Option<i64>,
    pub due_at: Option<i64>,
    pub children: Option<ChildRuns>,
}

/// The children of one call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ChildRuns {
    /// Their workflow.
    pub workflow: String,
    /// Their ids, in the order of their inputs.
    pub ids: Vec<String>,
    /// How many of them have ended.
    pub ended: i64,
}

/// The run that started another as its child.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ParentRun {
    /// Its workflow.
    pub workflow: String,
    /// Its id.
    pub id: String,
}

/// A run, and its journal in the order of its calls.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "each shell documents the fields that it exposes")]
pub struct RunDetails {
    pub run: RunInfo,
    pub parent: Option<ParentRun>,
    pub steps: Vec<StepInfo>,
}

/// Reads the runs that there are of these, in no order.
pub(super) async fn read_runs<E: Executor>(cx: &mut Context<E>, runs: &[Option<i64>]) -> Result<Vec<RunInfo>> {
    cx.query_each(&RUNS, params![runs]).await?.map(|row| {
        Ok(RunInfo {
            job_id: row.int()?,
            status: RunStatus::read(row)?,
            id: row.text()?,
            key: row.maybe_text()?,
            version: row.maybe_text()?,
            input: row.text()?,
            result: row.maybe_text()?,
            error: row.maybe_text()?,
            started_at: row.int()?,
            finished_at: row.maybe_int()?,
        })
    })
}

/// The status of each of these runs that there is, in no order.
pub(crate) async fn read_statuses<E: Executor>(cx: &mut Context<E>, runs: &[i64]) -> Result<Vec<(i64, RunStatus)>> {
    cx.need_additions("a workflow")?;
    cx.query_each(&RUN_STATUSES, params![&as_list(runs)]).await?.map(|row| Ok((row.int()?, RunStatus::read(row)?)))
}

/// How many runs of each workflow have ended in each way, and are still kept.
pub(crate) async fn count_ended<E: Executor>(cx: &mut Context<E>) -> Result<Vec<(Name, RunState, i64)>> {
    if !cx.inputs.has_additions {
        return Ok(Vec::new());
    }
    cx.query(&COUNT_ENDED, &[]).await?.map(|row| Ok((row.name()?, RunState::read(&row.text()?), row.int()?)))
}

/// A run's number, its state, and its result or error.
async fn find<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    id: &Name,
) -> Result<Option<(i64, RunState, Option<String>)>> {
    cx.need_additions("a workflow")?;
    let rows = cx.query(&NUMBER, params![queue, id]).await?;
    Ok(rows.map(|row| Ok((row.int()?, RunState::read(&row.text()?), row.maybe_text()?)))?.pop())
}

fn step_info(nonce: &str, StoredEntry { entry, due_at, began_at, ended_at, stack, children }: StoredEntry) -> StepInfo {
    let children = children.map(|children| ChildRuns {
        workflow: children.queue.given().to_owned(),
        ids: children::ids(nonce, &entry.name, entry.kind, children.count),
        ended: children.count - children.live,
    });
    let has_error = entry.state == EntryState::Failed || entry.attempts > 0;
    let (result, error) = match entry.state {
        EntryState::Done => (Some(entry.text), None),
        _ => (None, has_error.then_some(entry.text)),
    };
    StepInfo {
        name: entry.name,
        kind: StepKind::of(entry.kind),
        status: StepStatus::of(entry.state),
        attempts: entry.attempts,
        result,
        error,
        stack,
        started_at: began_at,
        finished_at: ended_at,
        due_at: due_at.filter(|_| entry.state == EntryState::Waiting),
        children,
    }
}

/// Reads one run with its journal.
pub struct ReadRun {
    /// The workflow's queue.
    pub queue: Name,
    /// The run's id.
    pub id: Name,
}

impl Operation for ReadRun {
    type Output = Option<RunDetails>;
    const NAME: &'static str = "getRun";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Option<RunDetails>> {
        let Some((number, ..)) = find(cx, &self.queue, &self.id).await? else { return Ok(None) };
        // The journal is read after the run, so that it is whole if the run has ended.
        let Some(run) = read_runs(cx, &[Some(number)]).await?.pop() else { return Ok(None) };
        let mut journal = journal::read(cx, number).await?;
        sort::by_key(&mut journal, |stored| stored.entry.place);
        let mut family = cx.query(&FAMILY, params![number]).await?;
        let Some(mut family) = family.first() else { return Ok(None) };
        let nonce = family.text()?;
        let parent = family.maybe_text()?.zip(family.maybe_text()?);
        Ok(Some(RunDetails {
            run,
            parent: parent.map(|(queue, id)| ParentRun { workflow: Name::stored(&queue).given().to_owned(), id }),
            steps: journal.into_iter().map(|stored| step_info(&nonce, stored)).collect(),
        }))
    }
}

/// Reads the id of a run's job, and the run's result as JSON text once it is done.
pub struct ReadRunResult {
    /// The workflow's queue.
    pub queue: Name,
    /// The run's id.
    pub id: Name,
}

impl Operation for ReadRunResult {
    type Output = (i64, Option<String>);
    const NAME: &'static str = "result";

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run<E: Executor>(&self, cx: &mut Context<E>) -> Result<Self::Output> {
        let (code, why) = match find(cx, &self.queue, &self.id).await? {
            Some((number, RunState::Live | RunState::Done, result)) => return Ok((number, result)),
            Some((_, RunState::Failed, error)) => {
                let error = error.unwrap_or_default();
                (ErrorCode::JobDead, format!("has failed with {:?}", &error[..error.floor_char_boundary(1_000)]))
            }
            Some(_) => (ErrorCode::JobGone, "was cancelled".to_owned()),
            None => (ErrorCode::JobGone, "was never started, or its retention is over".to_owned()),
        };
        Err(Error::new(code, format!("run {} {why}", quoted(&self.id))))
    }
}
