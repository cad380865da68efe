//! The cost of claims and of a worker on Postgres, counted in rows read. `core/tests/plans.rs` does this for SQLite.

use std::time::{Duration, SystemTime};

use quaystore::{ManualClock, Store, tokio_postgres::Client};
use quaystore_tests::{Handled, database::Database, on, soon, until};
use tokio::sync::{mpsc, oneshot};

on!([Postgres Sqlx]:
    a_claim_reads_no_more_for_delayed_running_and_held_back_jobs,
    a_worker_reads_no_more_for_delayed_running_and_held_back_jobs,
);

const QUEUES: [&str; 4] = ["plain", "keyed", "fair", "fair and keyed"];
/// How many jobs a queue has in each state.
const CROWD: usize = 3_000;

async fn count(client: &Client, sql: &str) -> i64 {
    client.query_one(sql, &[]).await.unwrap().get(0)
}

/// A sqlx pool stays open until its last handle is dropped.
async fn leave(store: Store) {
    store.close().await;
}

/// A session reports its counts at the latest when it ends.
async fn until_the_store_has_left(client: &Client) {
    let sessions =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'quaystore'";
    until(async || count(client, sessions).await == 0).await;
}

/// Gives each queue thousands of jobs in each state, and then sets the counts to zero.
async fn crowd_the_queues(db: &Database, client: &Client) {
    let store = db.open().await;
    let crowd = [0; CROWD];
    // Statistics of a table that is nearly empty are the most misleading.
    store.queue::<i32>("first").unwrap().enqueue_many(&[0; 3]).key("k").await.unwrap();
    let setup = "ALTER TABLE quaystore.jobs SET (autovacuum_enabled = off); ANALYZE";
    client.batch_execute(setup).await.unwrap();
    for name in QUEUES {
        let queue = store.queue::<i32>(name).unwrap();
        queue.configure().ordered(name.contains("keyed")).await.unwrap();
        queue.configure().visibility_timeout(Duration::from_secs(9_999)).await.unwrap();
        queue.enqueue_many(&crowd).delay(Duration::from_secs(9_999)).priority(9).await.unwrap();
        queue.enqueue_many(&crowd).await.unwrap();
        queue.enqueue_many(&crowd).key("hot").await.unwrap();
        queue.claim(10_000).await.unwrap();
        // A fair claim would meet a key's line, and hold it back. Jobs with no key have none.
        let later = queue.enqueue_many(&crowd).priority(-1);
        if name == "fair and keyed" { later } else { later.key("later") }.await.unwrap();
        queue.enqueue_many(&[0; 10]).key("cold").await.unwrap();
        if name.contains("fair") {
            queue.configure().fair(true).history(Duration::from_secs(9_999)).await.unwrap();
        }
    }
    leave(store).await;
    until_the_store_has_left(client).await;
    client.batch_execute("VACUUM quaystore.jobs").await.unwrap();
    client.batch_execute("SELECT pg_stat_reset()").await.unwrap();
}

/// The rows read from the jobs table and its indexes, once `acked` jobs have been counted.
async fn rows_read(client: &Client, acked: i64) -> i64 {
    until_the_store_has_left(client).await;
    let deleted = "SELECT n_tup_del FROM pg_stat_user_tables WHERE relname = 'jobs'";
    until(async || count(client, deleted).await == acked).await;
    let read =
        "SELECT seq_tup_read + (SELECT sum(idx_tup_read)::bigint FROM pg_stat_user_indexes WHERE relid = t.relid)
        FROM pg_stat_user_tables t WHERE relname = 'jobs'";
    count(client, read).await
}

async fn a_claim_reads_no_more_for_delayed_running_and_held_back_jobs(db: Database) {
    let client = db.client().await;
    crowd_the_queues(&db, &client).await;

    let store = db.open().await;
    for name in QUEUES.repeat(10) {
        // The second job of an ordered key is refused, and so the rest of that key are held back.
        let queue = store.queue::<i32>(name).unwrap();
        queue.enqueue(&0).await.unwrap();
        assert_eq!(queue.ack_many(queue.claim(2).await.unwrap()).await.unwrap(), 2);
    }
    leave(store).await;
    let read = rows_read(&client, 80).await;
    // While another test has a transaction open on the server, each claim reads again what earlier ones left dead.
    // At worst that makes 2,600 rows, which is still less than one look at one crowd.
    assert!((80..CROWD as i64).contains(&read), "forty claims and acks read {read} rows");
}

/// Its batches sweep, claim, renew and ack.
async fn a_worker_reads_no_more_for_delayed_running_and_held_back_jobs(db: Database) {
    let client = db.client().await;
    crowd_the_queues(&db, &client).await;

    let clock = ManualClock::new(SystemTime::now());
    let store = db.open_with(|builder| builder.clock(clock.clone())).await;
    // A fair queue would hand out the crowd's jobs, whose leases are long.
    for name in &QUEUES[..2] {
        let queue = store.queue::<i32>(name).unwrap();
        queue.configure().visibility_timeout(Duration::from_secs(90)).await.unwrap();
        queue.enqueue_many(&[0; 5]).priority(1).await.unwrap();
        // Each handler goes on until the sender that it passes out is dropped.
        let (starts, mut started) = mpsc::unbounded_channel();
        let worker = queue.worker().spawn(move |job| {
            let (finish, finished) = oneshot::channel::<()>();
            starts.send((job.id(), finish)).unwrap();
            async move {
                let _ = finished.await;
                Handled::Ok(())
            }
        });
        for left in (0..5).rev() {
            let (id, finish) = soon(started.recv()).await.unwrap();
            let deadline = async || queue.get(id).await.unwrap().unwrap().claim_expires_at();
            let first_deadline = deadline().await;
            clock.advance(Duration::from_secs(45));
            until(async || deadline().await > first_deadline).await;
            if left == 0 {
                queue.pause().await.unwrap();
            }
            drop(finish);
        }
        soon(worker.stop()).await;
    }
    leave(store).await;
    let read = rows_read(&client, 10).await;
    assert!((10..2_000).contains(&read), "two workers read {read} rows for ten jobs");
}
