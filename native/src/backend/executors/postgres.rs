//! The core's steps on a tokio-postgres connection.

use deadpool_postgres::ClientWrapper;
use futures_util::{TryStreamExt, future::BoxFuture};
use quaystore_core::{
    postgres::{Answer, Form, Step, TypedQuery},
    sql::Rows,
};
use tokio_postgres::{Client, RowStream, error::SqlState};

use super::{
    link::{Link, wrong_form},
    postgres_values::{Column, Typed},
};
use crate::{Error, Result};

impl Link for Client {
    fn form(&self) -> Form {
        Form::Typed
    }

    fn send(&self, step: Step) -> BoxFuture<'_, Result<Answer>> {
        Box::pin(async move {
            match step {
                Step::Script(sql) => self.batch_execute(&sql).await.map(|()| Answer::Done),
                Step::CleanUp(sql) => self.batch_execute(sql).await.map(|()| Answer::Done),
                Step::Typed(query) => unprepared(self, query).await,
                Step::Text(_) => return Err(wrong_form()),
            }
            .map_err(failure)
        })
    }
}

/// A pooled connection can keep statements prepared.
impl Link for ClientWrapper {
    fn form(&self) -> Form {
        Form::Typed
    }

    fn send(&self, step: Step) -> BoxFuture<'_, Result<Answer>> {
        match step {
            Step::Typed(query) if query.keeps_plan => Box::pin(async { prepared(self, query).await.map_err(failure) }),
            other => <Client as Link>::send(self, other),
        }
    }
}

type DriverResult<T> = Result<T, tokio_postgres::Error>;

/// One round trip, since the values' types are sent.
async fn unprepared(client: &Client, query: TypedQuery) -> DriverResult<Answer> {
    let values: Vec<_> = query.values.iter().map(|value| (Typed(value), Typed(value).of())).collect();
    read(client.query_typed_raw(&query.sql, values).await?, query.wants_rows).await
}

async fn prepared(client: &ClientWrapper, query: TypedQuery) -> DriverResult<Answer> {
    let values: Vec<_> = query.values.iter().map(Typed).collect();
    let types: Vec<_> = values.iter().map(Typed::of).collect();
    let statement = client.prepare_typed_cached(&query.sql, &types).await?;
    read(client.query_raw(&statement, &values).await?, query.wants_rows).await
}

async fn read(rows: RowStream, wants_rows: bool) -> DriverResult<Answer> {
    let mut rows = std::pin::pin!(rows);
    if !wants_rows {
        while rows.try_next().await?.is_some() {}
        return Ok(Answer::Count(rows.rows_affected().unwrap_or(0)));
    }
    let mut width = 0;
    let mut values = Vec::new();
    while let Some(row) = rows.try_next().await? {
        width = row.len();
        for index in 0..width {
            values.push(row.try_get::<_, Column>(index)?.0);
        }
    }
    Ok(Answer::Rows(Rows::new(width, values)))
}

/// The server's `DETAIL` is left to the error's source, since it can quote a payload.
pub(crate) fn failure(cause: tokio_postgres::Error) -> Error {
    let what = match (cause.as_db_error(), std::error::Error::source(&cause)) {
        (Some(error), _) => error.message().to_owned(),
        (None, Some(source)) => format!("{cause}: {source}"),
        (None, None) => cause.to_string(),
    };
    Error::from_postgres(cause.code().map(SqlState::code), &what).caused_by(cause)
}
