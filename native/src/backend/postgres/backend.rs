//! An open Postgres database, and the tasks that run beside it.

use std::sync::{Arc, Weak};

use quaystore_core::{Effects, schema::Install};
use tokio_util::task::TaskTracker;

use super::{database::Database, listen, transaction::Transaction, url::Server, wakes};
use crate::{
    Error, Result,
    backend::{
        executors::postgres::was_answered,
        work::{Work, work},
    },
    runtime::{StoreState, listeners::Inbox},
};

pub(crate) struct Postgres {
    database: Arc<Database>,
    listens: bool,
    tasks: TaskTracker,
}

impl Postgres {
    pub(crate) async fn open(url: &str, state: &Arc<StoreState>) -> Result<Self> {
        let options = &state.options;
        let server = Server::parse(url, options)?;
        let install = options.install()?;
        let behind_pooler = options.transaction_pooler || server.behind_pooler;
        let listen_to = match &options.listen_url {
            Some(url) => Some(Server::parse(url, options)?),
            None => (!behind_pooler).then(|| server.clone()),
        };
        let database = Arc::new(Database::new(server, install.schema.clone(), state, behind_pooler)?);
        let as_it_is = work(Install { schema: install.schema.clone(), migrate: false }, |format| format);
        let (format, _) = match database.perform(&*work(install, |format| format)).await {
            Ok(migrated) => migrated,
            // A server that could not be reached is not tried twice.
            Err(error) if !options.migrate || !was_answered(&error) => return Err(error),
            Err(error) => {
                let unmigrated = database.perform(&*as_it_is).await.map_err(|_| error.clone())?;
                options.go_on_unmigrated(error)?;
                unmigrated
            }
        };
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

    pub(crate) async fn perform<R>(&self, work: Box<dyn Work<R>>) -> Result<(R, Effects)> {
        self.database.refuse_if_closed()?;
        let (output, mut effects) = self.database.perform_in_time(&*work).await?;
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
