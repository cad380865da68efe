//! The one connection that listens, for wakes and notifications alike.
//!
//! It is pinged, so a path that has gone silent is noticed within [`PING_EVERY_MS`] plus [`ANSWER_WITHIN_MS`].
//! After a reconnect every waiter looks again, and every listener is told that it may have missed some.

use std::sync::{Arc, Weak};

use futures_util::FutureExt;
use quaystore_core::{
    Topic,
    notify::Notification,
    postgres::{ANSWER_WITHIN_MS, PING_EVERY_MS, POLL_WITHOUT_LISTEN_MS, listen_sql},
    timing,
};
use tokio::{
    sync::{mpsc, oneshot},
    time::{sleep, timeout},
};

use super::{
    database::{Database, Joiner},
    driver::{ListenTo, Listening, listener_is_silent},
};
use crate::{
    Error, Result,
    runtime::{
        StoreState, clock,
        listeners::Inbox,
        telemetry::{self, TARGET},
    },
};

struct ListenConnection {
    connection: Box<dyn Listening>,
    state: Arc<StoreState>,
}

/// Listens on `first`, and gives the task that goes on listening until the store closes.
pub(super) async fn start(
    server: Box<dyn ListenTo>,
    first: Box<dyn Listening>,
    database: Arc<Database>,
) -> Result<impl Future<Output = ()>> {
    let first = match ListenConnection::on(first, &database).await {
        // A standby refuses to listen. The store opens all the same, and listens once there is a primary.
        Err(error) if error.is_read_only() => None,
        listening => Some(listening?),
    };
    let (joiners, mut joining) = mpsc::unbounded_channel();
    database.joiners.get_or_init(|| joiners);
    let closed = database.state.closed.clone();
    let forever = async move {
        let mut listening = first;
        loop {
            if let Some(mut connection) = listening.take() {
                telemetry::survived("listen", &connection.serve(&mut joining).await);
                database.pool.drop_idle_connections();
            }
            listening = Some(ListenConnection::reconnect(&*server, &database).await);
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
        Err(_) => Err(listener_is_silent()),
    }
}

/// Stands in for the connection behind a transaction pooler.
pub(super) async fn poll_instead(state: Arc<StoreState>) {
    let interval = state.options.poll_interval.unwrap_or(clock::duration(POLL_WITHOUT_LISTEN_MS));
    while state.closed.run_until_cancelled(sleep(interval)).await.is_some() {
        state.hub.wake_all();
    }
}

impl ListenConnection {
    async fn connect(server: &dyn ListenTo, database: &Database) -> Result<Self> {
        Self::on(server.connect().await?, database).await
    }

    async fn on(connection: Box<dyn Listening>, database: &Database) -> Result<Self> {
        let mut listening = Self { connection, state: database.state.clone() };
        listening.ask(&listen_sql(&database.setup.schema, true)).await?;
        Ok(listening)
    }

    async fn reconnect(server: &dyn ListenTo, database: &Database) -> Self {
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
        let every = clock::duration(PING_EVERY_MS);
        let mut ping = tokio::time::interval_at(tokio::time::Instant::now() + every, every);
        let state = self.state.clone();
        let hear = |message: &str| deliver(&state, message);
        loop {
            let result = tokio::select! {
                heard = self.connection.hear_next(&hear) => heard,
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

    async fn ask(&mut self, sql: &str) -> Result<()> {
        let hear = |message: &str| deliver(&self.state, message);
        let answer = timeout(clock::duration(ANSWER_WITHIN_MS), self.connection.ask(sql, &hear));
        answer.await.map_err(|_| listener_is_silent())?.map(drop)
    }
}

fn deliver(state: &StoreState, message: &str) {
    match Notification::decode(message) {
        Some(notification) => state.listeners.deliver(notification),
        None => Topic::decode(message).iter().for_each(|topic| state.hub.wake(topic)),
    }
}
