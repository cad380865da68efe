//! The arguments of searches, and of the calls that steer jobs.

use quaystore_core::{
    Error, Name, Result,
    queue::{Action, Filter, JobStatus, Move, Order, Search, Where},
};
use serde_json::Value;

use crate::args::{Args, either, flag, label, millis, object, text, whole};

/// One status, or a list of them.
fn statuses(name: &str, value: Value) -> Result<Vec<JobStatus>> {
    let values = match value {
        Value::Array(values) => values,
        one => vec![one],
    };
    values.into_iter().map(|value| text(name, value)?.parse()).collect()
}

fn filter(options: &mut Args) -> Result<Filter> {
    Ok(Filter {
        statuses: options.maybe("status", statuses)?,
        key: options.maybe("key", label)?,
        error: options.maybe("error", text)?,
        payload: options.maybe("payload", text)?,
        all: options.maybe("all", flag)?.unwrap_or(false),
        cursor: options.maybe("cursor", text)?,
    })
}

pub(crate) fn search(queue: Name, options: &mut Args) -> Result<Search> {
    let order = |name: &str, value| either(name, value, [("newest", Order::Newest), ("oldest", Order::Oldest)]);
    Search::new(queue, filter(options)?, options.maybe("order", order)?, options.maybe("limit", whole)?)
}

pub(crate) fn destination(options: &mut Args) -> Result<Move> {
    Move::new(options.maybe("delay", millis)?, options.maybe("runAt", millis)?, options.maybe("priority", whole)?)
}

/// `verb` is the method's name, less its `Where`.
pub(crate) fn act_on_matches(queue: Name, verb: &str, args: &mut Args) -> Result<Where> {
    let action = match verb {
        "count" => Action::Count,
        "redrive" => Action::Redrive,
        "cancel" => Action::Cancel,
        "purge" => Action::Purge,
        "runNow" => Action::Move(Move::NOW),
        "reschedule" => Action::Move(args.options(destination)?),
        _ => return Err(Error::invalid("this action is unknown here; are all tabs on the same version?")),
    };
    Where::new(queue, args.maybe("filter", object)?.unwrap_or_default().all(filter)?, action)
}
