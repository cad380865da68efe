//! The core's statements on a tokio-postgres connection.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use deadpool_postgres::Object;
use futures_util::TryStreamExt;
use quaystore_core::sql::{Bound, Dialect, Rows, SchemaName, StatementKey};
use tokio_postgres::{
    Client, RowStream,
    error::{Severity, SqlState},
};

use super::postgres_values::{Column, Typed};
use crate::{Error, ErrorCode, Result, runtime::locked};

/// The statements' text for one schema, rendered when first used.
pub(crate) struct Statements {
    pub(crate) schema: SchemaName,
    rendered: Mutex<HashMap<StatementKey, Arc<str>>>,
}

impl Statements {
    pub(crate) fn new(schema: SchemaName) -> Self {
        Self { schema, rendered: Mutex::default() }
    }

    fn text(&self, bound: Bound<'_>) -> Result<Arc<str>> {
        let mut rendered = locked(&self.rendered);
        if let Some(text) = rendered.get(&bound.key()) {
            return Ok(text.clone());
        }
        let text: Arc<str> = bound.postgres(&self.schema)?.into();
        rendered.insert(bound.key(), text.clone());
        Ok(text)
    }
}

pub(crate) struct Executor<'c> {
    client: &'c Client,
    statements: &'c Statements,
    /// The connection again, if its prepared statements are ours to keep.
    cache: Option<&'c Object>,
    /// How to begin a transaction, where the operation is not inside a caller's.
    begin_with_lock_timeout_ms: Option<i64>,
    began: bool,
}

impl<'c> Executor<'c> {
    /// For an operation that has a pooled connection to itself.
    pub(crate) fn alone(
        client: &'c Object,
        statements: &'c Statements,
        keeps_plans: bool,
        lock_timeout_ms: i64,
    ) -> Self {
        let cache = keeps_plans.then_some(client);
        Self { cache, begin_with_lock_timeout_ms: Some(lock_timeout_ms), ..Self::joined(client, statements) }
    }

    /// For an operation inside a caller's transaction. It keeps no plans: they would be made under
    /// the caller's settings, from whatever the statistics say at the time.
    pub(crate) fn joined(client: &'c Client, statements: &'c Statements) -> Self {
        Self { client, statements, cache: None, begin_with_lock_timeout_ms: None, began: false }
    }

    /// Commits the transaction that the operation began, if it began one.
    pub(crate) async fn commit(self) -> Result<()> {
        if self.began { self.client.batch_execute("COMMIT").await.map_err(failure) } else { Ok(()) }
    }

    /// One round trip either way, since the values' types are always sent.
    async fn send(&self, bound: Bound<'_>) -> Result<RowStream> {
        let text = self.statements.text(bound)?;
        let values: Vec<_> = bound.values().map(Typed).collect();
        let types: Vec<_> = values.iter().map(Typed::of).collect();
        let rows = match self.cache {
            Some(client) => {
                let prepared = client.prepare_typed_cached(&text, &types).await.map_err(own_failure)?;
                client.query_raw(&prepared, &values).await
            }
            None => self.client.query_typed_raw(&text, values.iter().zip(types).collect::<Vec<_>>()).await,
        };
        rows.map_err(own_failure)
    }
}

impl quaystore_core::Executor for Executor<'_> {
    const DIALECT: Dialect = Dialect::Postgres;

    async fn query(&mut self, bound: Bound<'_>) -> Result<Rows> {
        let mut rows = std::pin::pin!(self.send(bound).await?);
        let mut width = 0;
        let mut values = Vec::new();
        while let Some(row) = rows.try_next().await.map_err(own_failure)? {
            width = row.len();
            for index in 0..width {
                values.push(row.try_get::<_, Column>(index).map_err(failure)?.0);
            }
        }
        Ok(Rows::new(width, values))
    }

    async fn execute(&mut self, bound: Bound<'_>) -> Result<u64> {
        let mut rows = std::pin::pin!(self.send(bound).await?);
        while rows.try_next().await.map_err(own_failure)?.is_some() {}
        Ok(rows.rows_affected().unwrap_or(0))
    }

    async fn script(&mut self, sql: &str) -> Result<()> {
        self.client.batch_execute(sql).await.map_err(failure)
    }

    async fn begin(&mut self) -> Result<()> {
        let Some(lock_timeout_ms) = self.begin_with_lock_timeout_ms.take() else { return Ok(()) };
        self.began = true;
        // A process that freezes half way must not keep a queue's other claimants waiting for good.
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {lock_timeout_ms};
             SET LOCAL idle_in_transaction_session_timeout = '30s'; SET LOCAL jit = off"
        );
        self.script(&begin).await
    }
}

/// In our own statements a unique violation is a lost race: a redrive against an enqueue of its dedupe key.
fn own_failure(cause: tokio_postgres::Error) -> Error {
    if cause.code() == Some(&SqlState::UNIQUE_VIOLATION) {
        return Error::new(ErrorCode::Busy, "another transaction took the same key first; try again").caused_by(cause);
    }
    failure(cause)
}

/// Whether the server refused a statement, as against refusing the connection or not answering.
pub(crate) fn was_answered(error: &Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<tokio_postgres::Error>());
    cause
        .and_then(tokio_postgres::Error::as_db_error)
        .is_some_and(|refusal| refusal.parsed_severity() != Some(Severity::Fatal))
}

/// The server's `DETAIL` is left to the error's source, since it can quote a payload.
pub(crate) fn failure(cause: tokio_postgres::Error) -> Error {
    let what = match (cause.as_db_error(), std::error::Error::source(&cause)) {
        (Some(error), _) => error.message().escape_debug().to_string().replace("\\\"", "\""),
        (None, Some(source)) => format!("{cause}: {source}"),
        (None, None) => cause.to_string(),
    };
    Error::from_postgres(cause.code().map(SqlState::code), &what).caused_by(cause)
}
