//! The bindings under the npm package. With the feature `sqlite` they are the core's operations, a bundled SQLite, and
//! a VFS over files that JavaScript supplies. With `postgres` they are the same operations as steps for a driver of
//! JavaScript's. The public API is the TypeScript in `js/`.
//!
//! `convert.rs` says how values cross. Nothing here calls a user's code.

#![cfg(target_family = "wasm")]
#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[cfg(feature = "sqlite")]
mod bundled;
#[cfg(feature = "sqlite")]
mod call;
mod convert;
mod dashboard;
#[cfg(feature = "sqlite")]
mod database;
mod failure;
#[cfg(feature = "sqlite")]
mod files;
#[cfg(feature = "sqlite")]
mod frames;
#[cfg(feature = "postgres")]
mod postgres;
mod process;
mod renewal;
mod replay;
mod reply;
mod requests;
mod search;
mod settings;
#[cfg(feature = "sqlite")]
mod vfs;
mod work;
mod worker;
mod workflows;
mod zones;
