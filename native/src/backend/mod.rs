//! The IO: SQLite's threads and Postgres's connections. It decides nothing about jobs.
//!
//! | Where | What |
//! |---|---|
//! | `either.rs` | the choice of engine, which is all that `api` sees of the two |
//! | `sqlite/`, `postgres/` | connections, transactions and wakes |
//! | `work.rs` | a core operation in a form that either engine can run |
//! | `executors/` | one core statement on one driver |

mod either;
pub(crate) mod executors;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;
mod work;

pub use either::is_postgres;
pub(crate) use either::{Backend, OpenTransaction};
#[cfg(feature = "sqlite")]
pub(crate) use sqlite::install as install_on_sqlite;
#[cfg(feature = "postgres")]
pub(crate) use work::in_session;
pub(crate) use work::{Resumed, Sendable, Work, work};
