//! An open Postgres database, and the tasks that run beside it.

use std::sync::{Arc, Weak};

use quaystore_core::Event;
use tokio_util::task::TaskTracker;

use super::{database::Database, listen, transaction::Transaction, url::Server, wakes};
use crate::{
    Error, Result,
    backend::work::{Work, work},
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
        database.perform(&*work(install, |()| ())).await?;

        let backend = Self { database: database.clone(), listens: listen_to.is_some(), tasks: TaskTracker::new() };
        match listen_to {
            Some(server) => backend.tasks.spawn(listen::start(server, database.clone()).await?),
            None => backend.tasks.spawn(listen::poll_instead(state.clone())),
        };
        backend.tasks.spawn(wakes::send_until_closed(database));
        backend.tasks.close();
        Ok(backend)
    }

    pub(crate) async fn perform<R>(&self, work: Box<dyn Work<R>>) -> Result<(R, Vec<Event>)> {
        self.database.refuse_if_closed()?;
        let (output, effects) = self.database.perform_in_time(&*work).await?;
        Ok((output, self.database.committed(effects)))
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
