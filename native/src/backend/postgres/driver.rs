//! What the backend needs of a driver.

use futures_util::future::BoxFuture;

use crate::{Error, ErrorCode, Result, Row, backend::executors::link::Link, runtime::value::CallerSql};

/// What a connection is taken for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// One of the store's own operations, which is soon over, and may be a heartbeat.
    Operation,
    /// A caller's transaction.
    Transaction,
}

pub(super) trait Pool: Send + Sync {
    fn most_connections(&self) -> usize;

    /// Waits up to the lock timeout for one to come free.
    fn take(&self, purpose: Purpose) -> BoxFuture<'_, Result<Box<dyn Connection>>>;

    /// What made one connection go silent has probably done the same to the others.
    fn drop_idle_connections(&self);

    /// Closes the connections that are the store's own.
    fn close(&self);
}

/// Dropping it gives it back to its pool.
pub(super) trait Connection: Link {
    fn execute(&self, sql: CallerSql) -> BoxFuture<'_, Result<u64>>;

    fn query(&self, sql: CallerSql) -> BoxFuture<'_, Result<Vec<Row>>>;

    fn close(self: Box<Self>);
}

/// Where the listening connection goes.
pub(super) trait ListenTo: Send + Sync {
    /// What its connections call themselves.
    fn application_name(&self) -> &str;

    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Listening>>>;
}

/// Is given the text of each message that comes.
pub(super) type Hear<'a> = &'a (dyn Fn(&str) + Sync);

pub(super) trait Listening: Send {
    /// Waits for one message. Cancel-safe.
    fn hear_next<'a>(&'a mut self, hear: Hear<'a>) -> BoxFuture<'a, Result<()>>;

    /// Runs a statement and gives its first value. It hears the messages that come before the answer.
    fn ask<'a>(&'a mut self, sql: &'a str, hear: Hear<'a>) -> BoxFuture<'a, Result<Option<String>>>;
}

pub(super) fn listener_is_silent() -> Error {
    Error::new(ErrorCode::Database, "Postgres does not answer on the listening connection")
}

pub(super) fn listener_was_closed() -> Error {
    Error::new(ErrorCode::Database, "Postgres closed the listening connection")
}
