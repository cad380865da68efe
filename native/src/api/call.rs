//! One call, made on the store or inside any kind of transaction.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{store::Store, transaction::Transaction};
use crate::{
    Result,
    backend::{Sendable, Work, work},
    runtime::StoreState,
};

/// A call that has not been made yet. `.await` it or, inside your own `rusqlite` transaction,
/// `.run()` it.
///
/// # Cancel safety
///
/// A dropped call happens whole or not at all, and leaves its connection clean. You cannot tell
/// which, so a write that was dropped may have committed.
#[must_use = "a call does nothing until it is awaited or run"]
pub struct Call<R, On = Store> {
    pub(crate) route: Route<On>,
    pub(crate) work: Result<Box<dyn Work<R>>>,
}

/// A transaction that a handle can work [`within`](crate::Queue::within): a [`Transaction`], or your
/// own `rusqlite` or `tokio_postgres` one on the store's database.
pub trait Join: sealed::Sealed {}

pub(crate) mod sealed {
    pub trait Sealed {}
}

impl sealed::Sealed for Transaction {}
impl Join for Transaction {}

/// Where a handle's calls go, and the store whose options they take.
#[derive(Clone, Debug)]
pub(crate) struct Route<On> {
    pub(crate) state: Arc<StoreState>,
    pub(crate) on: On,
}

impl Store {
    pub(crate) fn route(&self) -> Route<Self> {
        Route { state: self.state().clone(), on: self.clone() }
    }
}

impl<On> Route<On> {
    pub(crate) fn within<'t, Tx: Join>(&self, tx: &'t Tx) -> Route<&'t Tx> {
        Route { state: self.state.clone(), on: tx }
    }

    pub(crate) fn max_payload_bytes(&self) -> usize {
        self.state.options.max_payload_bytes
    }

    pub(crate) fn call<O: Sendable>(self, operation: Result<O>) -> Call<O::Output, On> {
        self.call_mapped(operation, |output| output)
    }

    pub(crate) fn call_mapped<O: Sendable, R: Send + 'static>(
        self,
        operation: Result<O>,
        map: fn(O::Output) -> R,
    ) -> Call<R, On> {
        Call { route: self, work: operation.map(|operation| work(operation, map)) }
    }
}

impl<R: Send + 'static> IntoFuture for Call<R, Store> {
    type Output = Result<R>;
    type IntoFuture = BoxFuture<'static, Result<R>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { self.route.on.perform(self.work?).await })
    }
}

impl<'t, R: Send + 'static> IntoFuture for Call<R, &'t Transaction> {
    type Output = Result<R>;
    type IntoFuture = BoxFuture<'t, Result<R>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { self.route.on.perform(&self.route.state, self.work?).await })
    }
}

impl<R, On> std::fmt::Debug for Call<R, On> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Call").field(&self.work.as_ref().map(|work| work.name())).finish()
    }
}
