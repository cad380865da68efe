//! The bindings under the npm package: the core's operations, a bundled SQLite, and a VFS over files
//! that JavaScript supplies. The public API is the TypeScript in `js/`.
//!
//! Requests and replies cross as JSON text, which is several times faster than building objects, and
//! lets a browser tab send the same request to another. Nothing here calls a user's code.

#![cfg(target_family = "wasm")]
#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod args;
mod bundled;
mod call;
mod database;
mod failure;
mod frames;
mod planner;
mod renewal;
mod requests;
mod settings;
mod vfs;
