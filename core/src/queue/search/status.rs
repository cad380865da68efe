//! A job's status, which says more than its state. The stats count jobs by the same rule.

use std::{fmt, str::FromStr};

use serde::Serialize;

use crate::{
    Error, Result,
    error::quoted,
    number::MAX,
    queue::{lifecycle::StoredState, record::history::Ended},
    sql::Row,
};

/// What a job is doing, what it waits for, or how it ended.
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
    /// It was acked. Only the history has such jobs, as it does the next two.
    Done,
    /// It was cancelled.
    Cancelled,
    /// It would have run again, but its follow-up took its place.
    Superseded,
}

const NAMES: [(JobStatus, &str); 9] = [
    (JobStatus::Ready, "ready"),
    (JobStatus::Delayed, "delayed"),
    (JobStatus::Retrying, "retrying"),
    (JobStatus::Running, "running"),
    (JobStatus::HeldBack, "heldBack"),
    (JobStatus::Dead, "dead"),
    (JobStatus::Done, "done"),
    (JobStatus::Cancelled, "cancelled"),
    (JobStatus::Superseded, "superseded"),
];

impl JobStatus {
    /// Reads the columns `state`, `due_at`, `attempts` and `follow_up`. A job in the history has no stored state.
    pub(super) fn read(row: &mut Row<'_>, now: i64) -> Result<(Option<StoredState>, Self)> {
        let state = row.text()?;
        let due_at = row.maybe_int()?.unwrap_or(MAX);
        let attempts = row.int()?;
        let is_follow_up = row.flag()?;
        if let Some(ended) = Ended::ALL.into_iter().find(|ended| ended.as_str() == state) {
            return Ok((None, Self::of_ended(ended)));
        }
        let state = StoredState::from_column(&state);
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
        Ok((Some(state), status))
    }

    pub(super) fn of_ended(ended: Ended) -> Self {
        match ended {
            Ended::Done => Self::Done,
            Ended::Cancelled => Self::Cancelled,
            Ended::Superseded => Self::Superseded,
            Ended::Retired => Self::Dead,
        }
    }

    /// The states that a job with this status may be stored in.
    pub(super) fn stored_as(self) -> &'static [StoredState] {
        match self {
            Self::Ready => &[StoredState::Ready, StoredState::Waiting, StoredState::Running],
            Self::Delayed | Self::Retrying => &[StoredState::Waiting],
            Self::Running => &[StoredState::Running],
            Self::HeldBack => &[StoredState::Held, StoredState::Waiting],
            Self::Dead => &[StoredState::Dead],
            Self::Done | Self::Cancelled | Self::Superseded => &[],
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
