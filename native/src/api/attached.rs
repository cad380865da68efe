//! A store on a `rusqlite` connection that the caller owns.

use std::sync::Arc;

use quaystore_core::Name;
use rusqlite::Connection;
use serde::Serialize;

use super::{
    builder::StoreBuilder,
    call::{Call, Join, Route},
    queue::Queue,
    store::Store,
    stream::Stream,
    workflow::Workflow,
};
use crate::{Result, backend::install_on_sqlite, runtime::StoreState};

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
pub struct Attached(Arc<StoreState>);

impl Store {
    /// Installs or migrates quaystore's tables through your own connection, whose settings it leaves alone.
    pub fn attach(connection: &Connection) -> Result<Attached> {
        Self::builder().attach(connection)
    }
}

impl StoreBuilder {
    /// [Attaches](Store::attach) with these options. The clock, the payload limit and `migrate` apply.
    pub fn attach(self, connection: &Connection) -> Result<Attached> {
        let options = self.0.checked()?;
        install_on_sqlite(connection, &options)?;
        Ok(Attached(StoreState::new(options)))
    }
}

impl Attached {
    /// As [`Store::queue`].
    pub fn queue<T>(&self, name: &str) -> Result<Queue<T, Self>> {
        Queue::new(self.route(), Name::new("queue name", name)?)
    }

    /// As [`Store::outbox`].
    pub fn outbox<T>(&self, name: &str) -> Result<Queue<T, Self>> {
        Queue::new(self.route(), Name::outbox(name)?)
    }

    /// As [`Store::workflow`].
    pub fn workflow<I, O>(&self, name: &str) -> Result<Workflow<I, O, Self>> {
        Workflow::new(self.route(), name)
    }

    /// As [`Store::stream`].
    pub fn stream<T>(&self, name: &str) -> Result<Stream<T, Self>> {
        Stream::new(self.route(), name)
    }

    /// As [`Store::notify_within`].
    pub fn notify_within<'t, Tx: Join, P: Serialize + ?Sized>(
        &self,
        tx: &'t Tx,
        channel: &str,
        payload: &P,
    ) -> Call<(), &'t Tx> {
        self.route().within(tx).notify(channel, payload)
    }

    fn route(&self) -> Route<Self> {
        Route { state: self.0.clone(), on: self.clone() }
    }
}
