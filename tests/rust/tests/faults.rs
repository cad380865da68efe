//! Fails each write of each operation in turn, in and out of a caller's transaction.

use quaystore::{ErrorCode, Store};
use quaystore_tests::{database::Database, on, player::Player, rows};

on!([Memory Postgres]: a_failed_write_is_an_error_and_changes_nothing);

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
    for step in SCENE.trim().lines() {
        player.step(&rows::step(step.trim())).await.unwrap();
    }
    let (store, tables) = (player.store().0.clone(), player.tables());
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

async fn contents(store: &Store, tables: &[String]) -> Vec<Vec<quaystore::Row>> {
    let mut all = Vec::new();
    for table in tables {
        all.push(store.query(&format!("SELECT * FROM {table} ORDER BY 1, 2"), &[]).await.unwrap());
    }
    all
}
