//! The store that a dashboard asks.

use quaystore_core::dashboard::{Answer, Ask};

#[cfg(feature = "cli")]
use super::visited::VisitedFile;
use crate::{Result, Store};

pub(super) enum Source {
    Open(Store),
    #[cfg(feature = "cli")]
    Visited(Box<VisitedFile>),
}

impl Source {
    /// It creates and migrates nothing, and fails if the database cannot be read now.
    #[cfg(feature = "cli")]
    pub(super) async fn existing(builder: crate::StoreBuilder, location: &std::ffi::OsStr) -> Result<Self> {
        use quaystore_core::dashboard::Refusal;

        let builder = builder.migrate(false).needs_additions(false);
        let store = builder.clone().open(location).await.map_err(|error| {
            crate::Error::new(error.code(), Refusal::of_failure(&error.code().to_string(), &error.to_string()).message)
        })?;
        if crate::backend::is_postgres(location) {
            return Ok(Self::Open(store));
        }
        store.close().await;
        Ok(Self::Visited(Box::new(VisitedFile::new(builder, location))))
    }

    /// `ask` is given the store's limit on payloads.
    pub(super) async fn ask(&self, ask: impl FnOnce(usize) -> Result<Ask>) -> Result<Answer> {
        let on = async |store: Store| store.run(ask(store.state().options.max_payload_bytes)?).await;
        match self {
            Self::Open(store) => on(store.clone()).await,
            #[cfg(feature = "cli")]
            Self::Visited(file) => file.visit(on).await,
        }
    }
}
