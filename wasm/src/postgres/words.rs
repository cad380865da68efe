//! The core's readings of messages and failures.

use quaystore_core::{Error, notify::Notification, postgres, sql::SchemaName};
use wasm_bindgen::prelude::*;

use crate::{convert::to_js, failure::Thrown};

/// Gives the notification in a message of the store's channel, or null if it is a wake.
#[wasm_bindgen(js_name = readNotification)]
pub fn read_notification(message: &str) -> Result<JsValue, Thrown> {
    Ok(to_js(&Notification::decode(message))?)
}

/// The SQL that starts or stops listening on a channel.
#[wasm_bindgen(js_name = listenSql)]
pub fn listen_sql(channel: &str, listens: bool) -> Result<String, Thrown> {
    Ok(postgres::listen_sql(&SchemaName::new(channel)?, listens))
}

/// The error for a failure outside a step machine. It has a SQLSTATE if the server answered.
#[wasm_bindgen(js_name = postgresFailure)]
pub fn postgres_failure(sqlstate: Option<String>, message: &str) -> JsValue {
    Thrown::from(Error::from_postgres(sqlstate.as_deref(), message)).0
}

/// The error of a call that the server left unanswered.
#[wasm_bindgen(js_name = noAnswer)]
pub fn no_answer(timeout_ms: f64) -> JsValue {
    Thrown::from(postgres::no_answer(timeout_ms as i64)).0
}

/// The error of a call that waited for a connection for as long as it may.
#[wasm_bindgen(js_name = noConnectionCameFree)]
pub fn no_connection_came_free() -> JsValue {
    Thrown::from(postgres::no_connection_came_free()).0
}

/// Whether a failure with this SQLSTATE shows that the session may be a standby's.
#[wasm_bindgen(js_name = isReadOnly)]
pub fn is_read_only(sqlstate: Option<String>) -> bool {
    Error::from_postgres(sqlstate.as_deref(), "").is_read_only()
}
