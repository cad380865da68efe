//! Starting a call's children, and reading how they ended.
//!
//! A child has its parent's priority and no key, so it never waits behind its parent.

use super::{
    call::Kind,
    journal::StoredChildren,
    start::{Start, StartOptions},
    write::{Entry, EntryState, Look},
};
use crate::{
    Context, Executor, Name, Payload, Result,
    queue::{Queue, RunState},
    sql::{params, statement},
};

statement! {
    /// Each child's state, and its result or the start of its error. One that is gone gives a row too.
    ENDINGS(queue, ids)
    sqlite: "
        SELECT state, coalesce(result, substr(error, 1, 1000))
        FROM (SELECT 1) one LEFT JOIN quaystore_runs INDEXED BY quaystore_runs_id ON queue = :queue AND id = :ids"
    postgres: "
        SELECT state, coalesce(result, substr(error, 1, 1000))
        FROM unnest(:ids) WITH ORDINALITY list(child, n)
        LEFT JOIN LATERAL (SELECT * FROM quaystore_runs WHERE queue = :queue AND id = child LIMIT 1) run ON true
        ORDER BY n"
}

/// The ids of the children of a call. `nonce` is their parent's.
pub(super) fn ids(nonce: &str, call: &str, kind: Kind, count: i64) -> Vec<String> {
    match kind {
        Kind::Child => vec![format!("{nonce}/{call}")],
        _ => (0..count).map(|index| format!("{nonce}.{index}/{call}")).collect(),
    }
}

pub(super) async fn start<E: Executor>(
    cx: &mut Context<E>,
    (parent, call): (i64, &Name),
    look: &Look,
    kind: Kind,
    (workflow, inputs): (&Queue, &[Payload]),
) -> Result<()> {
    let ids = ids(&look.nonce, call, kind, inputs.len() as i64);
    let options =
        |id: &String| StartOptions { id: Some(Name::stored(id)), priority: look.priority, ..Default::default() };
    let mut start = Start::new(workflow.clone(), inputs.iter().cloned().zip(ids.iter().map(options)).collect())?;
    start.parent = Some((parent, call.clone()));
    start.insert(cx).await.map(drop)
}

/// Gives `entry` the outcome of its children, which have all ended.
pub(super) async fn gather<E: Executor>(
    cx: &mut Context<E>,
    nonce: &str,
    children: &StoredChildren,
    entry: &mut Entry,
) -> Result<()> {
    let ids = ids(nonce, &entry.name, entry.kind, children.count);
    let ids: Vec<_> = ids.iter().map(|id| Some(id.as_str())).collect();
    let mut outcomes = Vec::new();
    for mut row in cx.query_each(&ENDINGS, params![&children.queue, &ids]).await?.iter() {
        let (state, text) = match (row.maybe_text()?.as_deref().map(RunState::read), row.maybe_text()?) {
            (Some(RunState::Done), Some(result)) => (EntryState::Done, result),
            (Some(RunState::Cancelled), _) => (EntryState::Failed, "the child run was cancelled".to_owned()),
            (_, error) => (EntryState::Failed, error.unwrap_or_else(|| "the child run is gone".to_owned())),
        };
        if entry.kind == Kind::Child {
            (entry.state, entry.text) = (state, text);
            return Ok(());
        }
        outcomes.push(match state {
            EntryState::Done => format!(r#"{{"ok":true,"value":{text}}}"#),
            _ => format!(r#"{{"ok":false,"error":{}}}"#, serde_json::Value::String(text)),
        });
    }
    entry.state = EntryState::Done;
    entry.text = format!("[{}]", outcomes.join(","));
    Ok(())
}
