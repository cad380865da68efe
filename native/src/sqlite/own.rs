//! The store's writes on a connection that the caller owns, with no runtime and no threads.

use std::{sync::Arc, time::Instant};

use quaystore_core::{Access, Name};
use rusqlite::Connection;
use serde::Serialize;

use super::{
    connect,
    executor::{context, in_savepoint, in_transaction},
};
use crate::{
    Call, Join, Queue, Result, Store, StoreBuilder, Stream,
    call::{Via, sealed::Sealed},
    engine::Shared,
    telemetry,
};

/// A `rusqlite` connection, transaction or savepoint.
pub trait OwnConnection: Join {
    /// The connection, and whether it should be inside a transaction.
    fn connection(&self) -> (&Connection, bool);
}

macro_rules! own_connection {
    ($($type:ty => $in_transaction:literal),+) => {
        $(impl Sealed for $type {}
        impl Join for $type {}
        impl OwnConnection for $type {
            fn connection(&self) -> (&Connection, bool) {
                (self, $in_transaction)
            }
        })+
    };
}

own_connection!(Connection => false, rusqlite::Transaction<'_> => true, rusqlite::Savepoint<'_> => true);

impl<R, Tx: OwnConnection> Call<R, &Tx> {
    /// Makes the call on your own connection, at once and with no runtime. It joins the transaction
    /// that is open there, or else commits by itself. Workers are woken by their stores' watchers.
    pub fn run(self) -> Result<R> {
        let (work, started) = (self.work?, Instant::now());
        let (connection, must_join) = self.via.on.connection();
        let run = || work.on_sqlite(&mut context(connection, &self.via.shared.options));
        let result = match work.access() {
            _ if must_join || !connection.is_autocommit() => in_savepoint(connection, run),
            Access::Read => in_transaction(connection, "BEGIN", run),
            Access::LookFirst | Access::Write => in_transaction(connection, "BEGIN IMMEDIATE", run),
        };
        telemetry::operation(work.name(), started, result.as_ref().err());
        result
    }
}

/// The source of handles for a program that has its own `rusqlite` connection and no runtime. Use
/// them [`within`](Queue::within) that connection or its transactions.
///
/// ```
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let mut connection = quaystore::rusqlite::Connection::open_in_memory()?;
/// let emails = quaystore::Store::attach(&connection)?.queue::<String>("emails")?;
///
/// let tx = connection.transaction()?;
/// let id = emails.within(&tx).enqueue(&"hello".to_owned()).priority(5).run()?;
/// tx.commit()?;
/// assert!(emails.within(&connection).get(id).run()?.is_some());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Attached(Arc<Shared>);

impl Store {
    /// Installs or migrates quaystore's tables through your own connection, whose settings it leaves alone.
    pub fn attach(connection: &Connection) -> Result<Attached> {
        Self::builder().attach(connection)
    }
}

impl StoreBuilder {
    /// [Attaches](Store::attach) with these options. The clock, the payload limit and `migrate` apply.
    pub fn attach(self, connection: &Connection) -> Result<Attached> {
        let options = self.checked()?;
        connect::install(connection, &options)?;
        Ok(Attached(Shared::new(options)))
    }
}

impl Attached {
    /// As [`Store::queue`].
    pub fn queue<T>(&self, name: &str) -> Result<Queue<T, Self>> {
        Queue::new(self.via(), Name::new("queue name", name)?)
    }

    /// As [`Store::outbox`].
    pub fn outbox<T>(&self, name: &str) -> Result<Queue<T, Self>> {
        Queue::new(self.via(), Name::outbox(name)?)
    }

    /// As [`Store::stream`].
    pub fn stream<T>(&self, name: &str) -> Result<Stream<T, Self>> {
        Stream::new(self.via(), name)
    }

    /// As [`Store::notify_within`].
    pub fn notify_within<'t, Tx: Join, P: Serialize + ?Sized>(
        &self,
        tx: &'t Tx,
        channel: &str,
        payload: &P,
    ) -> Call<(), &'t Tx> {
        self.via().within(tx).notify(channel, payload)
    }

    fn via(&self) -> Via<Self> {
        Via { shared: self.0.clone(), on: self.clone() }
    }
}
