//! Conversions between `std::time` and the stored milliseconds. None of them reads a clock.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Serialize, Serializer};

use crate::number::MAX;

/// Whole milliseconds. It rounds up, so that a tiny timeout is not taken for none.
pub fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_nanos().div_ceil(1_000_000)).map_or(MAX, |ms| ms.min(MAX))
}

/// A span of milliseconds. A negative one is zero.
pub fn duration(ms: i64) -> Duration {
    Duration::from_millis(ms.max(0).unsigned_abs())
}

/// Milliseconds since the epoch, saturating.
pub fn epoch_ms(time: SystemTime) -> i64 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(since) => i64::try_from(since.as_millis()).map_or(MAX, |ms| ms.min(MAX)),
        Err(before) => -millis(before.duration()),
    }
}

/// An instant. Windows has a narrower range than the core, so a time beyond it is halved until it fits.
pub fn instant(epoch_ms: i64) -> SystemTime {
    let since = duration(epoch_ms.saturating_abs());
    let time = if epoch_ms < 0 { UNIX_EPOCH.checked_sub(since) } else { UNIX_EPOCH.checked_add(since) };
    time.unwrap_or_else(|| instant(epoch_ms / 2))
}

pub(crate) trait InMs {
    fn ms(&self) -> Option<i64>;
}

impl InMs for SystemTime {
    fn ms(&self) -> Option<i64> {
        Some(epoch_ms(*self))
    }
}

impl InMs for Duration {
    fn ms(&self) -> Option<i64> {
        Some(millis(*self))
    }
}

impl<T: InMs> InMs for Option<T> {
    fn ms(&self) -> Option<i64> {
        self.as_ref()?.ms()
    }
}

/// For `serialize_with`: an instant or a span as milliseconds.
pub(crate) fn in_ms<S: Serializer>(time: &impl InMs, serializer: S) -> Result<S::Ok, S::Error> {
    time.ms().serialize(serializer)
}
