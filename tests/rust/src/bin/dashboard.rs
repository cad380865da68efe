//! `dashboard <location>`: the Rust twin of the servers in `tests/js/dashboard/servers.js`. It prints its address.

use quaystore::{
    RedactContext, RedactField, Store,
    axum::{self, Router, http::request::Parts, response::Redirect},
};
use serde_json::{Value, json};

async fn authorize(request: Parts) -> bool {
    let cookie = request.headers.get("cookie").map(|cookie| cookie.to_str().unwrap());
    assert_ne!(cookie, Some("user=throws"));
    cookie == Some("user=admin")
}

async fn authorize_or_redirect(request: Parts) -> Result<(), Redirect> {
    if authorize(request).await { Ok(()) } else { Err(Redirect::to("/sign-in")) }
}

fn show_context(_: Value, context: &RedactContext) -> Value {
    json!([context.queue, context.outbox, context.workflow])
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
        .merge(store.dashboard(authorize_or_redirect).base_path("/redirecting").router().unwrap())
        .merge(store.dashboard(async |_| Err("ask an admin")).base_path("/explaining").router().unwrap())
        .merge(at("/contexts").redact(show_context).router().unwrap())
        .merge(at("/read-only").read_only(true).router().unwrap())
        .merge(at("/redacted").redact(|value, context| redact(value, context.field)).router().unwrap());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    println!("http://{}", listener.local_addr().unwrap());
    axum::serve(listener, app).await.unwrap();
}
