//! How the command's dashboard reads a SQLite file.

use std::{
    ffi::{OsStr, OsString},
    time::Duration,
};

use tokio::{sync::Mutex, time::Instant};

use crate::{Result, Store, StoreBuilder};

/// How long a file is left alone between two visits, so that an application which waits for it gets it.
const BETWEEN_VISITS: Duration = Duration::from_millis(30);

/// A file that is open only while a request is answered, so that the application can still come to own it.
pub(super) struct VisitedFile {
    builder: StoreBuilder,
    path: OsString,
    next_visit_at: Mutex<Instant>,
}

impl VisitedFile {
    pub(super) fn new(builder: StoreBuilder, path: &OsStr) -> Self {
        Self { builder, path: path.to_owned(), next_visit_at: Mutex::new(Instant::now()) }
    }

    /// Opens the file, runs `work` on it, and closes it.
    pub(super) async fn visit<T>(&self, work: impl AsyncFnOnce(Store) -> Result<T>) -> Result<T> {
        let mut next_visit_at = self.next_visit_at.lock().await;
        tokio::time::sleep_until(*next_visit_at).await;
        let store = self.builder.clone().open(&self.path).await?;
        let answer = work(store.clone()).await;
        store.close().await;
        *next_visit_at = Instant::now() + BETWEEN_VISITS;
        answer
    }
}
