//! The rules and the SQL of quaystore, written once for every engine and host.
//!
//! Each thing a store can do is an [`Operation`]: a value whose arguments were checked when it was
//! built, and which runs over an [`Executor`]. Nothing here does IO, reads a clock, draws a random
//! number or waits. The shells (the `quaystore` crate and the npm package) supply those.
//!
//! This crate is an internal part of those two and promises no stable API, except for the types that
//! the `quaystore` crate exports.

#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]
// `Send` is left off the traits so that JavaScript hosts can implement them.
#![allow(async_fn_in_trait)]

pub mod args;
mod clock_fault;
pub mod dashboard;
pub mod due;
mod error;
mod exec;
pub mod file;
pub mod limits;
pub mod lock;
pub mod monitoring;
mod name;
pub mod notify;
pub mod number;
mod payload;
pub mod postgres;
mod process;
pub mod queue;
pub mod rate;
pub mod receipt;
mod renewal;
pub mod schedule;
pub mod schema;
mod sort;
pub mod sql;
pub mod stats;
pub mod stream;
pub mod time;
pub mod timing;
pub mod worker;
pub mod workflow;

pub use error::{Error, ErrorCode, Result};
pub use exec::{
    Access, Context, Effects, Event, EventKind, Executor, Inputs, Operation, Progress, ReservedIds, Topic, ZoneOffset,
    run_ready,
};
pub use name::Name;
pub use payload::{DEFAULT_MAX_PAYLOAD_BYTES, ErrorText, Payload};
pub use process::Process;
pub use renewal::Renewal;
