//! What the stats look like, in both languages.

use std::time::{Duration, SystemTime};

use serde::Serialize;

use crate::{queue::OnDead, time::in_ms};

/// The state of a store. It serializes as the npm package shows it, with times in milliseconds.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Stats {
    /// When it was read.
    #[serde(serialize_with = "in_ms")]
    pub at: SystemTime,
    /// Each queue and outbox that has jobs or settings, by name.
    pub queues: Vec<QueueStats>,
    /// Each workflow that has runs or settings, by name.
    pub workflows: Vec<WorkflowStats>,
    /// Each stream that was ever published to, by name.
    pub streams: Vec<StreamStats>,
    /// The locks that are held, by name.
    pub locks: Vec<LockStats>,
    /// The schedules whose time has come. Any that stay here mean that no runner is running.
    pub overdue_schedules: Vec<OverdueSchedule>,
}

/// One queue's jobs, each counted once.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct QueueStats {
    /// Its name.
    pub name: String,
    /// Whether it is an outbox.
    pub outbox: bool,
    /// Jobs whose time has come, those whose claim has lapsed among them.
    pub ready: i64,
    /// Jobs waiting for their first attempt's time, and expired ones waiting for a sweep.
    pub delayed: i64,
    /// Jobs waiting to be tried again.
    pub retrying: i64,
    /// Jobs with a valid claim.
    pub running: i64,
    /// Jobs that a claim found behind their key's limit, or behind a running duplicate.
    pub held_back: i64,
    /// Dead jobs.
    pub dead: i64,
    /// How long the oldest ready or held-back job has waited since its time came.
    #[serde(serialize_with = "in_ms")]
    pub oldest_age: Option<Duration>,
    /// Whether claims are paused.
    pub paused: bool,
    /// When the pause ends by itself.
    #[serde(serialize_with = "in_ms")]
    pub paused_until: Option<SystemTime>,
    /// The stored controls that its claims obey.
    pub controls: QueueControls,
    /// The ten keys with the most live jobs, the most first.
    pub hot_keys: Vec<KeyStats>,
}

/// One workflow's runs, each counted once. Those that have ended count until their retention is over.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkflowStats {
    /// Its name.
    pub name: String,
    /// Runs that a worker has, or that need only a worker.
    pub running: i64,
    /// Runs that wait for a time, a signal or children.
    pub waiting: i64,
    /// Runs that are done.
    pub done: i64,
    /// Runs that have failed.
    pub failed: i64,
    /// Runs that were cancelled.
    pub cancelled: i64,
    /// How long the oldest run that needs only a worker has waited for one.
    #[serde(serialize_with = "in_ms")]
    pub oldest_age: Option<Duration>,
    /// Whether claims are paused.
    pub paused: bool,
    /// When the pause ends by itself.
    #[serde(serialize_with = "in_ms")]
    pub paused_until: Option<SystemTime>,
    /// The stored controls that its claims obey.
    pub controls: WorkflowControls,
}

/// A workflow's stored controls. A limit counts the runs that are not waiting.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkflowControls {
    /// The most runs that workers have at once.
    pub max_running: Option<i64>,
    /// The most runs of one key that workers have at once.
    pub max_running_per_key: Option<i64>,
    /// Whether each key's runs go one at a time, in order.
    pub ordered: bool,
    /// How fast runs may begin or resume.
    pub rate: Option<Rate>,
    /// How fast runs of one key may begin or resume.
    pub rate_per_key: Option<Rate>,
    /// Whether keys take turns.
    pub fair: bool,
}

/// A queue's stored controls.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct QueueControls {
    /// The most jobs that run at once.
    pub max_running: Option<i64>,
    /// The most jobs of one key that run at once.
    pub max_running_per_key: Option<i64>,
    /// Whether each key's jobs run one at a time, in order.
    pub ordered: bool,
    /// What a dead job does to its key's line.
    pub on_dead: OnDead,
    /// How fast claims may start.
    pub rate: Option<Rate>,
    /// How fast claims of one key may start.
    pub rate_per_key: Option<Rate>,
    /// Whether keys take turns.
    pub fair: bool,
    /// How long jobs are kept once they have ended.
    #[serde(serialize_with = "in_ms")]
    pub history: Option<Duration>,
}

/// At most `limit` in any window of `per`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Rate {
    /// How many.
    pub limit: i64,
    /// The window's length.
    #[serde(serialize_with = "in_ms")]
    pub per: Duration,
}

impl Rate {
    /// The call that takes it refuses a limit or a window of zero.
    pub const fn new(limit: u32, per: Duration) -> Self {
        Self { limit: limit as i64, per }
    }
}

/// One key's live jobs.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct KeyStats {
    /// The key.
    pub key: String,
    /// Its pending jobs.
    pub pending: i64,
    /// Its claimed jobs.
    pub running: i64,
}

/// One stream.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StreamStats {
    /// Its name.
    pub name: String,
    /// The offset of its newest event.
    pub head: i64,
    /// How many events have not been trimmed.
    pub length: i64,
    /// Those who have saved an offset, by name.
    pub consumers: Vec<ConsumerStats>,
}

/// One consumer of a stream.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ConsumerStats {
    /// Its name.
    pub name: String,
    /// Its saved offset.
    pub offset: i64,
    /// How far that is behind the head.
    pub lag: i64,
}

/// One held lock.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LockStats {
    /// Its name.
    pub name: String,
    /// Who holds it.
    pub owner: String,
    /// The holder's fencing token.
    pub token: i64,
    /// When it lapses.
    #[serde(serialize_with = "in_ms")]
    pub expires_at: SystemTime,
}

/// A schedule that should have fired.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct OverdueSchedule {
    /// Its name.
    pub name: String,
    /// How long ago.
    #[serde(rename = "overdueBy", serialize_with = "in_ms")]
    pub overdue_by: Duration,
}
