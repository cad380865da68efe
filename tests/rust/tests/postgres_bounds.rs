//! On Postgres, no commit writes more for a larger backlog, and the rows read grow no faster than the backlog does.
//! `core/tests/bounds.rs` does this for SQLite, with every operation.

use std::time::{Duration, SystemTime};

use quaystore::{
    EnqueueOptions, JobState, ManualClock, Queue, QueueOptions, Store,
    tokio_postgres::{self, Client},
};
use quaystore_tests::{Handled, database::Server, ms, soon, until};

const DAY: Duration = Duration::from_secs(86_400);

async fn count(client: &Client, sql: &str) -> i64 {
    client.query_one(sql, &[]).await.unwrap().get(0)
}

/// A session reports its counts at the latest when it ends.
async fn until_the_store_has_left(client: &Client) {
    let sessions =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'quaystore'";
    until(async || count(client, sessions).await == 0).await;
}

/// Gives the most rows that one commit wrote, and the rows read in all, while a worker got to one job past a backlog.
async fn cost(server: &Server, size: usize, backlog: &impl AsyncFn(&Queue<i32>, &[i32])) -> (i64, i64) {
    let (client, connection) = tokio_postgres::connect(&server.url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    let clock = ManualClock::new(SystemTime::now());
    let store = Store::builder().clock(clock.clone()).open(&server.url).await.unwrap();
    backlog(&store.queue("q").unwrap(), &vec![0; size]).await;
    store.close().await;
    until_the_store_has_left(&client).await;

    let mut watch = "CREATE TABLE writes (commit bigint); CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN INSERT INTO writes VALUES (txid_current()); RETURN NULL; END $$;"
        .to_owned();
    for table in ["jobs", "results", "key_checks", "rate_log"] {
        watch += &format!(
            "CREATE TRIGGER note AFTER UPDATE OR DELETE ON quaystore.{table} FOR EACH ROW EXECUTE FUNCTION note();"
        );
    }
    client.batch_execute(&watch).await.unwrap();
    client.batch_execute("VACUUM").await.unwrap();
    client.batch_execute("SELECT pg_stat_reset()").await.unwrap();

    clock.advance(DAY);
    let store = Store::builder().clock(clock.clone()).open(&server.url).await.unwrap();
    let empty = store.queue::<i32>("empty").unwrap();
    assert_eq!((empty.list().await.unwrap().len(), empty.purge(JobState::Pending).await.unwrap()), (0, 0));
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue(&1).await.unwrap();
    let (ran, mut has_run) = tokio::sync::mpsc::unbounded_channel();
    let worker = queue.worker().spawn(move |_| {
        let _ = ran.send(());
        std::future::pending::<Handled>()
    });
    soon(has_run.recv()).await;
    worker.stop_within(Duration::ZERO).await;
    queue.sweep().await.unwrap();
    store.close().await;
    until_the_store_has_left(&client).await;

    // Before version 15, the counts then take a while to get through another process.
    let unreported =
        "SELECT (SELECT count(*) FROM writes) - n_tup_ins FROM pg_stat_user_tables WHERE relname = 'writes'";
    until(async || count(&client, unreported).await <= 0).await;
    let most = count(&client, "SELECT max(n) FROM (SELECT count(*) AS n FROM writes GROUP BY commit) commits").await;
    let read = "SELECT ((SELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE schemaname = 'quaystore')
        + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes))::bigint";
    let read = count(&client, read).await;
    client.batch_execute("DROP SCHEMA quaystore CASCADE; DROP TABLE writes; DROP FUNCTION note").await.unwrap();
    (most, read)
}

async fn is_bounded(backlog: impl AsyncFn(&Queue<i32>, &[i32])) {
    // Another test's open transaction would keep dead index entries from being skipped, in any database of a server.
    let server = Server::new(&["fsync = off", "autovacuum = off"]);
    let (most_then, read_then) = cost(&server, 1_500, &backlog).await;
    let (most, read) = cost(&server, 15_000, &backlog).await;
    assert!(most <= 2 * most_then, "the largest commit went from {most_then} rows to {most}");
    assert!(read <= 15 * read_then, "the rows read went from {read_then} to {read}");
}

async fn enqueue_with_own_keys(queue: &Queue<i32>, jobs: &[i32], delay: Duration) {
    let options = |n: usize| EnqueueOptions::new().key(&n.to_string()).delay(delay);
    queue.enqueue_each(jobs.iter().enumerate().map(|(n, job)| (job, options(n)))).await.unwrap();
}

#[tokio::test]
async fn jobs_that_fall_due() {
    is_bounded(async |queue, jobs| drop(queue.enqueue_many(jobs).delay(ms(9)).await.unwrap())).await;
}

#[tokio::test]
async fn jobs_that_expire() {
    is_bounded(async |queue, jobs| drop(queue.enqueue_many(jobs).expires_in(ms(9)).await.unwrap())).await;
}

#[tokio::test]
async fn claims_that_lapse() {
    is_bounded(async |queue, jobs| {
        queue.enqueue_many(jobs).await.unwrap();
        while !queue.claim(10_000).await.unwrap().is_empty() {}
    })
    .await;
}

#[tokio::test]
async fn results_and_rate_entries_that_lapse() {
    is_bounded(async |queue, jobs| {
        let queue = queue.clone().with_options(QueueOptions::new().result_ttl(ms(9))).unwrap();
        queue.configure().rate_per_key(quaystore::Rate::new(1, ms(9))).await.unwrap();
        enqueue_with_own_keys(&queue, jobs, Duration::ZERO).await;
        while queue.ack_many(queue.claim(10_000).await.unwrap()).await.unwrap() > 0 {}
    })
    .await;
}

#[tokio::test]
async fn ordered_keys_behind_delayed_heads() {
    is_bounded(async |queue, jobs| {
        queue.configure().ordered(true).await.unwrap();
        enqueue_with_own_keys(queue, jobs, 9 * DAY).await;
        enqueue_with_own_keys(queue, jobs, Duration::ZERO).await;
    })
    .await;
}
