//! Which of the boundaries that have passed get a job.

use std::str::FromStr;

use serde::Serialize;

use super::spec::Spec;
use crate::{Error, Result, error::quoted};

const MOST_CAUGHT_UP: usize = 64;
const STILL_FRESH_MS: i64 = 60_000;

/// What a schedule does about boundaries that passed while no runner ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Missed {
    /// Fire each, up to the first 64.
    #[default]
    All,
    /// Fire the latest.
    Once,
    /// Fire only those under a minute old.
    Skip,
}

impl Missed {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::Once => "once",
            Self::Skip => "skip",
        }
    }

    /// The boundaries to fire, given the first that has not fired.
    pub(super) fn boundaries(self, spec: &Spec<'_>, first: i64, now: i64) -> Vec<i64> {
        let since = |after: i64| {
            let start = if after < first { Some(first) } else { spec.next(first, after) };
            std::iter::successors(start, |at| spec.next(first, *at)).take_while(|at| *at <= now)
        };
        match self {
            Self::All => since(first - 1).take(MOST_CAUGHT_UP).collect(),
            Self::Skip => since(now - STILL_FRESH_MS).collect(),
            // Looks back twice as far each time, so that a long outage is not walked through.
            Self::Once => (10..=54).find_map(|bits| since(now - (1 << bits)).last()).into_iter().collect(),
        }
    }
}

impl FromStr for Missed {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        [Self::All, Self::Once, Self::Skip]
            .into_iter()
            .find(|missed| missed.as_str() == text)
            .ok_or_else(|| Error::invalid(format!("missed must be all, once or skip, not {}", quoted(text))))
    }
}
