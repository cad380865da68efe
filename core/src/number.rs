//! Bounds on numbers. Every stored number stays exact as a JavaScript double.

use crate::{Error, Result};

/// The largest stored number, 2^53 - 1. As a time it means never, and as a budget, no limit.
pub const MAX: i64 = (1 << 53) - 1;

/// The most rows that one call returns.
pub const MAX_COUNT: i64 = 10_000;

/// Brings any time, delay or offset into the stored range.
pub fn saturate(value: i64) -> i64 {
    value.clamp(-MAX, MAX)
}

/// Cuts a requested count to `0..=10,000`.
pub fn count(requested: i64) -> i64 {
    requested.clamp(0, MAX_COUNT)
}

/// Checks a TTL, timeout, limit or budget.
pub fn positive(what: &str, value: i64) -> Result<i64> {
    if value <= 0 {
        return Err(Error::invalid(format!("{what} must be more than zero, not {value}")));
    }
    Ok(saturate(value))
}

/// Checks a number for which zero makes sense.
pub fn not_negative(what: &str, value: i64) -> Result<i64> {
    if value < 0 {
        return Err(Error::invalid(format!("{what} must be zero or more, not {value}")));
    }
    Ok(saturate(value))
}

/// Checks a number that saturating would falsify, such as a priority.
pub fn exact(what: &str, value: i64) -> Result<i64> {
    if saturate(value) != value {
        return Err(Error::invalid(format!("{what} must be between -{MAX} and {MAX}")));
    }
    Ok(value)
}

/// The earlier of two times, either of which may be absent.
pub(crate) fn earlier(a: Option<i64>, b: Option<i64>) -> Option<i64> {
    a.into_iter().chain(b).min()
}
