//! Reading and writing durations and instants.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::{Span, SpanRelativeTo, Timestamp};

/// Reads a duration such as `500ms`, `90s`, `1h30m` or `7d`.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let signed = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    signed
        .ok()
        .and_then(|signed| signed.try_into().ok())
        .ok_or("write a duration with its unit, such as 500ms, 90s, 1h30m or 7d")
}

/// Reads a [`duration`] that is more than zero.
pub fn positive_duration(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|duration| !duration.is_zero()).ok_or("it must be more than zero")
}

/// Reads an instant. It must carry its offset, since the database's zone may not be the terminal's.
pub fn instant(text: &str) -> Result<SystemTime, &'static str> {
    let timestamp: Timestamp =
        text.parse().map_err(|_| "write a time with its offset, such as 2030-01-31T09:00:00Z")?;
    let since_epoch = timestamp.as_duration().try_into().ok();
    since_epoch.and_then(|since| UNIX_EPOCH.checked_add(since)).ok_or("it must not be before 1970")
}

/// Milliseconds since the epoch, as JSON output gives instants.
pub fn epoch_ms(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or_else(|before| -millis(before.duration()), millis)
}

/// Whole milliseconds, as JSON output gives durations.
pub fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

/// An instant in UTC, to the second.
pub fn show_instant(epoch_ms: i64) -> String {
    let beyond_the_calendar = if epoch_ms < 0 { "long ago" } else { "never" };
    Timestamp::from_millisecond(epoch_ms).map_or_else(|_| beyond_the_calendar.to_owned(), |time| format!("{time:.0}"))
}

/// A duration in its two largest units.
pub fn show_duration(duration: Duration) -> String {
    let ms = millis(duration);
    match ms / 1_000 {
        ..1 => format!("{ms}ms"),
        seconds @ 1..60 => format!("{seconds}s"),
        seconds @ 60..3_600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds @ 3_600..86_400 => format!("{}h {}m", seconds / 3_600, seconds / 60 % 60),
        seconds => format!("{}d {}h", seconds / 86_400, seconds / 3_600 % 24),
    }
}
