//! The SQLite engine. Its connections live on threads of their own, so the runtime never blocks.
//!
//! | Thread | Does |
//! |---|---|
//! | writer | every write, sharing one commit among those that wait together |
//! | reader | reads, which so never wait behind a transaction |
//! | watcher | notices other connections' commits |
//!
//! An in-memory database has only the writer.

mod backend;
mod backup;
mod busy;
mod connect;
mod feed;
#[cfg(unix)]
mod fence;
mod mailbox;
mod owner;
mod session;
mod task;
mod threads;
mod transaction;
mod watcher;

pub(super) use backend::Sqlite;
pub(crate) use connect::install;
pub(super) use transaction::Transaction;
