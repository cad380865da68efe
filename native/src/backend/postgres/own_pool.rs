//! The store's own connections, made with tokio-postgres.

use std::sync::Arc;

use deadpool::managed::{self, Metrics, PoolError, RecycleError, RecycleResult};
use deadpool_postgres::{ClientWrapper, Runtime};
use futures_util::{StreamExt, TryStreamExt, future::BoxFuture};
use quaystore_core::postgres::{Answer, Form, Setup, Step, no_connection_came_free};
use tokio_postgres::{Client, RowStream, types::Type};

use super::{
    driver::{Connection, Hear, ListenTo, Listening, Pool, Purpose},
    server::{Connected, Server},
};
use crate::{
    Error, ErrorCode, Result, Row,
    backend::executors::{link::Link, postgres::failure, postgres_values::CallerValue},
    runtime::{Options, value::CallerSql},
};

struct Manager {
    server: Arc<Server>,
    on_connect: Option<String>,
}

type Object = managed::Object<Manager>;

impl managed::Manager for Manager {
    type Type = ClientWrapper;
    type Error = Error;

    async fn create(&self) -> Result<ClientWrapper> {
        let Connected { client, mut messages } = self.server.find().await?;
        let driving = tokio::spawn(async move { while let Some(Ok(_)) = messages.next().await {} });
        let client = ClientWrapper::new(client, driving);
        if let Some(script) = &self.on_connect {
            self.server.in_time(async { client.batch_execute(script).await.map_err(failure) }).await?;
        }
        Ok(client)
    }

    async fn recycle(&self, client: &mut ClientWrapper, _: &Metrics) -> RecycleResult<Error> {
        if client.is_closed() { Err(RecycleError::message("it is closed")) } else { Ok(()) }
    }
}

pub(super) fn pool(server: Arc<Server>, options: &Options, setup: &Setup) -> Result<Box<dyn Pool>> {
    let builder = managed::Pool::<Manager>::builder(Manager { server, on_connect: setup.on_connect() })
        .runtime(Runtime::Tokio1)
        .max_size(options.pool_size.min(10_000))
        .wait_timeout(Some(options.lock_timeout));
    let unusable = |cause| Error::new(ErrorCode::Database, format!("cannot set up the pool: {cause}"));
    Ok(Box::new(builder.build().map_err(unusable)?))
}

impl Pool for managed::Pool<Manager> {
    fn most_connections(&self) -> usize {
        self.status().max_size
    }

    fn take(&self, _: Purpose) -> BoxFuture<'_, Result<Box<dyn Connection>>> {
        Box::pin(async {
            match self.get().await {
                Ok(client) => Ok(Box::new(client) as Box<dyn Connection>),
                Err(PoolError::Backend(error)) => Err(error),
                Err(PoolError::Timeout(_)) => Err(no_connection_came_free()),
                Err(PoolError::Closed) => Err(Error::closed()),
                Err(other) => Err(Error::new(ErrorCode::Database, format!("cannot connect to Postgres: {other}"))),
            }
        })
    }

    fn drop_idle_connections(&self) {
        self.retain(|_, _| false);
    }

    fn close(&self) {
        Self::close(self);
    }
}

impl Link for Object {
    fn form(&self) -> Form {
        ClientWrapper::form(self)
    }

    fn send(&self, step: Step) -> BoxFuture<'_, Result<Answer>> {
        ClientWrapper::send(self, step)
    }
}

impl Connection for Object {
    fn execute(&self, sql: CallerSql) -> BoxFuture<'_, Result<u64>> {
        Box::pin(async {
            let mut rows = std::pin::pin!(send(self, sql).await?);
            while rows.try_next().await.map_err(failure)?.is_some() {}
            Ok(rows.rows_affected().unwrap_or(0))
        })
    }

    fn query(&self, sql: CallerSql) -> BoxFuture<'_, Result<Vec<Row>>> {
        Box::pin(async {
            let rows: Vec<_> = send(self, sql).await?.try_collect().await.map_err(failure)?;
            let columns = rows.first().map(tokio_postgres::Row::columns).unwrap_or_default();
            let columns: Arc<[_]> = columns.iter().map(|column| column.name().to_owned()).collect();
            let read = |row: &tokio_postgres::Row| {
                let values = (0..row.len()).map(|index| row.try_get(index).map(|CallerValue(value)| value));
                Ok(Row { columns: columns.clone(), values: values.collect::<Result<_, _>>().map_err(failure)? })
            };
            rows.iter().map(read).collect()
        })
    }

    fn close(self: Box<Self>) {
        drop(Self::take(*self));
    }
}

async fn send(client: &Client, sql: CallerSql) -> Result<RowStream> {
    let values: Vec<_> = sql.values.into_iter().map(|value| (CallerValue(value), Type::UNKNOWN)).collect();
    client.query_typed_raw(&sql.text, values).await.map_err(failure)
}

impl ListenTo for Arc<Server> {
    fn application_name(&self) -> &str {
        &self.address.application_name
    }

    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Listening>>> {
        Box::pin(async { Ok(Box::new(self.find().await?) as Box<dyn Listening>) })
    }
}

impl Listening for Connected {
    fn hear_next<'a>(&'a mut self, hear: Hear<'a>) -> BoxFuture<'a, Result<()>> {
        Box::pin(self.hear_next(hear))
    }

    fn ask<'a>(&'a mut self, sql: &'a str, hear: Hear<'a>) -> BoxFuture<'a, Result<Option<String>>> {
        Box::pin(self.ask(sql, hear))
    }
}
