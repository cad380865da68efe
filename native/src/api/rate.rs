//! The rate limiter on its own.

use std::time::SystemTime;

use quaystore_core::{Name, rate as rules};

use super::{call::Call, store::Store};
use crate::{Rate, runtime::clock};

impl Store {
    /// Counts one use of the limiter `name`, which keeps to `rate` over all processes. A refusal uses up nothing.
    pub fn rate_limit(&self, name: &str, rate: Rate) -> Call<RateLimit> {
        let take = Name::new("limiter name", name).and_then(|name| Ok(rules::RateLimit { name, rate: checked(rate)? }));
        self.route().call_mapped(take, |at| RateLimit { allowed: at.is_none(), retry_at: at.map(clock::instant) })
    }
}

pub(crate) fn checked(rate: Rate) -> crate::Result<rules::Rate> {
    rules::Rate::new(rate.limit, clock::millis(rate.per))
}

/// The answer of [`Store::rate_limit`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RateLimit {
    /// Whether the caller may go ahead.
    pub allowed: bool,
    /// If not, when to ask again.
    pub retry_at: Option<SystemTime>,
}
