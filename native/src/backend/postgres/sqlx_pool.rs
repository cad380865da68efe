//! The application's sqlx pool, on which the store is a guest.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use quaystore_core::postgres::{
    CLEAN_UP_WITHIN_MS, CONNECT_TIMEOUT_MS, SPARE_AFTER_MS, no_connection_came_free, no_session_in_time,
};
use sqlx::{
    AssertSqlSafe, Column, ConnectOptions, Encode, Executor, PgPool, Postgres, Row as _, TypeInfo, ValueRef,
    encode::IsNull,
    error::BoxDynError,
    pool::PoolConnection,
    postgres::{PgArgumentBuffer, PgArguments, PgListener, PgPoolOptions, PgRow, PgTypeInfo, PgTypeKind, types::Oid},
    query::Query,
};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep, timeout},
};
use tokio_postgres::types::{FromSql, Type};

use super::driver::{Connection, Hear, ListenTo, Listening, Pool, Purpose, listener_was_closed};
use crate::{
    Error, Result, Row, Value,
    backend::executors::{
        postgres_values::CallerValue,
        sqlx::{Shared, failure},
    },
    runtime::{clock, value::CallerSql},
};

/// How long one finding of why the pool gives no connection serves all who wait.
const FINDING_HOLDS: Duration = Duration::from_secs(1);

pub(super) struct SqlxPool {
    pool: PgPool,
    /// One connection beside the pool, for when handlers hold all of that. It has the pool's hooks, which may set a role.
    spare: PgPool,
    lock_timeout: Duration,
    finding: Mutex<Option<(Instant, Error)>>,
}

impl SqlxPool {
    pub(super) fn new(pool: PgPool, lock_timeout: Duration) -> Self {
        let options = pool.options().clone().min_connections(0).max_connections(1);
        let spare = options.connect_lazy_with((*pool.connect_options()).clone());
        Self { pool, spare, lock_timeout, finding: Mutex::default() }
    }

    async fn take_spare(&self) -> sqlx::Result<PoolConnection<Postgres>> {
        // Taking the spare cancels the wait for the pool, and so a connection that the pool is making.
        self.until_used_up(clock::duration(SPARE_AFTER_MS)).await;
        // The application may have changed its password since.
        self.spare.set_connect_options((*self.pool.connect_options()).clone());
        self.spare.acquire().await
    }

    fn is_used_up(&self) -> bool {
        self.pool.size() >= self.pool.options().get_max_connections()
    }

    /// Waits for `least`, and then until the pool has no room for another connection.
    async fn until_used_up(&self, least: Duration) {
        sleep(least).await;
        while !self.is_used_up() {
            sleep(clock::duration(SPARE_AFTER_MS)).await;
        }
    }

    /// sqlx keeps trying a server that is down, and in the end says only that time is up. So we ask for ourselves.
    async fn why_none_came(&self) -> Error {
        // One at a time, or a crowd of waiters would take all the server's connections.
        let mut finding = self.finding.lock().await;
        match &*finding {
            Some((found_at, cause)) if found_at.elapsed() < FINDING_HOLDS => cause.clone(),
            _ => {
                let cause = self.try_the_server().await;
                *finding = Some((Instant::now(), cause.clone()));
                cause
            }
        }
    }

    async fn try_the_server(&self) -> Error {
        let options = self.pool.connect_options();
        match timeout(clock::duration(CLEAN_UP_WITHIN_MS), options.connect()).await {
            Ok(Ok(connection)) => {
                let _ = sqlx::Connection::close(connection).await;
                no_connection_came_free()
            }
            Ok(Err(cause)) => failure(cause),
            Err(_) => Error::from_postgres(None, "the server cannot be reached"),
        }
    }
}

impl Pool for SqlxPool {
    fn most_connections(&self) -> usize {
        self.pool.options().get_max_connections() as usize
    }

    fn take(&self, purpose: Purpose) -> BoxFuture<'_, Result<Box<dyn Connection>>> {
        Box::pin(async move {
            let taken = tokio::select! {
                biased;
                taken = self.pool.acquire() => taken,
                Ok(spare) = self.take_spare(), if purpose == Purpose::Operation => Ok(spare),
                () = self.until_used_up(self.lock_timeout) => Err(sqlx::Error::PoolTimedOut),
                () = sleep(self.lock_timeout.max(clock::duration(CONNECT_TIMEOUT_MS))) => Err(sqlx::Error::PoolTimedOut),
            };
            let connection = match taken {
                Err(sqlx::Error::PoolTimedOut) => return Err(self.why_none_came().await),
                taken => taken.map_err(failure)?,
            };
            Ok(Box::new(Shared(connection.into())) as Box<dyn Connection>)
        })
    }

    /// sqlx tries each connection before it hands it out.
    fn drop_idle_connections(&self) {}

    fn close(&self) {
        let spare = self.spare.clone();
        tokio::spawn(async move { spare.close().await });
    }
}

