//! The store's writes inside a transaction that the caller began with tokio-postgres.

use futures_util::future::BoxFuture;
use quaystore_core::{Context, notify::SendWakes};

use crate::{
    Result,
    api::call::{Call, Join, sealed::Sealed},
    backend::{
        Sendable, Work,
        executors::postgres::{Executor, Statements},
    },
    runtime::{StoreState, telemetry},
};

impl Sealed for tokio_postgres::Transaction<'_> {}
impl Join for tokio_postgres::Transaction<'_> {}

impl<'t, R: Send + 'static> IntoFuture for Call<R, &'t tokio_postgres::Transaction<'_>> {
    type Output = Result<R>;
    type IntoFuture = BoxFuture<'t, Result<R>>;

    fn into_future(self) -> Self::IntoFuture {
        let client = self.route.on.client();
        let state = self.route.state;
        let work = self.work;
        Box::pin(async move {
            let work = work?;
            telemetry::timed(work.name(), perform(client, &state, &*work)).await
        })
    }
}

async fn perform<R>(client: &tokio_postgres::Client, state: &StoreState, work: &dyn Work<R>) -> Result<R> {
    let statements = Statements::new(state.options.install()?.schema);
    let mut cx = Context::new(Executor::joined(client, &statements), state.options.inputs());
    let output = work.on_postgres(&mut cx).await?;
    // We will not see this transaction commit, so its wakes must be part of it.
    let wakes = SendWakes(std::mem::take(&mut cx.effects.wakes));
    if !wakes.0.is_empty() {
        wakes.boxed(&mut cx).await?;
    }
    Ok(output)
}
