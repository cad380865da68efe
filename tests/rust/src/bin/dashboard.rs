//! `dashboard <location>`: the Rust twin of the servers in `tests/js/dashboard/servers.js`. It prints its address.

use quaystore::{
    RedactField, Store,
    axum::{self, Router, http::request::Parts},
};
use serde_json::Value;

async fn authorize(request: Parts) -> bool {
    let cookie = request.headers.get("cookie").map(|cookie| cookie.to_str().unwrap());
    assert_ne!(cookie, Some("user=throws"));
    cookie == Some("user=admin")
}

fn redact(mut value: Value, field: RedactField) -> Value {
    assert!(value.get("throws").is_none());
    match &mut value {
        Value::String(text) => *text = text.replace("s3cret", if field == RedactField::Key { "(key)" } else { "***" }),
        Value::Object(fields) => fields.values_mut().for_each(|value| *value = redact(value.take(), field)),
        _ => {}
    }
    value
}

#[tokio::main]
async fn main() {
    // The panics above are on purpose.
    std::panic::set_hook(Box::new(|_| {}));
    let store = Store::open(std::env::args().nth(1).unwrap()).await.unwrap();
    let at = |path: &str| store.dashboard(authorize).base_path(path);
    let app = Router::new()
        .merge(at("/jobs").router().unwrap())
        .merge(at("/read-only").read_only(true).router().unwrap())
        .merge(at("/redacted").redact(|value, context| redact(value, context.field)).router().unwrap());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    println!("http://{}", listener.local_addr().unwrap());
    axum::serve(listener, app).await.unwrap();
}
