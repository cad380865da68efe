//! The native crate's tests, on real files, processes and servers. Run them with `make test`.

mod batches;
mod contract;
mod controls;
mod faults;
mod files;
mod formats;
mod fuzz;
mod ids;
mod isolation;
mod manual {
    include!(concat!(env!("OUT_DIR"), "/manual.rs"));
}
mod postgres_bounds;
mod postgres_connections;
mod postgres_plans;
mod postgres_races;
mod postgres_shared_enqueues;
mod postgres_sqlx;
mod record;
mod recovery;
mod sql_api;
mod telemetry;
mod transactions;
mod upgrades;
mod wakes;
mod watcher;
mod workers;
mod workflows;

use quaystore_tests::{database::Database, process::Process};

/// Another process, which has opened the database.
async fn actor(db: &Database) -> Process {
    let mut actor = unopened_actor(&db.direct);
    assert_eq!(actor.ask("open").await, "\"ok\"");
    actor
}

fn unopened_actor(location: &str) -> Process {
    Process::start(env!("CARGO_BIN_EXE_actor"), &[location])
}
