//! A job's status, which says more than its state. The stats count jobs by the same rule.

use std::{fmt, str::FromStr};

use serde::Serialize;

use crate::{Error, Result, error::quoted, number::MAX, queue::lifecycle::StoredState, sql::Row};

/// What a job is doing, or what it waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum JobStatus {
    /// It waits only for a worker. A job whose claim has lapsed is ready too.
    Ready,
    /// It waits for its ready time.
    Delayed,
    /// It has failed, and waits for its next attempt.
    Retrying,
    /// It has a valid claim.
    Running,
    /// Its key is at a limit, or it waits behind a running job with its dedupe key.
    HeldBack,
    /// It failed or expired, and is kept for inspection and redrive.
    Dead,
}

const NAMES: [(JobStatus, &str); 6] = [
    (JobStatus::Ready, "ready"),
    (JobStatus::Delayed, "delayed"),
    (JobStatus::Retrying, "retrying"),
    (JobStatus::Running, "running"),
    (JobStatus::HeldBack, "heldBack"),
    (JobStatus::Dead, "dead"),
];

impl JobStatus {
    /// Reads the columns `state`, `due_at`, `attempts` and `follow_up`.
    pub(super) fn read(row: &mut Row<'_>, now: i64) -> Result<(StoredState, Self)> {
        let state = StoredState::from_column(&row.text()?);
        let due_at = row.maybe_int()?.unwrap_or(MAX);
        let attempts = row.int()?;
        let is_follow_up = row.flag()?;
        let status = match state {
            StoredState::Ready => Self::Ready,
            StoredState::Held => Self::HeldBack,
            StoredState::Dead => Self::Dead,
            _ if due_at <= now => Self::Ready,
            StoredState::Running => Self::Running,
            _ if is_follow_up => Self::HeldBack,
            _ if attempts > 0 && due_at < MAX => Self::Retrying,
            _ => Self::Delayed,
        };
        Ok((state, status))
    }

    /// The states that a job with this status may be stored in.
    pub(super) fn stored_as(self) -> &'static [StoredState] {
        match self {
            Self::Ready => &[StoredState::Ready, StoredState::Waiting, StoredState::Running],
            Self::Delayed | Self::Retrying => &[StoredState::Waiting],
            Self::Running => &[StoredState::Running],
            Self::HeldBack => &[StoredState::Held, StoredState::Waiting],
            Self::Dead => &[StoredState::Dead],
        }
    }
}

impl fmt::Display for JobStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES.iter().find(|(status, _)| status == self).map_or("", |(_, name)| name))
    }
}

impl FromStr for JobStatus {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        NAMES.iter().find(|(_, name)| *name == text).map(|(status, _)| *status).ok_or_else(|| {
            let names = NAMES.map(|(_, name)| name).join(", ");
            Error::invalid(format!("{} is no status; use one of {names}", quoted(text)))
        })
    }
}
