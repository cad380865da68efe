//! The store that a dashboard asks.

use std::{
    ffi::{OsStr, OsString},
    time::Duration,
};

use quaystore_core::dashboard::{Answer, Ask, Refusal};
use tokio::{sync::Mutex, time::Instant};

use crate::{Error, Result, Store, StoreBuilder, backend::is_postgres};

/// How long a file is left alone between two visits, so that an application which waits for it gets it.
const BETWEEN_VISITS: Duration = Duration::from_millis(30);

pub(super) enum Source {
    Open(Store),
    /// A file that is open only while a request is answered, so that the application can still come to own it.
    Visited {
        builder: Box<StoreBuilder>,
        path: OsString,
        next_visit_at: Mutex<Instant>,
    },
}

impl Source {
    /// It creates and migrates nothing, and fails if the database cannot be read now.
    pub(super) async fn existing(builder: StoreBuilder, location: &OsStr) -> Result<Self> {
        let builder = builder.migrate(false).needs_additions(false);
        let store = builder.clone().open(location).await.map_err(|error| {
            Error::new(error.code(), Refusal::of_failure(&error.code().to_string(), &error.to_string()).message)
        })?;
        if is_postgres(location) {
            return Ok(Self::Open(store));
        }
        store.close().await;
        Ok(Self::Visited {
            builder: Box::new(builder),
            path: location.to_owned(),
            next_visit_at: Mutex::new(Instant::now()),
        })
    }

    /// `ask` is given the store's limit on payloads.
    pub(super) async fn ask(&self, ask: impl FnOnce(usize) -> Result<Ask>) -> Result<Answer> {
        let on = async |store: &Store| store.run(ask(store.state().options.max_payload_bytes)?).await;
        match self {
            Self::Open(store) => on(store).await,
            Self::Visited { builder, path, next_visit_at } => {
                let mut next_visit_at = next_visit_at.lock().await;
                tokio::time::sleep_until(*next_visit_at).await;
                let store = builder.clone().open(path).await?;
                let answer = on(&store).await;
                store.close().await;
                *next_visit_at = Instant::now() + BETWEEN_VISITS;
                answer
            }
        }
    }
}
