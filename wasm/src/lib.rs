//! The bindings under the npm package: the core's operations, a bundled SQLite, and a VFS over files
//! that JavaScript supplies. The public API is the TypeScript in `js/`.
//!
//! `convert.rs` says how values cross. Nothing here calls a user's code.

#![cfg(target_family = "wasm")]
#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod args;
mod bundled;
mod call;
mod convert;
mod database;
mod failure;
mod frames;
mod renewal;
mod requests;
mod settings;
mod vfs;
mod work;
mod worker;
mod zones;
