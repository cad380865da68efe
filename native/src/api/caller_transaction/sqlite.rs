//! The store's writes on a connection that the caller owns, with no runtime and no threads.

use std::time::Instant;

use quaystore_core::Access;
use rusqlite::Connection;

use crate::{
    Result,
    api::call::{Call, Join, sealed::Sealed},
    backend::executors::sqlite::{context, in_savepoint, in_transaction},
    runtime::telemetry,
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
        let work = self.work?;
        let started = Instant::now();
        let (connection, must_join) = self.route.on.connection();
        let run = || work.on_sqlite(&mut context(connection, &self.route.state.options));
        let result = match work.access() {
            _ if must_join || !connection.is_autocommit() => in_savepoint(connection, run),
            Access::Read => in_transaction(connection, "BEGIN", run),
            Access::LookFirst | Access::Write => in_transaction(connection, "BEGIN IMMEDIATE", run),
        };
        telemetry::operation(work.name(), started, result.as_ref().err());
        result
    }
}
