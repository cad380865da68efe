//! The Postgres backend: a pool for calls, one connection that listens, and a task that sends wakes.
//!
//! `driver.rs` says what it needs of a driver. `own_pool.rs` supplies that with tokio-postgres, and `sqlx_pool.rs`
//! with the application's sqlx pool.

mod backend;
mod database;
mod driver;
mod enqueues;
mod environment;
mod listen;
mod own_pool;
mod pooled_connection;
mod pooler;
mod server;
#[cfg(feature = "sqlx")]
mod sqlx_pool;
mod tls;
mod transaction;
mod wakes;

pub(super) use backend::Postgres;
pub(super) use transaction::Transaction;
