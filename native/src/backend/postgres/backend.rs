//! An open Postgres database, and the tasks that run beside it.

use std::sync::{Arc, Weak};

use quaystore_core::{
    Effects,
    postgres::{self, Mode, Opened},
};
use tokio_util::task::TaskTracker;

use super::{
    database::Database,
    driver::{ListenTo, Pool},
    enqueues, listen, own_pool,
    transaction::Transaction,
    url::Server,
    wakes,
};
use crate::{
    Error, Result,
    backend::work::{Mapped, Work},
    runtime::{StoreState, listeners::Inbox},
};

pub(crate) struct Postgres {
    database: Arc<Database>,
    listens: bool,
    tasks: TaskTracker,
}

impl Postgres {
    pub(crate) async fn open(url: &str, state: &Arc<StoreState>) -> Result<Self> {
        let server = Server::parse(url, &state.options)?;
        let mode = if state.options.transaction_pooler || server.behind_pooler { Mode::Pooled } else { Mode::Own };
        let setup = state.postgres_setup(mode)?;
        let pool = own_pool::pool(server.clone(), &state.options, &setup)?;
        Self::start(pool, Box::new(server), mode, state).await
    }

    #[cfg(feature = "sqlx")]
    pub(crate) async fn open_sqlx(pool: sqlx::PgPool, state: &Arc<StoreState>) -> Result<Self> {
        let mode = if state.options.transaction_pooler { Mode::Pooled } else { Mode::Borrowed };
        let borrowed = super::sqlx_pool::SqlxPool::new(pool.clone(), state.options.lock_timeout);
        Self::start(Box::new(borrowed), Box::new(pool), mode, state).await
    }

    async fn start(
        pool: Box<dyn Pool>,
        server: Box<dyn ListenTo>,
        mode: Mode,
        state: &Arc<StoreState>,
    ) -> Result<Self> {
        let options = &state.options;
        let listen_to: Option<Box<dyn ListenTo>> = match &options.listen_url {
            Some(url) => Some(Box::new(Server::parse(url, options)?)),
            None => (mode != Mode::Pooled).then_some(server),
        };
        let database = Arc::new(Database::new(pool, state.postgres_setup(mode)?, state));
        let opening = database.alone(None, |mut session| {
            Box::pin(async move { postgres::open(&mut session, options.migrate, options.inputs()).await })
        });
        let Opened { format, refusal } = opening.await?;
        if let Some(refusal) = refusal {
            options.go_on_unmigrated(refusal)?;
        }
        options.opened(format)?;

        let backend = Self { database: database.clone(), listens: listen_to.is_some(), tasks: TaskTracker::new() };
        match listen_to {
            Some(server) => backend.tasks.spawn(listen::start(server, database.clone()).await?),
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
