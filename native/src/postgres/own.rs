//! The store's writes inside a transaction that the caller began with tokio-postgres.

use futures_util::future::BoxFuture;
use quaystore_core::{Context, notify::SendWakes};

use super::{Executor, executor::Statements};
use crate::{
    Call, Join, Result,
    call::sealed::Sealed,
    engine::{Sendable, Shared, Work},
    telemetry,
};

impl Sealed for tokio_postgres::Transaction<'_> {}
impl Join for tokio_postgres::Transaction<'_> {}

impl<'t, R: Send + 'static> IntoFuture for Call<R, &'t tokio_postgres::Transaction<'_>> {
    type Output = Result<R>;
    type IntoFuture = BoxFuture<'t, Result<R>>;

    fn into_future(self) -> Self::IntoFuture {
        let (client, shared, work) = (self.via.on.client(), self.via.shared, self.work);
        Box::pin(async move {
            let work = work?;
            telemetry::timed(work.name(), perform(client, &shared, &*work)).await
        })
    }
}

async fn perform<R>(client: &tokio_postgres::Client, shared: &Shared, work: &dyn Work<R>) -> Result<R> {
    let statements = Statements::new(shared.options.install()?.schema);
    let mut cx = Context::new(Executor::joined(client, &statements), shared.options.inputs());
    let output = work.on_postgres(&mut cx).await?;
    // We will not see this transaction commit, so its wakes must be part of it.
    let wakes = SendWakes(std::mem::take(&mut cx.effects.wakes));
    if !wakes.0.is_empty() {
        wakes.boxed(&mut cx).await?;
    }
    Ok(output)
}
