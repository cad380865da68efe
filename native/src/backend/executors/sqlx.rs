//! The core's steps on a sqlx connection.

use std::ops::DerefMut;

use futures_util::future::BoxFuture;
use quaystore_core::postgres::{Answer, Form, Step, TextQuery};
use sqlx::{AssertSqlSafe, PgConnection};
use tokio::sync::Mutex;

use super::link::{Link, wrong_form};
use crate::{Error, Result};

/// sqlx wants its connection to itself, and our calls share theirs.
pub(crate) struct Shared<C>(pub(crate) Mutex<C>);

impl<C: DerefMut<Target = PgConnection> + Send> Link for Shared<C> {
    fn form(&self) -> Form {
        Form::Text
    }

    fn send(&self, step: Step) -> BoxFuture<'_, Result<Answer>> {
        Box::pin(async move {
            let connection = &mut **self.0.lock().await;
            match step {
                Step::Script(sql) => script(connection, sql).await,
                Step::CleanUp(sql) => script(connection, sql.to_owned()).await,
                Step::Text(query) => statement(connection, query).await,
                Step::Typed(_) => Err(wrong_form()),
            }
        })
    }
}

async fn script(connection: &mut PgConnection, sql: String) -> Result<Answer> {
    sqlx::Executor::execute(connection, AssertSqlSafe(sql)).await.map(|_| Answer::Done).map_err(failure)
}

async fn statement(connection: &mut PgConnection, query: TextQuery) -> Result<Answer> {
    let mut statement = sqlx::query_scalar(AssertSqlSafe(query.sql)).persistent(query.name.is_some());
    for value in query.values {
        statement = statement.bind(value);
    }
    // `fetch_one` returns at the first row, which the server sends before it commits.
    let mut cells: Vec<String> = statement.fetch_all(connection).await.map_err(failure)?;
    Ok(cells.pop().map_or(Answer::Done, Answer::Cell))
}

pub(crate) fn failure(cause: sqlx::Error) -> Error {
    let error = match &cause {
        sqlx::Error::Database(error) => Error::from_postgres(error.code().as_deref(), error.message()),
        sqlx::Error::PoolClosed => {
            Error::new(crate::ErrorCode::Closed, "the pool is closed; close the store before it")
        }
        other => Error::from_postgres(None, &other.to_string()),
    };
    error.caused_by(cause)
}
