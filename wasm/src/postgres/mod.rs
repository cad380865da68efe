//! The core's rules for Postgres, for the TypeScript that holds the connections.

mod address;
mod operation;
mod sessions;
mod steps;
mod words;
