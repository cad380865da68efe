//! The arguments of searches, and of the calls that steer jobs.

use quaystore_core::{
    Error, Name, Result,
    args::{Args, destination, either, filter, object, whole},
    queue::{Action, Move, Order, Search, Where},
};

pub(crate) fn search(queue: Name, options: &mut Args) -> Result<Search> {
    let order = |name: &str, value| either(name, value, [("newest", Order::Newest), ("oldest", Order::Oldest)]);
    Search::new(queue, filter(options)?, options.maybe("order", order)?, options.maybe("limit", whole)?)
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
