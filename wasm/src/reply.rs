//! What the TypeScript is told of an operation that has run.

use quaystore_core::{Effects, Result, Topic};
use serde_json::json;

use crate::convert::to_json;

/// The JSON of `[output, topics to wake, events]`. If the operation was cut short, a fourth item says so, and has the
/// `progress` to call it again with if it `repeats`.
pub(crate) fn reply(output: &str, effects: &Effects, wants_events: bool, repeats: bool) -> Result<String> {
    let wakes: Vec<_> = effects.wakes.iter().map(Topic::encode).collect();
    let events = effects.events.iter().filter(|event| wants_events || event.kind.has_no_other_trace());
    let events: Vec<_> = events.collect();
    let mut cut_short = String::new();
    if effects.cut_short {
        let progress = repeats.then(|| to_json(&effects.progress)).transpose()?;
        cut_short = format!(",{}", json!({ "progress": progress }));
    }
    Ok(["[", output, ",", &to_json(&wakes)?, ",", &to_json(&events)?, &cut_short, "]"].concat())
}
