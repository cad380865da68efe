//! The states that a job is stored in, and the coarser ones that users see.
//!
//! Released versions share the database and know only these five states, so first see whether a side table would do.
//! A new stored state needs:
//!
//! - a place in [`StoredState`] and its lists, in the fragment `shown_state`, in `search/status.rs`, and in the
//!   parent module's tables;
//! - a look at each statement that spells states out, such as those of the snapshot, `list`, `purge` and the stats.
//!   Search `core/sql/rendered/` for the state that it is most like;
//! - a new format number, as `docs/format.md` explains.
//!
//! A new state that users see also goes in [`JobState`], in `wasm/js/worker/job.ts`, and in the command's `--state`.

use std::str::FromStr;

use serde::Serialize;

use crate::{Error, Result, error::quoted};

/// A job's `state` column. A claim reads only the index of `ready` jobs, so its cost does not depend on the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StoredState {
    /// It can be claimed. `due_at` is NULL.
    Ready,
    /// It is delayed, backing off, expired, or a follow-up. `due_at` is when it becomes ready, perhaps never.
    Waiting,
    /// Its key is at a limit. `due_at` is NULL.
    Held,
    /// It is claimed. `due_at` is the claim's deadline.
    Running,
    /// It failed or expired. `due_at` is when a sweep deletes it, perhaps never.
    Dead,
}

impl StoredState {
    /// The states that are shown as [`JobState::Pending`].
    pub(crate) const PENDING: &[Self] = &[Self::Ready, Self::Waiting, Self::Held];

    /// The states of a job that has not ended.
    pub(crate) const LIVE: &[Self] = &[Self::Ready, Self::Waiting, Self::Held, Self::Running];

    pub(crate) const ALL: &[Self] = &[Self::Ready, Self::Waiting, Self::Held, Self::Running, Self::Dead];

    /// A state that plain SQL made up is taken for dead, since no claim would take its job.
    pub(crate) fn from_column(text: &str) -> Self {
        Self::LIVE.iter().copied().find(|state| state.as_str() == text).unwrap_or(Self::Dead)
    }

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Waiting => "waiting",
            Self::Held => "held",
            Self::Running => "running",
            Self::Dead => "dead",
        }
    }
}

/// Where a job is in its life. An acked job is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum JobState {
    /// Waiting to be claimed, now or later.
    Pending,
    /// Claimed.
    Processing,
    /// Failed or expired, and kept for inspection and redrive.
    Dead,
}

impl JobState {
    /// The number that the fragment `shown_state` gives for this state.
    pub(crate) fn code(self) -> i64 {
        match self {
            Self::Pending => 0,
            Self::Processing => 1,
            Self::Dead => 2,
        }
    }

    pub(crate) fn from_code(code: i64) -> Self {
        match code {
            0 => Self::Pending,
            1 => Self::Processing,
            _ => Self::Dead,
        }
    }
}

impl FromStr for JobState {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "pending" => Ok(Self::Pending),
            "processing" => Ok(Self::Processing),
            "dead" => Ok(Self::Dead),
            _ => Err(Error::invalid(format!("{} is no state; use pending, processing or dead", quoted(text)))),
        }
    }
}
