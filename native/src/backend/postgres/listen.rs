//! The one connection that listens, for wakes and notifications alike.
//!
//! It is pinged, so a path that has gone silent is noticed within [`PING_EVERY`] plus [`ANSWER_WITHIN`].
//! After a reconnect every waiter looks again, and every listener is told that it may have missed some.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::{FutureExt, StreamExt, stream::BoxStream};
use quaystore_core::{Topic, notify::Notification, timing};
use tokio::{
    sync::{mpsc, oneshot},
    time::{sleep, timeout},
};
use tokio_postgres::{AsyncMessage, Client};

use super::{
    database::{Database, Joiner},
    url::Server,
};
use crate::{
    Error, ErrorCode, Result,
    backend::executors::postgres::failure,
    runtime::{
        StoreState, clock,
        listeners::Inbox,
        telemetry::{self, TARGET},
    },
};

const PING_EVERY: Duration = Duration::from_secs(5);
const ANSWER_WITHIN: Duration = Duration::from_secs(5);
const POLL_BEHIND_POOLER: Duration = Duration::from_millis(250);

struct Listening {
    client: Client,
    messages: BoxStream<'static, Result<AsyncMessage, tokio_postgres::Error>>,
    state: Arc<StoreState>,
}

/// Connects, and gives the task that listens until the store closes.
pub(super) async fn start(server: Server, database: Arc<Database>) -> Result<impl Future<Output = ()>> {
    let mut listening = Listening::connect(&server, &database).await?;
    let (joiners, mut joining) = mpsc::unbounded_channel();
    database.joiners.get_or_init(|| joiners);
    let closed = database.state.closed.clone();
    let forever = async move {
        loop {
            telemetry::survived("listen", &listening.serve(&mut joining).await);
            database.drop_idle_connections();
            listening = Listening::reconnect(&server, &database).await;
            tracing::info!(target: TARGET, event = "reconnected");
            database.state.hub.wake_all();
            database.state.listeners.tell_all_missed();
        }
    };
    Ok(closed.run_until_cancelled_owned(forever).map(|_: Option<()>| ()))
}

/// Adds a listener, once everything committed so far has gone to the others.
pub(super) async fn join(database: &Database, inbox: Weak<Inbox>) -> Result<()> {
    let (reply, joined) = oneshot::channel();
    database.joiners.get().map(|joiners| joiners.send((inbox, reply)));
    match timeout(database.state.options.query_timeout, joined).await {
        Ok(joined) => joined.map_err(|_| Error::closed()),
        Err(_) => Err(silent()),
    }
}

/// Stands in for the connection behind a transaction pooler.
pub(super) async fn poll_instead(state: Arc<StoreState>) {
    let interval = state.options.poll_interval.unwrap_or(POLL_BEHIND_POOLER);
    while state.closed.run_until_cancelled(sleep(interval)).await.is_some() {
        state.hub.wake_all();
    }
}

fn silent() -> Error {
    Error::new(ErrorCode::Database, "Postgres does not answer on the listening connection")
}

impl Listening {
    async fn connect(server: &Server, database: &Database) -> Result<Self> {
        let connected = timeout(server.connect_timeout(), server.config.connect(server.tls.clone())).await;
        let (client, mut connection) = connected.map_err(|_| silent())?.map_err(failure)?;
        let messages = futures_util::stream::poll_fn(move |cx| connection.poll_message(cx)).boxed();
        let mut listening = Self { client, messages, state: database.state.clone() };
        listening.ask(&format!("LISTEN {}", database.statements.schema.identifier())).await?;
        Ok(listening)
    }

    async fn reconnect(server: &Server, database: &Database) -> Self {
        let mut failures = 1;
        loop {
            sleep(clock::duration(timing::after_failures_ms(failures))).await;
            match Self::connect(server, database).await {
                Ok(listening) => return listening,
                Err(error) => telemetry::survived("listen", &error),
            }
            failures += 1;
        }
    }

    /// Gives the error that ended the connection.
    async fn serve(&mut self, joining: &mut mpsc::UnboundedReceiver<Joiner>) -> Error {
        let mut ping = tokio::time::interval_at(tokio::time::Instant::now() + PING_EVERY, PING_EVERY);
        loop {
            let result = tokio::select! {
                message = self.messages.next() => deliver(&self.state, message),
                _ = ping.tick() => self.ask("").await,
                Some((inbox, reply)) = joining.recv() => {
                    // The server sends what is pending before it answers. If it does not answer,
                    // the listener is still added, and is told after the reconnect what it missed.
                    let caught_up = self.ask("").await;
                    self.state.listeners.add(&inbox);
                    let _ = reply.send(());
                    caught_up
                }
            };
            if let Err(error) = result {
                return error;
            }
        }
    }

    /// Runs a statement, delivering messages meanwhile: reading them is what drives the connection.
    async fn ask(&mut self, sql: &str) -> Result<()> {
        let mut answer = std::pin::pin!(timeout(ANSWER_WITHIN, self.client.batch_execute(sql)));
        loop {
            tokio::select! {
                biased;
                message = self.messages.next() => deliver(&self.state, message)?,
                answered = &mut answer => return answered.map_err(|_| silent())?.map_err(failure),
            }
        }
    }
}

fn deliver(state: &StoreState, message: Option<Result<AsyncMessage, tokio_postgres::Error>>) -> Result<()> {
    let message = message.ok_or_else(|| Error::new(ErrorCode::Database, "Postgres closed the listening connection"))?;
    if let AsyncMessage::Notification(sent) = message.map_err(failure)? {
        match Notification::decode(sent.payload()) {
            Some(notification) => state.listeners.deliver(notification),
            None => Topic::decode(sent.payload()).iter().for_each(|topic| state.hub.wake(topic)),
        }
    }
    Ok(())
}
