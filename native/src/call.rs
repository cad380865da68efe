//! One call, made on the store or inside any kind of transaction.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::{
    Result, Store, Transaction,
    engine::{Sendable, Shared, Work, work},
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
    pub(crate) via: Via<On>,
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
pub(crate) struct Via<On> {
    pub(crate) shared: Arc<Shared>,
    pub(crate) on: On,
}

impl<On> Via<On> {
    pub(crate) fn within<'t, Tx: Join>(&self, tx: &'t Tx) -> Via<&'t Tx> {
        Via { shared: self.shared.clone(), on: tx }
    }

    pub(crate) fn max_payload_bytes(&self) -> usize {
        self.shared.options.max_payload_bytes
    }

    pub(crate) fn call<O: Sendable>(self, operation: Result<O>) -> Call<O::Output, On> {
        self.call_mapped(operation, |output| output)
    }

    pub(crate) fn call_mapped<O: Sendable, R: Send + 'static>(
        self,
        operation: Result<O>,
        map: fn(O::Output) -> R,
    ) -> Call<R, On> {
        Call { via: self, work: operation.map(|operation| work(operation, map)) }
    }
}

impl<R: Send + 'static> IntoFuture for Call<R, Store> {
    type Output = Result<R>;
    type IntoFuture = BoxFuture<'static, Result<R>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { self.via.on.perform(self.work?).await })
    }
}

impl<'t, R: Send + 'static> IntoFuture for Call<R, &'t Transaction> {
    type Output = Result<R>;
    type IntoFuture = BoxFuture<'t, Result<R>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { self.via.on.perform(&self.via.shared, self.work?).await })
    }
}

impl<R, On> std::fmt::Debug for Call<R, On> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Call").field(&self.work.as_ref().map(|work| work.name())).finish()
    }
}

/// Lets a builder with an `into_call` method be awaited or run wherever its [`Call`] can.
macro_rules! finishes_as_call {
    ($builder:ident $(<$param:ident>)? -> $output:ty) => {
        impl<$($param: Send + 'static,)? On> IntoFuture for $builder<$($param,)? On>
        where
            $crate::Call<$output, On>: IntoFuture,
        {
            type Output = <$crate::Call<$output, On> as IntoFuture>::Output;
            type IntoFuture = <$crate::Call<$output, On> as IntoFuture>::IntoFuture;

            fn into_future(self) -> Self::IntoFuture {
                self.into_call().into_future()
            }
        }

        #[cfg(feature = "sqlite")]
        impl<$($param: Send + 'static,)? Tx: $crate::sqlite::OwnConnection> $builder<$($param,)? &Tx> {
            /// Makes the call on your own connection, at once and with no runtime.
            pub fn run(self) -> $crate::Result<$output> {
                self.into_call().run()
            }
        }
    };
}

pub(crate) use finishes_as_call;
