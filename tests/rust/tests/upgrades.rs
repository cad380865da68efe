//! A database that lacks this version's additions, and one that changes under a running store.

use std::time::{Duration, SystemTime};

use quaystore::{ErrorCode, JobFilter, ManualClock, PermanentError, Store};
use quaystore_tests::{database::Database, ms, on};

on!([File Postgres]:
    a_database_without_the_additions_serves_and_is_noticed_to_get_them,
    what_needs_the_additions_says_how_to_migrate_and_changes_nothing,
    a_running_store_notices_a_newer_format,
    a_migration_that_cannot_get_its_lock_leaves_a_store_that_works,
);

const MINUTE: Duration = Duration::from_secs(60);

/// Leaves the tables as version 0.1 makes them. `tests/js/release/` does the same with the real release.
async fn without_additions(db: &Database) -> Store {
    let store = db.open().await;
    let mut tables = vec![
        "additions",
        "pauses",
        "queue_extras",
        "job_notes",
        "history",
        "workers",
        "totals",
        "upkeep",
        "runs",
        "journal",
        "inbox",
    ];
    tables.extend((!db.is_postgres()).then_some("claim_marks"));
    let mut sql = "ALTER TABLE quaystore_locks DROP began_at;".to_owned();
    if !db.is_postgres() {
        sql += "DROP VIEW quaystore_start_workflow; DROP VIEW quaystore_signal_workflow;";
    }
    for column in ["key", "dedupe_key", "last_fired_at", "version"] {
        sql += &format!("ALTER TABLE quaystore_schedules DROP {column};");
    }
    for table in tables {
        sql += &format!("DROP TABLE quaystore_{table};");
    }
    store.execute_batch(&db.spell(&sql)).await.unwrap();
    store
}

async fn use_what_the_additions_touch(store: &Store) {
    let queue = store.queue::<i32>("q").unwrap();
    queue.pause_until(SystemTime::UNIX_EPOCH).await.unwrap();
    queue.sweep().await.unwrap();
    store.schedule("n", "@every 1h", &queue, &0).await.unwrap();
    let failing = store.fire_schedule("n").await.unwrap().unwrap();
    queue.enqueue(&1).await.unwrap();
    let worker = queue
        .worker()
        .auto_start(false)
        .spawn(|job| async move { if *job.payload() == 0 { Err(PermanentError::new("no")) } else { Ok(()) } });
    assert_eq!(store.run_due().await.unwrap().ran, 2);
    worker.stop().await;
    assert_eq!(store.job(failing).await.unwrap().unwrap().last_error(), Some("no"));
    assert_eq!(queue.purge_where(&JobFilter::all()).await.unwrap().count, 1);
    assert_eq!(store.schedules().await.unwrap().len(), 1);
    store.stats().await.unwrap();
    let lock = store.try_lock("l", MINUTE).await.unwrap().unwrap();
    assert!(store.try_lock("l", MINUTE).await.unwrap().is_none());
    assert!(lock.renew(MINUTE).await.unwrap() && lock.release().await.unwrap());
}

async fn a_database_without_the_additions_serves_and_is_noticed_to_get_them(db: Database) {
    without_additions(&db).await;
    let clock = ManualClock::new(SystemTime::now());
    let store = db.open_with(|builder| builder.migrate(false).clock(clock.clone())).await;
    use_what_the_additions_touch(&store).await;
    let pauses = db.spell("SELECT * FROM quaystore_pauses");
    assert!(store.query(&pauses, &[]).await.is_err());

    db.open().await;
    clock.advance(MINUTE);
    use_what_the_additions_touch(&store).await;
    assert_eq!(store.query(&pauses, &[]).await.unwrap().len(), 1);
}

async fn what_needs_the_additions_says_how_to_migrate_and_changes_nothing(db: Database) {
    without_additions(&db).await;
    let store = db.open_with(|builder| builder.migrate(false)).await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue(&1).await.unwrap();
    let job = queue.claim_one().await.unwrap().unwrap();
    let refusals = [
        queue.configure().max_running(1).history(MINUTE).await.err(),
        queue.configure().fair(true).await.err(),
        queue.enqueue(&2).meta(&serde_json::json!({})).await.err(),
        job.set_progress(&1).await.err(),
        store.schedule("n", "@every 1h", &queue, &0).key("k").await.err(),
        store.workflow::<(), ()>("w").unwrap().start(&()).await.err(),
        store.workflow::<(), ()>("w").unwrap().signal("id", "s", &()).await.err(),
        store.workers().await.err(),
        store.totals().await.err(),
        queue.totals_by_minute().await.err(),
    ];
    for refusal in refusals.map(|refusal| refusal.unwrap().to_string()) {
        assert!(refusal.contains("quaystore migrate"), "{refusal}");
    }
    assert!(job.ack().await.unwrap());
    queue.enqueue_many(&[3, 4]).await.unwrap();
    assert_eq!(Vec::from_iter(queue.claim(9).await.unwrap().iter().map(|job| *job.payload())), [3, 4]);
    assert!(store.schedules().await.unwrap().is_empty());
}

async fn a_running_store_notices_a_newer_format(db: Database) {
    let clock = ManualClock::new(SystemTime::now());
    let store = db.open_with(|builder| builder.clock(clock.clone())).await;
    store.execute(&db.spell("UPDATE quaystore_format SET version = 2"), &[]).await.unwrap();
    clock.advance(MINUTE);
    assert_eq!(store.queue("q").unwrap().enqueue(&1).await.unwrap_err().code(), ErrorCode::SchemaTooNew);
    assert_eq!(store.begin().await.unwrap_err().code(), ErrorCode::SchemaTooNew);
}

async fn a_migration_that_cannot_get_its_lock_leaves_a_store_that_works(db: Database) {
    let blocker = without_additions(&db).await.begin().await.unwrap();
    blocker.execute(&db.spell("DELETE FROM quaystore_locks"), &[]).await.unwrap();
    let store = db.open_with(|builder| builder.lock_timeout(ms(500))).await;
    blocker.rollback().await.unwrap();
    use_what_the_additions_touch(&store).await;
    assert!(store.query(&db.spell("SELECT * FROM quaystore_additions"), &[]).await.is_err());
}
