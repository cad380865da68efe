//! Answering one request.

use std::panic::AssertUnwindSafe;

use axum::{
    body::{Body, to_bytes},
    extract::Request,
    http::{HeaderValue, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use futures_util::{FutureExt, future::BoxFuture};
use quaystore_core::dashboard::{Ask, HEADERS, Head, MOST_BODY_BYTES, Mount, Policy, Refusal, Route};

use super::{
    authorize::Verdict,
    redact::{Redact, redacted},
    source::Source,
};
use crate::Result;

const PAGE: &str = include_str!("page.html");
const PAGE_POLICY: HeaderValue = HeaderValue::from_static(include_str!("policy.txt").trim_ascii());

pub(super) type Authorize = Box<dyn Fn(Parts) -> BoxFuture<'static, Verdict> + Send + Sync>;

pub(super) struct Server {
    pub(super) source: Source,
    pub(super) authorize: Authorize,
    pub(super) mount: Mount,
    pub(super) is_read_only: bool,
    pub(super) redact: Option<Redact>,
}

fn head_of(request: &Parts) -> Head {
    let header =
        |name: &str| request.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    // HTTP/2 has the host in the URI.
    let authority = request.uri.authority().map(ToString::to_string);
    Head {
        method: request.method.to_string(),
        path: request.uri.path().to_owned(),
        query: request.uri.query().unwrap_or_default().to_owned(),
        host: header("host").or(authority).unwrap_or_default(),
        forwarded_host: header("x-forwarded-host").unwrap_or_default(),
        origin: header("origin").unwrap_or_default(),
        fetch_site: header("sec-fetch-site").unwrap_or_default(),
        content_type: header("content-type").unwrap_or_default(),
    }
}

fn respond(status: StatusCode, content_type: &'static str, body: impl Into<Body>) -> Response {
    (status, HEADERS, [(header::CONTENT_TYPE, content_type)], body.into()).into_response()
}

fn refuse(Refusal { status, message }: Refusal) -> Response {
    respond(StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST), "text/plain; charset=utf-8", message)
}

impl Server {
    pub(super) async fn serve(&self, request: Request) -> Response {
        let (request, body) = request.into_parts();
        let head = head_of(&request);
        let verdict = AssertUnwindSafe(async { (self.authorize)(request).await }).catch_unwind().await;
        match verdict {
            Ok(Verdict::LetIn) => {}
            Ok(Verdict::Respond(response)) => return response,
            Ok(Verdict::Refuse) | Err(_) => return refuse(Refusal::unauthorized()),
        }
        match self.mount.route(&head) {
            Route::Refused { refusal } => refuse(refusal),
            Route::Read { name, args } => self.answer(|policy| Ask::read(&name, &args, policy)).await,
            Route::Write { name } => match to_bytes(body, MOST_BODY_BYTES).await {
                Ok(args) => self.answer(|policy| Ask::write(&name, &String::from_utf8_lossy(&args), policy)).await,
                Err(_) => refuse(Refusal::too_large()),
            },
            Route::Page => {
                let mut response = respond(StatusCode::OK, "text/html; charset=utf-8", PAGE);
                response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, PAGE_POLICY);
                response
            }
        }
    }

    async fn answer(&self, ask: impl FnOnce(Policy) -> Result<Ask>) -> Response {
        let is_redacting = self.redact.is_some();
        let with_policy =
            |max_payload_bytes| ask(Policy { is_read_only: self.is_read_only, is_redacting, max_payload_bytes });
        let mut answer = match self.source.ask(with_policy).await {
            Ok(answer) => answer,
            Err(error) => return refuse(Refusal::of_failure(&error.code().to_string(), &error.to_string())),
        };
        if let Some(redact) = &self.redact {
            for text in &mut answer.texts {
                text.text = redacted(text, redact);
            }
        }
        match serde_json::to_string(&answer) {
            Ok(json) => respond(StatusCode::OK, "application/json; charset=utf-8", json),
            Err(error) => refuse(Refusal::of_failure("Database", &error.to_string())),
        }
    }
}
