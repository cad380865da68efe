//! What a search asks for.

use super::status::JobStatus;
use crate::{
    Error, Name, Result,
    queue::{lifecycle::StoredState, record::history::Ended},
};

/// The longest text to look for. Looking costs its length times that of what is searched, at worst.
const LONGEST_TEXT: usize = 1_024;

/// A job matches if it meets every condition that is set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    /// It has one of these.
    pub statuses: Option<Vec<JobStatus>>,
    /// It has this key.
    pub key: Option<Name>,
    /// Its last error contains this.
    pub error: Option<String>,
    /// Its payload's JSON text contains this.
    pub payload: Option<String>,
    /// Says that having no conditions is meant.
    pub all: bool,
    /// Where the call before this one stopped.
    pub cursor: Option<String>,
}

impl Filter {
    pub(super) fn check(&self) -> Result<()> {
        for (what, text) in [("error", &self.error), ("payload", &self.payload)] {
            // Postgres refuses a NUL, so none is stored there to be found.
            if text.as_ref().is_some_and(|text| text.len() > LONGEST_TEXT || text.contains('\0')) {
                let message = format!("the {what} to look for must be at most {LONGEST_TEXT} bytes, with no NUL");
                return Err(Error::invalid(message));
            }
        }
        Ok(())
    }

    /// A condition that is missing or empty by mistake must not select a whole queue.
    pub(super) fn check_is_meant(&self) -> Result<()> {
        for (what, text) in [("error", &self.error), ("payload", &self.payload)] {
            if text.as_ref().is_some_and(|text| text.trim().is_empty()) {
                return Err(Error::invalid(format!(
                    "the {what} to look for is blank; give some text, or leave it out"
                )));
            }
        }
        if self.all || self.statuses.is_some() || self.key.is_some() || self.error.is_some() || self.payload.is_some() {
            return Ok(());
        }
        Err(Error::invalid("the filter is empty; give a status, key, error or payload, or say all"))
    }

    pub(super) fn takes(&self, status: JobStatus) -> bool {
        self.statuses.as_ref().is_none_or(|statuses| statuses.contains(&status))
    }

    /// Whether a job in the history may match.
    pub(super) fn takes_history(&self) -> bool {
        Ended::ALL.into_iter().any(|ended| self.takes(JobStatus::of_ended(ended)))
    }

    /// Those of `states` that a matching job may be stored in.
    pub(super) fn narrow(&self, states: &[StoredState]) -> Vec<StoredState> {
        let Some(statuses) = &self.statuses else { return states.to_vec() };
        let is_wanted = |state: &StoredState| statuses.iter().any(|status| status.stored_as().contains(state));
        states.iter().copied().filter(is_wanted).collect()
    }
}
