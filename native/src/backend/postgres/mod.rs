//! The Postgres backend: a pool for calls, one connection that listens, and a task that sends wakes.

mod backend;
mod database;
mod listen;
mod pool;
mod pooled_connection;
mod tls;
mod transaction;
mod unsent_wakes;
mod url;
mod wakes;

pub(super) use backend::Postgres;
pub(super) use transaction::Transaction;
