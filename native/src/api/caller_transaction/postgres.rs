//! The store's writes inside a transaction that the caller began with tokio-postgres.

use futures_util::future::BoxFuture;
use quaystore_core::postgres::{Mode, Place};

use crate::{
    Result,
    api::call::{Call, Join, sealed::Sealed},
    backend::{
        Work,
        executors::link::{Link, drive},
        in_session,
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
        Box::pin(async move { perform(client, &state, work?).await })
    }
}

pub(super) async fn perform<R: Send + 'static>(
    link: &dyn Link,
    state: &StoreState,
    work: Box<dyn Work<R>>,
) -> Result<R> {
    telemetry::timed(work.name(), async {
        let setup = state.postgres_setup(Mode::Borrowed)?;
        let rules = in_session(&*work, state.options.inputs());
        let (result, _) = drive(link, &setup, Place::ForeignTransaction, None, rules).await;
        Ok(result?.0)
    })
    .await
}
