//! The store's own connections, made with tokio-postgres.

use std::sync::Arc;

use deadpool_postgres::{Hook, HookError, Manager, ManagerConfig, Object, PoolError, Runtime, TimeoutType};
use futures_util::{
    StreamExt, TryStreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use quaystore_core::postgres::{Setup, no_connection_came_free};
use tokio_postgres::{AsyncMessage, Client, RowStream, types::Type};

use super::{
    driver::{Connection, Hear, ListenTo, Listening, Pool, Purpose, listener_is_silent, listener_was_closed},
    url::Server,
};
use crate::{
    Error, ErrorCode, Result, Row,
    backend::executors::{postgres::failure, postgres_values::CallerValue},
    runtime::{Options, value::CallerSql},
};

pub(super) fn pool(server: Server, options: &Options, setup: &Setup) -> Result<Box<dyn Pool>> {
    let connect_timeout = server.connect_timeout();
    let manager = Manager::from_config(server.config, server.tls, ManagerConfig::default());
    let mut builder = deadpool_postgres::Pool::builder(manager)
        .runtime(Runtime::Tokio1)
        .max_size(options.pool_size.min(10_000))
        .wait_timeout(Some(options.lock_timeout))
        .create_timeout(Some(connect_timeout));
    if let Some(script) = setup.on_connect() {
        builder = builder.post_create(Hook::async_fn(move |client, _| {
            let script = script.clone();
            Box::pin(async move { client.batch_execute(&script).await.map_err(HookError::Backend) })
        }));
    }
    let unusable = |cause| Error::new(ErrorCode::Database, format!("cannot set up the pool: {cause}"));
    Ok(Box::new(builder.build().map_err(unusable)?))
}

impl Pool for deadpool_postgres::Pool {
    fn most_connections(&self) -> usize {
        self.status().max_size
    }

    fn take(&self, _: Purpose) -> BoxFuture<'_, Result<Box<dyn Connection>>> {
        Box::pin(async {
            match self.get().await {
                Ok(client) => Ok(Box::new(client) as Box<dyn Connection>),
                Err(PoolError::Backend(cause) | PoolError::PostCreateHook(HookError::Backend(cause))) => {
                    Err(failure(cause))
                }
                Err(PoolError::Timeout(TimeoutType::Wait)) => Err(no_connection_came_free()),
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

type Message = Result<AsyncMessage, tokio_postgres::Error>;

struct Listener {
    client: Client,
    /// Reading these is what drives the connection.
    messages: BoxStream<'static, Message>,
}

impl ListenTo for Server {
    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Listening>>> {
        Box::pin(async {
            let connected = tokio::time::timeout(self.connect_timeout(), self.config.connect(self.tls.clone())).await;
            let (client, mut connection) = connected.map_err(|_| listener_is_silent())?.map_err(failure)?;
            let messages = stream::poll_fn(move |cx| connection.poll_message(cx)).boxed();
            Ok(Box::new(Listener { client, messages }) as Box<dyn Listening>)
        })
    }
}

impl Listening for Listener {
    fn hear_next<'a>(&'a mut self, hear: Hear<'a>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move { pass_on(self.messages.next().await, hear) })
    }

    fn ask<'a>(&'a mut self, sql: &'a str, hear: Hear<'a>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let mut answer = std::pin::pin!(self.client.batch_execute(sql));
            loop {
                tokio::select! {
                    biased;
                    message = self.messages.next() => pass_on(message, hear)?,
                    answered = &mut answer => return answered.map_err(failure),
                }
            }
        })
    }
}

fn pass_on(message: Option<Message>, hear: Hear<'_>) -> Result<()> {
    if let AsyncMessage::Notification(sent) = message.ok_or_else(listener_was_closed)?.map_err(failure)? {
        hear(sent.payload());
    }
    Ok(())
}
