//! The public types. They check and convert their arguments, and hand an operation of the core's to the backend.
//!
//! `store.rs` knows none of the others. Each feature adds its own methods to `Store`, in its own file.

// `builder` and `store` come first, so that the documentation of `Store` starts with opening and closing.
pub(crate) mod builder;

pub(crate) mod store;

#[cfg(feature = "sqlite")]
pub(crate) mod attached;
pub(crate) mod call;
mod call_builder;
pub(crate) mod caller_transaction;
#[cfg(feature = "dashboard")]
pub(crate) mod dashboard;
pub(crate) mod due;
pub(crate) mod lock;
pub(crate) mod notify;
pub(crate) mod queue;
pub(crate) mod rate;
mod renewal;
pub(crate) mod schedule;
pub(crate) mod stats;
pub(crate) mod stream;
pub(crate) mod subscription;
pub(crate) mod transaction;
pub(crate) mod worker;
pub(crate) mod workflow;
