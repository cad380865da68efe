//! What the store tells `tracing`. Each event has an `event` field with the name that the npm
//! package's `onEvent` uses. Users' text is escaped, and payloads never appear.

use std::time::Instant;

use quaystore_core::Event;
use tracing::{Instrument, debug, warn};

use crate::{Error, ErrorCode, Result};

pub(crate) const TARGET: &str = "quaystore";

pub(crate) fn elapsed_ms(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}

/// Runs an operation in a span, and reports how long it took.
pub(crate) async fn timed<T>(name: &'static str, call: impl Future<Output = Result<T>>) -> Result<T> {
    let started = Instant::now();
    let result = call.instrument(tracing::debug_span!(target: TARGET, "operation", name)).await;
    operation(name, started, result.as_ref().err());
    result
}

pub(crate) fn operation(name: &'static str, started: Instant, error: Option<&Error>) {
    let code = error.map(Error::code);
    if matches!(code, Some(ErrorCode::ClaimLost | ErrorCode::OffsetConflict)) {
        warn!(target: TARGET, event = "refused", detail = name);
    }
    let error = code.map(tracing::field::display);
    debug!(target: TARGET, event = "operation", name, duration_ms = elapsed_ms(started), error);
}

pub(crate) fn report(events: impl IntoIterator<Item = Event>) {
    for Event { kind, name, id, run, count, delay_ms, detail } in events {
        let event = kind.as_str();
        let name = &*name;
        if kind.is_warning() {
            warn!(target: TARGET, event, name, id, run, count, delay_ms, detail);
        } else {
            debug!(target: TARGET, event, name, id, run, count, delay_ms, detail);
        }
    }
}

/// Reports a failure that background work backs off from and survives.
pub(crate) fn survived(during: &'static str, error: &Error) {
    warn!(target: TARGET, event = "error", detail = during, code = %error.code(), error = error.to_string());
}
