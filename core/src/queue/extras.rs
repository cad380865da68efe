//! The stored settings that version 0.1 does not know, which are in a table of their own.

use super::claim::keyless;
use crate::{
    Context, Executor, Name, Result,
    sql::{params, statement},
};

statement! {
    WRITE_EXTRAS(queue, sets_history, history_ms, fair)
    both: "
        INSERT INTO quaystore_queue_extras AS e (queue, history_ms, fair) VALUES (:queue, :history_ms, coalesce(:fair, 0))
        ON CONFLICT (queue) DO UPDATE SET
            history_ms = CASE :sets_history WHEN 1 THEN :history_ms ELSE e.history_ms END,
            fair = coalesce(:fair, e.fair)"
}

/// Stores the changes, where `None` is none. Says whether an index is to be [built](keyless::build) next.
pub(super) async fn configure<E: Executor>(
    cx: &mut Context<E>,
    queue: &Name,
    history_ms: Option<Option<i64>>,
    fair: Option<bool>,
) -> Result<bool> {
    if history_ms.flatten().is_some() {
        cx.need_additions("history")?;
    }
    if fair == Some(true) {
        cx.need_additions("a fair queue")?;
    }
    if !cx.inputs.has_additions || (history_ms.is_none() && fair.is_none()) {
        return Ok(false);
    }
    cx.execute(&WRITE_EXTRAS, params![queue, history_ms.is_some(), history_ms.flatten(), fair.map(i64::from)]).await?;
    if fair == Some(true) { keyless::prepare(cx, queue).await } else { Ok(false) }
}
