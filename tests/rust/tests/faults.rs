//! Fails each write of each operation in turn, in and out of a caller's transaction.

use std::collections::BTreeSet;

use quaystore::{ErrorCode, Store};
use quaystore_tests::{
    database::{Database, Engine, psql},
    logs, on,
    player::Player,
    rows, soon, until,
};

on!([Memory Postgres]: a_failed_write_is_an_error_and_changes_nothing, a_worker_makes_up_for_a_failed_write);

const SCENE: &str = r#"
    q.configure({maxRunningPerKey: 1, ratePerKey: {limit: 9, per: 99}, rate: {limit: 99, per: 99}, resultTtl: 99})
    q.enqueueEach([[1, {key: "a", dedupeKey: "d"}], [2, {}], [3, {key: "a"}], [4, {key: "b", delay: 5}], [5, {delay: 99, expiresIn: 6}]])
    jobs = q.claim(2)
    jobs.1.fail("x")
    q.enqueue(6, {dedupeKey: "d", onDuplicate: "replace"})
    s.publish(1)
    lock = store.tryLock("held", {ttl: 9999})
    store.schedule("n", {spec: "@every 1s", queue: q})
    clock.advance(2000)"#;

/// Those with `@` can join a transaction there.
const OPERATIONS: [&str; 22] = [
    "q@.enqueueMany([7, 8])",
    r#"q@.enqueueEach([[7, {priority: 1}], [8, {dedupeKey: "d", onDuplicate: "replace"}], [9, {dedupeKey: "e"}]])"#,
    "jobs.0@.ack(1)",
    "q@.cancel(jobs.0.id)",
    "q@.redrive()",
    r#"q@.purge("pending")"#,
    "s@.publishMany([2, 3])",
    r#"s@.saveOffset("c", 1)"#,
    "s@.trim(1)",
    "q.claim(5)",
    "q.ackMany([jobs.0])",
    "jobs.0.retry()",
    r#"jobs.0.fail("x")"#,
    "jobs.0.release()",
    "jobs.0.heartbeat(5)",
    "q.sweep()",
    "q.configure({maxRunningPerKey: null, rate: null})",
    r#"store.tryLock("free", {ttl: 5})"#,
    "lock.renew(5)",
    "lock.release()",
    r#"store.rateLimit("r", {limit: 1, per: 5})"#,
    "store.tickSchedules()",
];

async fn a_failed_write_is_an_error_and_changes_nothing(db: Database) {
    for operation in OPERATIONS {
        // Inside a Postgres transaction any failure ends it, which `transactions.rs` covers.
        let ways: &[_] = if operation.contains('@') && !db.is_postgres() { &["", ".within(tx)"] } else { &[""] };
        for way in ways {
            let line = operation.replace('@', way);
            let mut writes = 0;
            while fails_at(&db, &line, writes + 1).await {
                writes += 1;
            }
            assert!(writes > 0, "{line} wrote nothing");
        }
    }
}

