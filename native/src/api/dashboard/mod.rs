//! The dashboard, as an axum router. The core decides what each request is for, and this passes the bytes.
//!
//! `page.html` and `policy.txt` are built from `www/dashboard` by `make dashboard`.

mod authorize;
mod builder;
mod redact;
mod serve;
mod source;
#[cfg(feature = "cli")]
mod visited;

pub use authorize::Authorization;
pub use builder::Dashboard;
pub use redact::RedactContext;
