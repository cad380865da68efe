//! The arguments of calls on queues.

use serde_json::Value;

use super::values::{Args, either, flag, label, list, millis, object, text, whole};
use crate::{
    Result,
    queue::{Filter, JobStatus, Move, OnDead, Settings},
    rate::Rate,
};

/// One status, or a list of them.
fn statuses(name: &str, value: Value) -> Result<Vec<JobStatus>> {
    let values = match value {
        Value::Array(values) => values,
        one => vec![one],
    };
    values.into_iter().map(|value| text(name, value)?.parse()).collect()
}

/// A search's conditions.
pub fn filter(options: &mut Args) -> Result<Filter> {
    Ok(Filter {
        statuses: options.maybe("status", statuses)?,
        key: options.maybe("key", label)?,
        error: options.maybe("error", text)?,
        payload: options.maybe("payload", text)?,
        all: options.maybe("all", flag)?.unwrap_or(false),
        cursor: options.maybe("cursor", text)?,
    })
}

/// Where to move jobs.
pub fn destination(options: &mut Args) -> Result<Move> {
    Move::new(options.maybe("delay", millis)?, options.maybe("runAt", millis)?, options.maybe("priority", whole)?)
}

/// The argument `ids`.
pub fn ids(args: &mut Args) -> Result<Option<Vec<i64>>> {
    args.maybe("ids", |name, ids| list(name, ids)?.into_iter().map(|id| whole("an id", id)).collect())
}

/// A `{ limit, per }`.
pub fn rate(name: &str, value: Value) -> Result<Rate> {
    object(name, value)?.all(|rate| Rate::new(rate.need("limit", whole)?, rate.need("per", millis)?))
}

/// Changes to a queue's stored settings.
pub fn settings(options: &mut Args) -> Result<Settings> {
    let on_dead = |name: &str, value| either(name, value, [("skip", OnDead::Skip), ("block", OnDead::Block)]);
    Ok(Settings {
        max_running: options.clearable("maxRunning", whole)?,
        max_running_per_key: options.clearable("maxRunningPerKey", whole)?,
        ordered: options.clearable("ordered", flag)?.map(Option::unwrap_or_default),
        on_dead: options.clearable("onDead", on_dead)?.map(Option::unwrap_or_default),
        rate: options.clearable("rate", rate)?,
        rate_per_key: options.clearable("ratePerKey", rate)?,
        max_attempts: options.clearable("maxAttempts", whole)?,
        visibility_ms: options.clearable("visibilityTimeout", millis)?,
        backoff_base_ms: options.clearable("backoffBase", millis)?,
        backoff_max_ms: options.clearable("backoffMax", millis)?,
        result_ttl_ms: options.clearable("resultTtl", millis)?,
        dead_retention_ms: options.clearable("deadRetention", millis)?,
        history_ms: options.clearable("history", millis)?,
        fair: options.clearable("fair", flag)?.map(Option::unwrap_or_default),
    })
}
