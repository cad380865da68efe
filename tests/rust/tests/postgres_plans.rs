//! The cost of a claim on Postgres, counted in rows read. `core/tests/plans.rs` does this for SQLite.

use std::time::Duration;

use quaystore_tests::{database::Database, on, until};

on!([Postgres]: a_claim_reads_no_more_for_delayed_running_and_held_back_jobs);

async fn a_claim_reads_no_more_for_delayed_running_and_held_back_jobs(db: Database) {
    let (store, client, crowd) = (db.open().await, db.client().await, [0; 3_000]);
    // Statistics of a table that is nearly empty are the most misleading.
    store.queue::<i32>("first").unwrap().enqueue_many(&[0; 3]).key("k").await.unwrap();
    let setup = "ALTER TABLE quaystore.jobs SET (autovacuum_enabled = off); ANALYZE";
    client.batch_execute(setup).await.unwrap();
    store.queue::<i32>("keyed").unwrap().configure().ordered(true).await.unwrap();
    for name in ["plain", "keyed"] {
        let queue = store.queue::<i32>(name).unwrap();
        queue.enqueue_many(&crowd).delay(Duration::from_secs(9_999)).priority(9).await.unwrap();
        queue.enqueue_many(&crowd).await.unwrap();
        queue.enqueue_many(&crowd).key("hot").await.unwrap();
        queue.claim(10_000).await.unwrap();
        queue.enqueue_many(&crowd).key("later").priority(-1).await.unwrap();
        queue.enqueue_many(&[0; 10]).key("cold").await.unwrap();
    }
    store.close().await;
    let count = async |sql| client.query_one(sql, &[]).await.unwrap().get::<_, i64>(0);
    // A session reports its counts at the latest when it ends.
    let sessions =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'quaystore'";
    until(async || count(sessions).await == 0).await;
    client.batch_execute("VACUUM quaystore.jobs").await.unwrap();
    client.batch_execute("SELECT pg_stat_reset()").await.unwrap();

    let store = db.open().await;
    for name in ["plain", "keyed"].repeat(10) {
        // The second job of an ordered key is refused, and so the rest of that key are held back.
        let queue = store.queue::<i32>(name).unwrap();
        queue.enqueue(&0).await.unwrap();
        assert_eq!(queue.ack_many(queue.claim(2).await.unwrap()).await.unwrap(), 2);
    }
    store.close().await;
    until(async || count("SELECT n_tup_del FROM pg_stat_user_tables WHERE relname = 'jobs'").await == 40).await;
    let read =
        "SELECT seq_tup_read + (SELECT sum(idx_tup_read)::bigint FROM pg_stat_user_indexes WHERE relid = t.relid)
        FROM pg_stat_user_tables t WHERE relname = 'jobs'";
    let read = count(read).await;
    assert!((40..2_000).contains(&read), "twenty claims and acks read {read} rows");
}
