//! A dashboard's options.

use std::sync::Arc;

use axum::{Router, extract::Request, http::request::Parts, routing::any};
use futures_util::FutureExt;
use quaystore_core::dashboard::{Guard, Mount};
use serde_json::Value;

use super::{
    authorize::{Authorization, verdict_of},
    redact::{Redact, RedactContext},
    serve::{Authorize, Server},
    source::Source,
};
use crate::{Result, Store};

impl Store {
    /// Starts on a dashboard for this store. `authorize` is asked before every request, and gets its headers and its
    /// extensions. It gives an [`Authorization`], such as `true` to let the request in. A panic refuses the request.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> quaystore::Result<()> {
    /// # #[derive(Clone)] struct Admin;
    /// let store = quaystore::Store::open(":memory:").await?;
    /// let dashboard = store.dashboard(async |request| request.extensions.get::<Admin>().is_some());
    /// let app: quaystore::axum::Router = dashboard.base_path("/jobs").router()?;
    /// # Ok(()) }
    /// ```
    pub fn dashboard<F>(&self, authorize: impl Fn(Parts) -> F + Send + Sync + 'static) -> Dashboard
    where
        F: Future<Output: Authorization> + Send + 'static,
    {
        Dashboard::new(
            Source::Open(self.clone()),
            Box::new(move |request| authorize(request).map(verdict_of).boxed()),
            None,
        )
    }
}

/// The options of a dashboard.
#[must_use = "a dashboard does nothing until its router is served"]
pub struct Dashboard {
    source: Source,
    authorize: Authorize,
    guard: Option<Guard>,
    base_path: String,
    is_read_only: bool,
    redact: Option<Redact>,
}

impl std::fmt::Debug for Dashboard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Dashboard").field("base_path", &self.base_path).finish_non_exhaustive()
    }
}

impl Dashboard {
    fn new(source: Source, authorize: Authorize, guard: Option<Guard>) -> Self {
        Self { source, authorize, guard, base_path: String::new(), is_read_only: false, redact: None }
    }

    /// For the command: a dashboard for whoever has `token`, on a database that must exist.
    #[cfg(feature = "cli")]
    #[doc(hidden)]
    pub async fn for_command(
        builder: crate::StoreBuilder,
        location: &std::ffi::OsStr,
        token: String,
        hosts: Vec<String>,
    ) -> Result<Self> {
        let source = Source::existing(builder, location).await?;
        Ok(Self::new(source, Box::new(|_| async { verdict_of(true) }.boxed()), Some(Guard { token, hosts })))
    }

    /// The path that the router serves. The default is `/`.
    pub fn base_path(self, path: impl Into<String>) -> Self {
        Self { base_path: path.into(), ..self }
    }

    /// With `true`, every write is refused.
    pub fn read_only(self, is_read_only: bool) -> Self {
        Self { is_read_only, ..self }
    }

    /// `redact` gets each payload, meta, progress, result, error, stack and key before it leaves the server, and gives
    /// what to show in its place. If it panics, the value is hidden.
    pub fn redact(self, redact: impl Fn(Value, &RedactContext) -> Value + Send + Sync + 'static) -> Self {
        Self { redact: Some(Box::new(redact)), ..self }
    }

    /// Gives the router, to merge into your own. It serves one path, and loads nothing from elsewhere.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Result<Router<S>> {
        let Self { source, authorize, guard, base_path, is_read_only, redact } = self;
        let mount = Mount::new(&base_path, is_read_only, guard)?;
        let base_path = mount.base_path().to_owned();
        let server = Arc::new(Server { source, authorize, mount, is_read_only, redact });
        let serve = any(async move |request: Request| server.serve(request).await);
        let router = Router::new().route(&format!("{base_path}/"), serve.clone());
        Ok(if base_path.is_empty() { router } else { router.route(&base_path, serve) })
    }
}
