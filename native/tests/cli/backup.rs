//! `backup`.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use quaystore::rusqlite::Connection;

use crate::support::{Ran, Sandbox};

/// One with more pages than a step copies.
fn large() -> Sandbox {
    let sandbox = Sandbox::with_jobs("1");
    let tables = "CREATE TABLE first (n); INSERT INTO first (rowid, n) VALUES (7, 0);
                  CREATE TABLE filler AS SELECT zeroblob(20000000); CREATE TABLE last AS SELECT 0 AS n";
    Connection::open(&sandbox.db).unwrap().execute_batch(tables).unwrap();
    sandbox
}

#[test]
fn a_copy_of_a_live_file_is_one_snapshot() {
    let (sandbox, done) = (large(), AtomicBool::new(false));
    let writer = Connection::open(&sandbox.db).unwrap();
    let both = "BEGIN IMMEDIATE; UPDATE first SET n = n + 1; UPDATE last SET n = n + 1; COMMIT";
    writer.execute_batch(both).unwrap();
    let ran = std::thread::scope(|scope| {
        let done = &done;
        scope.spawn(move || {
            while !done.load(SeqCst) {
                writer.execute_batch(both).unwrap();
            }
        });
        let ran = sandbox.run("backup copy.db");
        done.store(true, SeqCst);
        ran
    });
    ran.ok();
    assert!(sandbox.files().iter().all(|name| name.starts_with("app.db") || name == "copy.db"));
    assert_eq!(sandbox.json("--db copy.db jobs q --json").len(), 1);
    let check = "SELECT first.n = last.n AND first.n > 0 AND first.rowid = 7 AND integrity_check = 'ok'
                 FROM first, last, pragma_integrity_check";
    assert!(
        Connection::open(sandbox.path("copy.db")).unwrap().query_row(check, [], |row| row.get::<_, bool>(0)).unwrap()
    );
}

#[test]
fn nothing_is_overwritten() {
    let sandbox = Sandbox::with_jobs("1");
    sandbox.touch("taken.db");
    sandbox.touch("old.db-wal");
    for target in ["taken.db", "app.db", "old.db"] {
        sandbox.run(&format!("backup {target}")).fails(1, "exists");
    }
    sandbox.run("backup nowhere/copy.db").fails(1, "folder does not exist");
    assert_eq!(sandbox.files(), ["app.db", "old.db-wal", "taken.db"]);
    assert_eq!(sandbox.read("taken.db"), "");
}

#[test]
fn running_out_of_room_leaves_no_file() {
    let sandbox = large();
    let line = "trap '' XFSZ; ulimit -f 2000; exec quaystore backup copy.db";
    Ran::of(sandbox.program("sh").args(["-c", line])).fails(1, "cannot back up");
    assert_eq!(sandbox.files(), ["app.db"]);
}
