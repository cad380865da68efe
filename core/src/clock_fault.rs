//! Telling that the clock was once far ahead, from the times that it left behind.
//!
//! Schedules and rate windows are then put right. Claims, locks and pauses are only reported: it may be today's
//! clock that is wrong, and cutting one short would let two holders act at once.

use crate::{Event, EventKind, Name};

/// A clock that steps back by no more than this is waited for, so that nothing happens twice.
pub(crate) const TOLERANCE_MS: i64 = 3_600_000;

/// The start of 2020.
const EARLIEST_LIKELY_MS: i64 = 1_577_836_800_000;

/// Whether something that is recorded as done at `time` must have been done on a clock that was ahead.
///
/// A machine that has just booted may believe that it is 1970. Then the record is right, and the clock is not.
pub(crate) fn is_from_the_future(time: i64, now: i64) -> bool {
    let clock_is_unset = now < EARLIEST_LIKELY_MS && time >= EARLIEST_LIKELY_MS;
    time > now + TOLERANCE_MS && !clock_is_unset
}

/// The report of it. `detail` says what was done about it, or what to do.
pub(crate) fn event(name: &Name, detail: &str) -> Event {
    Event::new(EventKind::ClockWasAhead, name).detail(detail)
}
