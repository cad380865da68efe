//! The store's writes inside a transaction that the caller began with sqlx.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use sqlx::{Connection, PgConnection};

use super::postgres::perform;
use crate::{
    Error, Result,
    api::call::{Call, Route},
    backend::executors::sqlx::Shared,
};

/// Your sqlx transaction, while a handle that was made [`within_sqlx`](crate::Queue::within_sqlx) borrows it.
#[derive(Clone)]
pub struct SqlxTransaction<'t>(Arc<Shared<&'t mut PgConnection>>);

impl std::fmt::Debug for SqlxTransaction<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SqlxTransaction").finish_non_exhaustive()
    }
}

impl<On> Route<On> {
    pub(crate) fn within_sqlx<'t>(&self, tx: &'t mut PgConnection) -> Route<SqlxTransaction<'t>> {
        Route { state: self.state.clone(), on: SqlxTransaction(Arc::new(Shared(tx.into()))) }
    }
}

impl<'t, R: Send + 'static> IntoFuture for Call<R, SqlxTransaction<'t>> {
    type Output = Result<R>;
    type IntoFuture = BoxFuture<'t, Result<R>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let link = &*self.route.on.0;
            if !link.0.lock().await.is_in_transaction() {
                return Err(Error::invalid("within_sqlx needs a transaction; pass `&mut tx` from `pool.begin()`"));
            }
            perform(link, &self.route.state, self.work?).await
        })
    }
}
