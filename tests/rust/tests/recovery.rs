//! Waits outlast outages, a close ends work under a lock, and what a wrong clock or a trim has done is reported.

use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use quaystore::{ErrorCode, ManualClock, QueueOptions, Store};
use quaystore_tests::{
    database::{Database, Engine, Server},
    logs, ms, on, soon, until,
};

on!(shared_engines:
    closing_signals_the_body_under_a_lock_and_releases_it,
    a_wait_ends_at_a_failure_that_no_waiting_will_mend,
    what_began_in_the_future_is_reported,
    a_subscription_is_told_of_trimmed_events_and_reads_large_ones_whole,
    waiting_callers_are_woken_by_their_own_jobs_however_they_end,
);

const LONG: Duration = Duration::from_secs(600);
const YEAR: Duration = Duration::from_secs(365 * 86_400);

async fn closing_signals_the_body_under_a_lock_and_releases_it(db: Database) {
    let store = db.open().await;
    let (began, has_begun) = tokio::sync::oneshot::channel();
    let body = tokio::spawn(store.with_lock("l", LONG).run(async |guard| {
        began.send(()).unwrap();
        guard.lost().await;
        tokio::time::sleep(ms(50)).await;
    }));
    soon(has_begun).await.unwrap();
    let waiter = tokio::spawn(store.with_lock("l", LONG).run(async |_| ()));
    soon(store.close()).await;
    soon(body).await.unwrap().unwrap();
    assert_eq!(soon(waiter).await.unwrap().unwrap_err().code(), ErrorCode::Closed);
    assert!(db.open().await.try_lock("l", LONG).await.unwrap().is_some());
}

async fn a_wait_ends_at_a_failure_that_no_waiting_will_mend(db: Database) {
    let store = db.open().await;
    store.execute(&db.spell("ALTER TABLE quaystore_locks RENAME TO away"), &[]).await.unwrap();
    let error = soon(store.with_lock("l", LONG).run(async |_| ())).await.unwrap_err();
    assert!(error.code() == ErrorCode::Database && error.to_string().contains("locks"), "{error}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn postgres_restarts_under_a_wait_for_a_lock_and_one_for_a_result() {
    let server = Server::new(&["fsync = off"]);
    let store = Store::builder().safety_poll(ms(50)).open(&server.url).await.unwrap();
    let queue = store.queue::<i32>("q").unwrap().with_options(QueueOptions::new().result_ttl(LONG)).unwrap();
    let id = queue.enqueue(&1).await.unwrap();
    let lock = store.try_lock("l", LONG).await.unwrap().unwrap();
    let locked = tokio::spawn(store.with_lock("l", LONG).run(async |_| "locked"));
    let result = tokio::spawn({
        let queue = queue.clone();
        async move { queue.wait_for::<i32>(id, LONG).await }
    });

    server.control("stop");
    let late = store.with_lock("l", LONG).wait(ms(300)).run(async |_| ()).await.unwrap_err();
    assert!(late.code() == ErrorCode::Timeout && late.to_string().contains("Postgres"), "{late}");
    server.control("start");
    until(async || lock.release().await.is_ok()).await;
    assert!(queue.claim_one().await.unwrap().unwrap().ack_with(&7).await.unwrap());
    assert_eq!((soon(locked).await.unwrap().unwrap(), soon(result).await.unwrap().unwrap()), ("locked", 7));
}

async fn what_began_in_the_future_is_reported(db: Database) {
    let name = logs::unique_name();
    let now = SystemTime::now();
    let clock = ManualClock::new(now);
    let store = db.open_with(|builder| builder.clock(clock.clone())).await;
    let queue = store.queue::<i32>(&name).unwrap();
    queue.enqueue(&1).await.unwrap();
    clock.advance(YEAR);
    queue.claim_one().await.unwrap();
    queue.pause_until(clock.now() + LONG).await.unwrap();
    store.try_lock(&name, LONG).await.unwrap();
    queue.sweep().await.unwrap();
    assert!(logs::of_kind(&name, "clockWasAhead").is_empty());

    clock.set(now);
    queue.sweep().await.unwrap();
    assert!(store.try_lock(&name, LONG).await.unwrap().is_none());
    let reports = logs::of_kind(&name, "clockWasAhead");
    let starts = Vec::from_iter(reports.iter().map(|event| &event["detail"].as_str().unwrap()[..9]));
    assert_eq!(starts, ["this job ", "this queu", "this lock"]);
}

async fn a_subscription_is_told_of_trimmed_events_and_reads_large_ones_whole(db: Database) {
    let name = logs::unique_name();
    let stream = db.open().await.stream::<String>(&name).unwrap();
    let large = "x".repeat(1_000_000);
    stream.publish_many(&vec![large.clone(); 14]).await.unwrap();
    stream.save_offset("c", 1).await.unwrap();
    stream.trim(3).await.unwrap();
    let mut events = stream.subscribe("c").await.unwrap();
    for offset in 4..=14 {
        let event = soon(events.next()).await.unwrap().unwrap();
        assert!((event.offset(), event.missed(), event.payload().unwrap()) == (offset, offset == 4, large.clone()));
    }
    assert_eq!(Vec::from_iter(logs::of_kind(&name, "eventsMissed").iter().map(|event| &event["count"])), [2]);
}

async fn waiting_callers_are_woken_by_their_own_jobs_however_they_end(db: Database) {
    let options = QueueOptions::new().result_ttl(LONG);
    let queue = db.open().await.queue::<i32>("q").unwrap().with_options(options).unwrap();
    let ids = queue.enqueue_many(&[0; 300]).await.unwrap();
    let results = join_all(ids.iter().map(|id| queue.wait_for::<i64>(*id, LONG)));
    let elsewhere = db.open().await.queue::<i32>("q").unwrap();
    let end_them = async {
        for job in elsewhere.claim(300).await.unwrap() {
            let id = job.id();
            match id % 3 {
                0 => job.ack_with(&id).await.unwrap(),
                1 => job.fail("no").await.unwrap(),
                _ => elsewhere.cancel(id).await.unwrap(),
            };
        }
    };
    let (results, ()) = soon(async { tokio::join!(results, end_them) }).await;
    for (id, result) in ids.into_iter().zip(results) {
        let expected = [Ok(id), Err(ErrorCode::JobDead), Err(ErrorCode::JobGone)][id as usize % 3];
        assert_eq!(result.map_err(|error| error.code()), expected);
    }
}

/// SQLite's own checkpoint would let it reach 16 MB, and beside another writer would never let it start afresh.
#[tokio::test]
async fn a_long_upkeep_starts_the_wal_afresh_now_and_then() {
    let db = Database::new(Engine::File);
    let clock = ManualClock::new(SystemTime::now());
    let store = db.open_with(|builder| builder.clock(clock.clone())).await;
    store.queue::<i32>("q").unwrap().enqueue_many(&vec![0; 120_000]).delay(ms(1)).await.unwrap();
    store.close().await;

    clock.advance(ms(1));
    let store = db.open_with(|builder| builder.clock(clock.clone())).await;
    store.queue::<i32>("q").unwrap().claim_one().await.unwrap().unwrap();
    let bytes = std::fs::metadata(format!("{}-wal", db.location)).unwrap().len();
    assert!(bytes < 8 << 20, "{bytes} bytes");
}
