//! A database that lacks this version's additions, and one that changes under a running store.

use std::time::{Duration, SystemTime};

use quaystore::{ErrorCode, ManualClock, Store};
use quaystore_tests::{database::Database, ms, on};

on!([File Postgres]:
    a_database_without_the_additions_serves_and_is_noticed_to_get_them,
    a_running_store_notices_a_newer_format,
    a_migration_that_cannot_get_its_lock_leaves_a_store_that_works,
);

const MINUTE: Duration = Duration::from_secs(60);

/// Leaves the tables as version 0.1 makes them. `tests/js/release/` does the same with the real release.
async fn without_additions(db: &Database) -> Store {
    let store = db.open().await;
    let marks = if db.is_postgres() { "" } else { "DROP TABLE quaystore_claim_marks" };
    let sql = format!(
        "DROP TABLE quaystore_additions; DROP TABLE quaystore_pauses; ALTER TABLE quaystore_locks DROP began_at; {marks}"
    );
    store.execute_batch(&db.spell(&sql)).await.unwrap();
    store
}

async fn use_what_the_additions_touch(store: &Store) {
    let queue = store.queue::<i32>("q").unwrap();
    queue.pause_until(SystemTime::UNIX_EPOCH).await.unwrap();
    queue.sweep().await.unwrap();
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
