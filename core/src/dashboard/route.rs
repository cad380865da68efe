//! What an HTTP request is for, and when it is refused.

use serde::Serialize;

use super::{guard::Guard, refusal::Refusal};
use crate::{Error, Result, error::quoted};

/// The largest body of a write. It has room for a signal of the default payload limit, escaped.
pub const MOST_BODY_BYTES: usize = 2 << 20;

/// The headers of every response. The page replaces the policy with its own, which admits its one script and its styles.
pub const HEADERS: [(&str, &str); 5] = [
    ("cache-control", "no-store"),
    ("content-security-policy", "default-src 'none'; frame-ancestors 'none'"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

/// Where a dashboard is served, and on what terms.
#[derive(Clone, Debug)]
pub struct Mount {
    /// It has no slash at its end, so the root is empty.
    base_path: String,
    is_read_only: bool,
    guard: Option<Guard>,
}

/// What matters of a request, apart from its body. A header that is missing is empty.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "they are HTTP's")]
pub struct Head {
    pub method: String,
    pub path: String,
    pub query: String,
    pub host: String,
    pub forwarded_host: String,
    pub origin: String,
    pub fetch_site: String,
    pub content_type: String,
}

/// What to do with a request that has been authorized.
#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Route {
    /// Send the page.
    Page,
    /// Make the read with this name and these arguments.
    Read { name: String, args: String },
    /// Make the write with this name. Its arguments are the body.
    Write { name: String },
    /// Send this.
    Refused { refusal: Refusal },
}

impl Mount {
    /// Refuses a base path that a router would read as a pattern, or that a browser would write in another way.
    pub fn new(base_path: &str, is_read_only: bool, guard: Option<Guard>) -> Result<Self> {
        let base_path = base_path.trim_end_matches('/');
        let is_plain = base_path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-._~%@".contains(&byte));
        if !is_plain || !(base_path.is_empty() || base_path.starts_with('/')) {
            return Err(Error::invalid(format!(
                "the base path {} must be like \"/admin/jobs\": a slash, and then letters, digits and any of /-._~%@",
                quoted(base_path)
            )));
        }
        Ok(Self { base_path: base_path.to_owned(), is_read_only, guard })
    }

    /// The base path, with no slash at its end.
    pub fn base_path(&self) -> &str {
        &self.base_path
    }

    /// Says what a request is for.
    pub fn route(&self, head: &Head) -> Route {
        self.checked_route(head).unwrap_or_else(|refusal| Route::Refused { refusal })
    }

    fn checked_route(&self, head: &Head) -> Result<Route, Refusal> {
        let parameter = |name: &str| {
            let found = form_urlencoded::parse(head.query.as_bytes()).find(|(given, _)| given == name);
            found.map(|(_, value)| value.into_owned())
        };
        if let Some(guard) = &self.guard {
            guard.admit(&head.host, &parameter("token").unwrap_or_default())?;
        }
        if head.path.strip_suffix('/').unwrap_or(&head.path) != self.base_path {
            let message = format!("there is nothing here; the dashboard's base path is \"{}/\"", self.base_path);
            return Err(Refusal::new(404, &message));
        }
        match (head.method.as_str(), parameter("read"), parameter("write")) {
            ("GET" | "HEAD", None, None) => Ok(Route::Page),
            ("GET", Some(name), None) => Ok(Route::Read { name, args: parameter("args").unwrap_or_default() }),
            ("POST", None, Some(name)) => self.admit_write(head).map(|()| Route::Write { name }),
            _ => Err(Refusal::new(405, "a read must be a GET, and a write a POST")),
        }
    }

    fn admit_write(&self, head: &Head) -> Result<(), Refusal> {
        if self.is_read_only {
            return Err(Refusal::new(403, "this dashboard is read-only"));
        }
        if !is_from_the_same_origin(head) {
            let message = "a write from another origin is refused; a proxy must pass on Host or set X-Forwarded-Host";
            return Err(Refusal::new(403, message));
        }
        // A form cannot send this type, and a script of another origin must first ask leave, which is never given.
        if head.content_type.split(';').next().map(str::trim) != Some("application/json") {
            return Err(Refusal::new(415, "a write's content type must be application/json"));
        }
        Ok(())
    }
}

/// Browsers send `Sec-Fetch-Site` only to HTTPS and to localhost. A client that sends neither header is no browser.
fn is_from_the_same_origin(head: &Head) -> bool {
    if !head.fetch_site.is_empty() {
        return head.fetch_site == "same-origin";
    }
    if head.origin.is_empty() {
        return true;
    }
    let Some((_, sender)) = head.origin.split_once("://") else { return false };
    let first_forwarded = head.forwarded_host.split(',').next().unwrap_or_default().trim();
    [head.host.as_str(), first_forwarded].iter().any(|host| !host.is_empty() && host.eq_ignore_ascii_case(sender))
}
