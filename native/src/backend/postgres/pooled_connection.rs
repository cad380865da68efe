//! A connection out of the pool, which goes back only when it is known to be clean.

use std::time::Duration;

use deadpool_postgres::{HookError, Object, Pool, PoolError, TimeoutType};

use crate::{Error, ErrorCode, Result, backend::executors::postgres::failure};

/// How long a rollback may take, behind a dropped call's statement, before the connection is closed instead.
const CLEAN_UP_WITHIN: Duration = Duration::from_secs(2);

pub(super) fn pool_is_busy() -> Error {
    Error::new(ErrorCode::Busy, "no pooled connection came free in time; end transactions sooner or raise pool_size")
}

/// Unless it is [ended](PooledConnection::end), a transaction or a statement may still be open on it.
pub(super) struct PooledConnection(Option<Object>);

impl PooledConnection {
    pub(super) async fn take(pool: &Pool) -> Result<Self> {
        pool.get().await.map(|client| Self(Some(client))).map_err(|cause| match cause {
            PoolError::Backend(cause) | PoolError::PostCreateHook(HookError::Backend(cause)) => failure(cause),
            PoolError::Timeout(TimeoutType::Wait) => pool_is_busy(),
            PoolError::Closed => Error::closed(),
            other => Error::new(ErrorCode::Database, format!("cannot connect to Postgres: {other}")),
        })
    }

    pub(super) fn client(&self) -> Result<&Object> {
        self.0.as_ref().ok_or_else(Error::transaction_ended)
    }

    /// Gives the connection back. Postgres reports an error before it frees the transaction's locks, so
    /// after a failure this waits for a rollback: the caller's next claim would pass over those rows.
    pub(super) async fn end<T>(mut self, result: Result<T>) -> Result<T> {
        let client = self.0.take();
        if result.is_err() {
            Dirty(client).clean().await;
        }
        result
    }
}

impl Drop for PooledConnection {
    fn drop(&mut self) {
        let dirty = Dirty(self.0.take());
        if let (Some(_), Ok(runtime)) = (&dirty.0, tokio::runtime::Handle::try_current()) {
            runtime.spawn(dirty.clean());
        }
    }
}

/// Closes its connection when dropped, which rolls back too.
struct Dirty(Option<Object>);

impl Dirty {
    async fn clean(mut self) {
        let Some(client) = &self.0 else { return };
        if let Ok(Ok(())) = tokio::time::timeout(CLEAN_UP_WITHIN, client.batch_execute("ROLLBACK")).await {
            self.0 = None;
        }
    }
}

impl Drop for Dirty {
    fn drop(&mut self) {
        self.0.take().map(Object::take);
    }
}
