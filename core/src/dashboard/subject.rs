//! A queue, an outbox or a workflow, as the page names it.

use serde::Serialize;
use serde_json::Value;

use crate::{
    Error, Name, Result,
    args::{object, text},
};

#[derive(Clone, Debug, Serialize)]
pub(super) struct Subject {
    kind: &'static str,
    name: String,
}

impl Subject {
    pub(super) fn of(queue: &Name) -> Self {
        let kind = match queue {
            _ if queue.is_outbox() => "outbox",
            _ if queue.is_workflow() => "workflow",
            _ => "queue",
        };
        Self { kind, name: queue.given().to_owned() }
    }
}

/// Reads one from a request, and gives the name that it is stored under.
pub(super) fn any_subject(argument: &str, value: Value) -> Result<Name> {
    object(argument, value)?.all(|subject| {
        let name = subject.need("name", text)?;
        match subject.need("kind", text)?.as_str() {
            "queue" => Name::new("queue name", &name),
            "outbox" => Name::outbox(&name),
            "workflow" => Name::workflow(&name),
            _ => Err(Error::invalid("the kind must be queue, outbox or workflow")),
        }
    })
}

/// A run's job is changed only through its run, which would otherwise be left without one.
pub(super) fn of_jobs(argument: &str, value: Value) -> Result<Name> {
    let queue = any_subject(argument, value)?;
    if queue.is_workflow() {
        return Err(Error::invalid("a workflow has runs, and not jobs; signal, cancel or retry those"));
    }
    Ok(queue)
}

/// Reads a workflow's plain name.
pub(super) fn workflow(argument: &str, value: Value) -> Result<Name> {
    Name::workflow(&text(argument, value)?)
}
