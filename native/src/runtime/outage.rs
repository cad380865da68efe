//! Letting a wait outlast a database that fails for a while.

use std::time::Duration;

use quaystore_core::timing::after_failures_ms;

use super::{clock, telemetry};
use crate::{Error, Result};

/// The failures that one wait has met since the database last answered.
#[derive(Debug, Default)]
pub(crate) struct Outage {
    failures: u32,
    latest: Option<Error>,
}

impl Outage {
    /// Reports a failure and gives how long to pause, unless trying again cannot help.
    pub(crate) fn survive(&mut self, during: &'static str, error: Error) -> Result<Duration> {
        if !error.may_be_outage() {
            return Err(error);
        }
        telemetry::survived(during, &error);
        self.failures += 1;
        self.latest = Some(error);
        Ok(clock::duration(after_failures_ms(self.failures)))
    }

    pub(crate) fn end(&mut self) {
        *self = Self::default();
    }

    /// The error for the wait running out now. It is `usual`, unless the database is failing.
    pub(crate) fn timeout(self, usual: Error) -> Error {
        self.latest.map_or(usual, Error::outlasted_the_wait)
    }
}
