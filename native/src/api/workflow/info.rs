//! Runs as they were when read.

use std::{fmt, ops::Deref, time::SystemTime};

use quaystore_core::workflow as rules;
use serde::de::DeserializeOwned;

use crate::{
    ChildRuns, ParentRun, Result, RunStatus, StepKind, StepStatus,
    runtime::{clock::instant, codec},
};

/// A run that a search found.
#[derive(Clone)]
pub struct RunInfo(pub(super) rules::RunInfo);

impl RunInfo {
    /// Its id.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// What it is doing, or how it ended.
    pub fn status(&self) -> RunStatus {
        self.0.status
    }

    /// The JSON text of what it was started with.
    pub fn input_text(&self) -> &str {
        &self.0.input
    }

    /// That input as an `I`.
    pub fn input<I: DeserializeOwned>(&self) -> Result<I> {
        codec::from_json("the input", self.input_text())
    }

    /// The JSON text of what it returned, once it is done.
    pub fn result_text(&self) -> Option<&str> {
        self.0.result.as_deref()
    }

    /// That result as an `O`.
    pub fn result<O: DeserializeOwned>(&self) -> Result<Option<O>> {
        self.result_text().map(|text| codec::from_json("the result", text)).transpose()
    }

    /// Why it failed, if it has.
    pub fn error(&self) -> Option<&str> {
        self.0.error.as_deref()
    }

    /// The key that per-key controls go by.
    pub fn key(&self) -> Option<&str> {
        self.0.key.as_deref()
    }

    /// The JSON text of the version of the handle that started it.
    pub fn version_text(&self) -> Option<&str> {
        self.0.version.as_deref()
    }

    /// That version as a `V`.
    pub fn version<V: DeserializeOwned>(&self) -> Result<Option<V>> {
        self.version_text().map(|text| codec::from_json("the version", text)).transpose()
    }

    /// When it was started.
    pub fn started_at(&self) -> SystemTime {
        instant(self.0.started_at)
    }

    /// When it ended.
    pub fn finished_at(&self) -> Option<SystemTime> {
        self.0.finished_at.map(instant)
    }

    /// The id of its job. While it is live or failed, [`Store::job`](crate::Store::job) has its crashes.
    pub fn job_id(&self) -> i64 {
        self.0.job_id
    }
}

// By hand, to keep inputs, results and errors out of logs.
impl fmt::Debug for RunInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunInfo").field("id", &self.0.id).field("status", &self.0.status).finish_non_exhaustive()
    }
}

/// A run and its journal. It has all the methods of a [`RunInfo`].
#[derive(Clone, Debug)]
pub struct RunDetails {
    run: RunInfo,
    parent: Option<ParentRun>,
    steps: Vec<StepInfo>,
}

impl RunDetails {
    pub(super) fn new(rules::RunDetails { run, parent, steps }: rules::RunDetails) -> Self {
        Self { run: RunInfo(run), parent, steps: steps.into_iter().map(StepInfo).collect() }
    }

    /// Its calls, in the order in which they were first made. A step is there once its first attempt has ended.
    pub fn steps(&self) -> &[StepInfo] {
        &self.steps
    }

    /// The run that it is a child of, while that is kept.
    pub fn parent(&self) -> Option<&ParentRun> {
        self.parent.as_ref()
    }
}

impl Deref for RunDetails {
    type Target = RunInfo;

    fn deref(&self) -> &RunInfo {
        &self.run
    }
}

/// One call in a run's journal.
#[derive(Clone)]
pub struct StepInfo(rules::StepInfo);

impl StepInfo {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The method that made it.
    pub fn kind(&self) -> StepKind {
        self.0.kind
    }

    /// How far it has come.
    pub fn status(&self) -> StepStatus {
        self.0.status
    }

    /// How many attempts of its body have ended.
    pub fn attempts(&self) -> u32 {
        self.0.attempts.try_into().unwrap_or(u32::MAX)
    }

    /// The JSON text of its value, once it is done.
    pub fn result_text(&self) -> Option<&str> {
        self.0.result.as_deref()
    }

    /// That value as a `T`.
    pub fn result<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.result_text().map(|text| codec::from_json("the step's value", text)).transpose()
    }

    /// The error of its latest attempt, unless it is done.
    pub fn error(&self) -> Option<&str> {
        self.0.error.as_deref()
    }

    /// Where a JavaScript body threw that.
    pub fn stack(&self) -> Option<&str> {
        self.0.stack.as_deref()
    }

    /// When it began.
    pub fn started_at(&self) -> SystemTime {
        instant(self.0.started_at)
    }

    /// When it got its outcome.
    pub fn finished_at(&self) -> Option<SystemTime> {
        self.0.finished_at.map(instant)
    }

    /// When it wakes, times out or is tried again, while it waits.
    pub fn due_at(&self) -> Option<SystemTime> {
        self.0.due_at.map(instant)
    }

    /// Its children, if it has any.
    pub fn children(&self) -> Option<&ChildRuns> {
        self.0.children.as_ref()
    }
}

impl fmt::Debug for StepInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StepInfo").field("name", &self.name()).field("status", &self.0.status).finish_non_exhaustive()
    }
}
