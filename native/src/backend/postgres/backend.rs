//! An open Postgres database, and the tasks that run beside it.

use std::sync::{Arc, Weak};

use quaystore_core::{
    Effects,
    postgres::{self, Mode, Opened, Setup},
};
use tokio_util::task::TaskTracker;

use super::{
    database::Database,
    driver::{ListenTo, Listening, Pool},
    enqueues, listen, own_pool, pooler,
    server::Server,
    transaction::Transaction,
    wakes,
};
use crate::{
    Error, Result,
    backend::work::{Mapped, Work},
    runtime::{StoreState, listeners::Inbox, telemetry},
};

pub(crate) struct Postgres {
    database: Arc<Database>,
    listens: bool,
    tasks: TaskTracker,
}

/// A connection that can listen, and where to get another.
struct OwnSession {
    server: Box<dyn ListenTo>,
    connection: Box<dyn Listening>,
}

/// Gives `None` behind a transaction pooler, whether that was mentioned or is found.
async fn own_session(
    server: Box<dyn ListenTo>,
    is_behind_pooler: bool,
    state: &StoreState,
) -> Result<Option<OwnSession>> {
    if is_behind_pooler {
        return Ok(None);
    }
    let connection = pooler::own_session(&*server).await?;
    if connection.is_none() && state.options.listen_url.is_none() {
        telemetry::report([postgres::found_pooler()]);
    }
    Ok(connection.map(|connection| OwnSession { server, connection }))
}

impl Postgres {
    pub(crate) async fn open(location: &str, state: &Arc<StoreState>) -> Result<Self> {
        let server = Server::at(location, &state.options)?;
        let is_behind_pooler = state.options.transaction_pooler || server.address.is_behind_pooler;
        let own = own_session(Box::new(server.clone()), is_behind_pooler, state).await?;
        let setup = state.postgres_setup(if own.is_some() { Mode::Own } else { Mode::Pooled })?;
        Self::start(own_pool::pool(server, &state.options, &setup)?, own, setup, state).await
    }

    #[cfg(feature = "sqlx")]
    pub(crate) async fn open_sqlx(pool: sqlx::PgPool, state: &Arc<StoreState>) -> Result<Self> {
        use super::sqlx_pool::{BesidePool, SqlxPool};
        let own = own_session(Box::new(BesidePool::new(pool.clone())), state.options.transaction_pooler, state).await?;
        let setup = state.postgres_setup(if own.is_some() { Mode::Borrowed } else { Mode::Pooled })?;
        Self::start(Box::new(SqlxPool::new(pool, state.options.lock_timeout)), own, setup, state).await
    }

    async fn start(
        pool: Box<dyn Pool>,
        own: Option<OwnSession>,
        setup: Arc<Setup>,
        state: &Arc<StoreState>,
    ) -> Result<Self> {
        let options = &state.options;
        let listen_on = match &options.listen_url {
            Some(location) => {
                let server: Box<dyn ListenTo> = Box::new(Server::at(location, options)?);
                Some(OwnSession { connection: server.connect().await?, server })
            }
            None => own,
        };
        let database = Arc::new(Database::new(pool, setup, state));
        let opening = database.alone(None, |mut session| {
            Box::pin(async move { postgres::open(&mut session, options.migrate, options.inputs()).await })
        });
        let Opened { format, refusal } = opening.await?;
        if let Some(refusal) = refusal {
            options.go_on_unmigrated(refusal)?;
        }
        options.opened(format)?;

        let backend = Self { database: database.clone(), listens: listen_on.is_some(), tasks: TaskTracker::new() };
        match listen_on {
            Some(own) => backend.tasks.spawn(listen::start(own.server, own.connection, database.clone()).await?),
            None => backend.tasks.spawn(listen::poll_instead(state.clone())),
        };
        backend.tasks.spawn(wakes::send_until_closed(database));
        backend.tasks.close();
        Ok(backend)
    }

    pub(crate) async fn perform<R: Send + 'static>(&self, mut work: Box<dyn Work<R>>) -> Result<(R, Effects)> {
        self.database.refuse_if_closed()?;
        if let Some(Mapped { operation, map }) = work.take_shareable() {
            return Ok((map(enqueues::enqueue(&self.database, operation).await?), Effects::default()));
        }
        let (output, mut effects) = self.database.perform(&*work).await?;
        self.database.wake(std::mem::take(&mut effects.wakes));
        Ok((output, effects))
    }

    pub(crate) async fn begin(&self) -> Result<Transaction> {
        self.database.refuse_if_closed()?;
        Transaction::begin(self.database.clone()).await
    }

    pub(crate) async fn listen(&self, inbox: Weak<Inbox>) -> Result<()> {
        if !self.listens {
            return Err(Error::invalid(
                "LISTEN does not work through a transaction pooler; set listen_url to a direct URL",
            ));
        }
        listen::join(&self.database, inbox).await
    }

    pub(crate) async fn close(&self) {
        self.tasks.wait().await;
    }
}
