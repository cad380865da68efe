//! The core's readings of URLs, messages and failures.

use quaystore_core::{
    Error,
    notify::Notification,
    postgres::{self, Roots, SslMode, Url},
    sql::SchemaName,
};
use serde_json::json;
use wasm_bindgen::prelude::*;

use crate::{convert::to_js, failure::Thrown};

/// Gives a URL's `Address`.
#[wasm_bindgen(js_name = readUrl)]
pub fn read_url(url: &str) -> Result<JsValue, Thrown> {
    let url = Url::parse(url, None)?;
    let mode = match url.tls.mode {
        SslMode::Disable => "disable",
        SslMode::Prefer => "prefer",
        SslMode::Require => "require",
        SslMode::VerifyCa => "verify-ca",
        SslMode::VerifyFull => "verify-full",
    };
    let roots = if let Some(Roots::File(file)) = &url.tls.roots { Some(file) } else { None };
    let tls = json!({ "mode": mode, "roots": roots, "certificate": url.tls.certificate, "key": url.tls.key });
    Ok(to_js(&json!({ "settings": url.settings()?, "tls": tls, "isBehindPooler": url.behind_pooler }))?)
}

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