/// Gives whether the operation makes an `nth` write.
async fn fails_at(db: &Database, line: &str, nth: i64) -> bool {
    let mut player = Player::new(db).await;
    play(&mut player, SCENE).await.unwrap();
    let (store, tables) = (player.store().0.clone(), player.tables().await);
    player.set_fuse(nth).await;
    let before = contents(&store, &tables).await;

    let joins = line.contains("within");
    if joins {
        player.step(&rows::step("transaction")).await.unwrap();
        player.step(&rows::step(r#"tx.run("INSERT INTO orders VALUES (1)")"#)).await.unwrap();
    }
    let failure = player.step(&rows::step(line)).await.err();
    if joins {
        player.step(&rows::step("commit")).await.unwrap();
        assert_eq!(store.query("SELECT n FROM orders", &[]).await.unwrap().len(), 1);
    }
    if let Some(failure) = &failure {
        assert!(failure.contains(&ErrorCode::Database.to_string()) && failure.contains("blown"), "{failure}");
        assert_eq!(contents(&store, &tables).await, before, "{line}, failed at write {nth}");
    }
    player.close().await;
    failure.is_some()
}

async fn play(player: &mut Player<'_>, lines: &str) -> Result<(), String> {
    for line in lines.trim().lines() {
        player.step(&rows::step(line.trim())).await?;
    }
    Ok(())
}

/// Its batches take back a lapsed claim, sweep, end a delay, hold a key back, claim, ack, retry and fail.
const BEFORE_WORKER: &str = r#"
    q.configure({maxRunningPerKey: 1, rate: {limit: 99, per: 99}, resultTtl: 9999, visibilityTimeout: 60000})
    q.enqueue("lapsed")
    q.claimOne()
    ids = q.enqueueEach([["first", {key: "a"}], ["second", {key: "a"}], ["throw", {}], ["permanent", {}]])
    q.enqueueEach([["delayed", {delay: 5}], ["expired", {delay: 99, expiresIn: 6}]])
    clock.advance(60000)
    w = q.work({concurrency: 1})"#;

const AFTER_WORKER: &str = r#"
    w.ran() -> ["lapsed", "first", "second", "throw", "permanent", "delayed"]
    q.list({state: "processing"}) -> []
    q.list({state: "pending"}) -> [{payload: "throw", attempts: 1}]
    q.list({state: "dead"}) -> [{payload: "permanent", attempts: 1}, {payload: "expired", attempts: 0}]
    q.waitFor(ids.1, {timeout: 9999}) -> "second""#;

/// A worker's batch is sent again, so what counts is that each job still runs once, and ends as it should.
async fn a_worker_makes_up_for_a_failed_write(db: Database) {
    logs::record();
    let mut writes = 0;
    while worker_fails_at(&db, writes + 1).await {
        writes += 1;
    }
    assert!(writes >= 20, "the worker made only {writes} writes");
}

/// Gives whether the worker makes an `nth` write.
async fn worker_fails_at(db: &Database, nth: i64) -> bool {
    let mut player = Player::new(db).await;
    play(&mut player, BEFORE_WORKER).await.unwrap();
    player.set_fuse(nth).await;
    let store = player.store().0.clone();
    let message = format!("blown in {}", player.store().1);
    let has_failed = || logs::text().contains(&message);

    // On SQLite the rollback restores the fuse too, and the batch would fail at the same write for ever.
    let remove_fuse = async {
        until(async || has_failed()).await;
        if !db.is_postgres() {
            store.execute("UPDATE fuse SET n = 0", &[]).await.unwrap();
        }
        std::future::pending().await
    };
    tokio::select! {
        ran = soon(play(&mut player, "store.runDue()")) => ran.unwrap(),
        () = remove_fuse => {}
    }
    assert_eq!(play(&mut player, AFTER_WORKER).await, Ok(()), "after a failure at write {nth}");
    player.close().await;
    has_failed()
}

async fn contents(store: &Store, tables: &[String]) -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    for table in tables {
        let rows = store.query(&format!("SELECT * FROM {table}"), &[]).await.unwrap();
        all.extend(rows.iter().map(|row| format!("{table} {row:?}")));
    }
    all
}

/// On one thread, so that no rollback can run in the background between a failure and the look at the server.
#[tokio::test]
async fn a_failed_call_on_postgres_has_rolled_back_when_it_returns() {
    let db = Database::new(Engine::Postgres);
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue(&1).await.unwrap();
    store.execute("ALTER TABLE quaystore.jobs ADD CHECK (state <> 'running')", &[]).await.unwrap();

    // A plain claim is one statement, with no transaction to see. The rollback's answer shows that it has ended.
    queue.claim(1).await.unwrap_err();
    let ended = "SELECT state FROM pg_stat_activity WHERE datname = current_database() AND query = 'ROLLBACK'";
    assert_eq!(psql(&db.direct, ended).unwrap(), "idle");

    queue.configure().max_running(1).await.unwrap();
    let rolled_back = |what: &str, failed: bool| {
        let open = "SELECT query FROM pg_stat_activity WHERE datname = current_database() AND state ~ 'in transaction'";
        assert_eq!((failed, psql(&db.direct, open).unwrap()), (true, String::new()), "{what}");
    };
    rolled_back("claim", queue.claim(1).await.is_err());
    rolled_back("execute", store.execute("SELECT 1 / 0", &[]).await.is_err());
    rolled_back("execute_batch", store.execute_batch("SELECT 1 / 0").await.is_err());
    rolled_back("query", store.query("SELECT 1 / 0", &[]).await.is_err());
    let tx = store.begin().await.unwrap();
    tx.execute("SELECT 1 / 0", &[]).await.unwrap_err();
    rolled_back("commit", tx.commit().await.is_err());
}
