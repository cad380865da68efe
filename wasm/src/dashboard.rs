//! The dashboard's rules of HTTP, for `js/dashboard/`. Everything crosses as JSON.

use quaystore_core::{
    Result,
    args::{Args, flag, list, object, text},
    dashboard::{self, Ask, Guard, Head, Mount, Policy, Refusal},
};
use serde_json::{Value, json};
use wasm_bindgen::prelude::*;

use crate::{convert::to_json, failure::Thrown};

fn guard(name: &str, value: Value) -> Result<Guard> {
    object(name, value)?.all(|guard| {
        let hosts = guard.need("hosts", list)?.into_iter().map(|host| text("a host", host));
        Ok(Guard { token: guard.need("token", text)?, hosts: hosts.collect::<Result<_>>()? })
    })
}

fn mount(json: &str) -> Result<Mount> {
    Args::from_json(json)?.all(|options| {
        let base_path = options.maybe("basePath", text)?.unwrap_or_default();
        Mount::new(&base_path, options.maybe("readOnly", flag)?.unwrap_or(false), options.maybe("guard", guard)?)
    })
}

/// Checks a dashboard's options, and gives what is the same for all its requests.
#[wasm_bindgen(js_name = dashboardRules)]
pub fn rules(options: &str) -> Result<String, Thrown> {
    mount(options)?;
    Ok(to_json(&json!({
        "headers": dashboard::HEADERS,
        "mostBodyBytes": dashboard::MOST_BODY_BYTES,
        "hidden": dashboard::HIDDEN,
        "unauthorized": Refusal::unauthorized(),
        "tooLarge": Refusal::too_large(),
    }))?)
}

/// Gives the `Route` of a request.
#[wasm_bindgen(js_name = dashboardRoute)]
pub fn route(options: &str, head: &str) -> Result<String, Thrown> {
    let head = Args::from_json(head)?.all(|head| {
        let mut part = |name| head.maybe(name, text).map(Option::unwrap_or_default);
        Ok(Head {
            method: part("method")?,
            path: part("path")?,
            query: part("query")?,
            host: part("host")?,
            forwarded_host: part("forwardedHost")?,
            origin: part("origin")?,
            fetch_site: part("fetchSite")?,
            content_type: part("contentType")?,
        })
    })?;
    Ok(to_json(&mount(options)?.route(&head))?)
}

/// Gives the `Refusal` for an error.
#[wasm_bindgen(js_name = dashboardFailure)]
pub fn failure(code: &str, message: &str) -> Result<String, Thrown> {
    Ok(to_json(&Refusal::of_failure(code, message))?)
}

/// The read or write `name`, whose own arguments are `body`.
pub(crate) fn request(name: &str, args: &mut Args, body: &str, max_payload_bytes: usize) -> Result<Ask> {
    let is_read_only = args.need("isReadOnly", flag)?;
    let policy = Policy { is_read_only, is_redacting: args.need("isRedacting", flag)?, max_payload_bytes };
    if args.need("isWrite", flag)? { Ask::write(name, body, policy) } else { Ask::read(name, body, policy) }
}
