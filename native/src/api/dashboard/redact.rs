//! Passing users' data through their `redact`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use quaystore_core::dashboard::{HIDDEN, RedactField, Text};
use serde_json::Value;

pub(super) type Redact = Box<dyn Fn(Value, &RedactContext) -> Value + Send + Sync>;

/// What a value is that [`Dashboard::redact`](crate::Dashboard::redact) is given.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RedactContext {
    /// Which part of a job or a run it is. An error, a stack and a key are strings, and the others any JSON.
    pub field: RedactField,
    /// The name of its queue, outbox or workflow.
    pub queue: String,
    /// Whether that is an outbox.
    pub outbox: bool,
    /// Whether it is a workflow.
    pub workflow: bool,
}

/// Gives what to show in place of a text.
pub(super) fn redacted(Text { field, queue, outbox, workflow, text, is_json, .. }: &Text, redact: &Redact) -> String {
    let context = RedactContext { field: *field, queue: queue.clone(), outbox: *outbox, workflow: *workflow };
    let value = if *is_json { serde_json::from_str(text).ok() } else { Some(Value::String(text.clone())) };
    match value.and_then(|value| catch_unwind(AssertUnwindSafe(|| redact(value, &context))).ok()) {
        Some(Value::String(shown)) if !is_json => shown,
        Some(shown) => shown.to_string(),
        None => HIDDEN.to_owned(),
    }
}