impl Connection for Shared<PoolConnection<Postgres>> {
    fn execute(&self, sql: CallerSql) -> BoxFuture<'_, Result<u64>> {
        Box::pin(async { Ok(bound(sql).execute(&mut **self.0.lock().await).await.map_err(failure)?.rows_affected()) })
    }

    fn query(&self, sql: CallerSql) -> BoxFuture<'_, Result<Vec<Row>>> {
        Box::pin(async {
            let rows = bound(sql).fetch_all(&mut **self.0.lock().await).await.map_err(failure)?;
            let columns = rows.first().map(PgRow::columns).unwrap_or_default();
            let columns: Arc<[_]> = columns.iter().map(|column| column.name().to_owned()).collect();
            let read = |row: &PgRow| {
                let values: Result<_, _> = (0..row.len()).map(|index| column(row, index)).collect();
                let values = values.map_err(|cause| Error::from_postgres(None, &cause.to_string()))?;
                Ok(Row { columns: columns.clone(), values })
            };
            rows.iter().map(read).collect()
        })
    }

    fn close(self: Box<Self>) {
        drop(self.0.into_inner().detach());
    }
}

/// sqlx cannot send a value as text, so each goes as its own type. It is not kept prepared, as those may vary.
fn bound(sql: CallerSql) -> Query<'static, Postgres, PgArguments> {
    // The comment keeps sqlx from using a statement of the same text that the application prepared with other types.
    let query = sqlx::query(AssertSqlSafe(format!("/* quaystore */ {}", sql.text))).persistent(false);
    sql.values.into_iter().fold(query, |query, value| match value {
        Value::Null => query.bind(NullOfAnyType),
        Value::Bool(flag) => query.bind(flag),
        Value::Int(int) => query.bind(int),
        Value::Real(real) => query.bind(real),
        Value::Text(text) => query.bind(text),
        Value::Blob(bytes) => query.bind(bytes),
    })
}

struct NullOfAnyType;

impl sqlx::Type<Postgres> for NullOfAnyType {
    fn type_info() -> PgTypeInfo {
        PgTypeInfo::with_oid(Oid(Type::UNKNOWN.oid()))
    }
}

impl Encode<'_, Postgres> for NullOfAnyType {
    fn encode_by_ref(&self, _: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        Ok(IsNull::Yes)
    }
}

fn column(row: &PgRow, index: usize) -> Result<Value, BoxDynError> {
    let raw = row.try_get_raw(index)?;
    if raw.is_null() {
        return Ok(Value::Null);
    }
    let info = raw.type_info();
    let ty = match info.oid().and_then(|oid| Type::from_oid(oid.0)) {
        Some(built_in) => built_in,
        None if matches!(info.kind(), PgTypeKind::Enum(_)) || info.name() == "citext" => Type::TEXT,
        None => return Err(format!("a column of type {} has no Value; cast it with ::text", info.name()).into()),
    };
    Ok(CallerValue::from_sql(&ty, raw.as_bytes()?)?.0)
}

/// Where a store on a sqlx pool listens.
pub(super) struct BesidePool {
    pool: PgPool,
    application_name: String,
}

impl BesidePool {
    pub(super) fn new(pool: PgPool) -> Self {
        let application_name = pool.connect_options().get_application_name().unwrap_or("quaystore").to_owned();
        Self { pool, application_name }
    }
}

impl ListenTo for BesidePool {
    fn application_name(&self) -> &str {
        &self.application_name
    }

    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Listening>>> {
        Box::pin(async {
            // A listener never gives its connection back, so it gets a pool of its own.
            let options = PgPoolOptions::new().max_connections(1).idle_timeout(None).max_lifetime(None);
            let options = options.acquire_timeout(clock::duration(CONNECT_TIMEOUT_MS));
            let named = (*self.pool.connect_options()).clone().application_name(&self.application_name);
            // A pool would keep trying a server that is down, and then say only that time is up.
            let reached = timeout(clock::duration(CONNECT_TIMEOUT_MS), named.connect()).await;
            let reached = reached.map_err(|_| no_session_in_time(CONNECT_TIMEOUT_MS))?.map_err(failure)?;
            let _ = sqlx::Connection::close(reached).await;
            let mut listener = PgListener::connect_with(&options.connect_lazy_with(named)).await.map_err(failure)?;
            listener.eager_reconnect(false);
            Ok(Box::new(listener) as Box<dyn Listening>)
        })
    }
}

impl Listening for PgListener {
    fn hear_next<'a>(&'a mut self, hear: Hear<'a>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            hear(self.try_recv().await.map_err(failure)?.ok_or_else(listener_was_closed)?.payload());
            Ok(())
        })
    }

    fn ask<'a>(&'a mut self, sql: &'a str, hear: Hear<'a>) -> BoxFuture<'a, Result<Option<String>>> {
        Box::pin(async move {
            let rows = self.fetch_all(AssertSqlSafe(sql)).await.map_err(failure)?;
            while let Some(sent) = self.next_buffered() {
                hear(sent.payload());
            }
            rows.first().map(|row| row.try_get(0)).transpose().map_err(failure)
        })
    }
}
