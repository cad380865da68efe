//! What is known of a job besides its row, and what is kept once it has ended.
//!
//! | File | Does |
//! |---|---|
//! | `notes.rs` | the side table of a job's meta, progress and failures, and its cleaning up |
//! | `meta.rs`, `failures.rs` | write one kind of note each |
//! | `history.rs` | keeps the jobs that have ended |
//!
//! `lifecycle/progress.rs` writes the third kind of note, and `search/records.rs` reads it all.
//!
//! None of it is in the jobs table, which version 0.1 shares. Where the additions are missing, nothing is written.

pub(super) mod failures;
pub(super) mod history;
pub(super) mod meta;
pub(super) mod notes;

pub use meta::Meta;
