//! Enqueues that wait for the server share a statement, and are none the worse for it.

use futures_util::{FutureExt, future::join_all};
use quaystore::ErrorCode;
use quaystore_tests::{database::Database, ms, on, soon};

on!([Postgres PgBouncer Sqlx]:
    each_caller_gets_its_own_id_from_a_shared_commit,
    a_job_that_is_refused_fails_alone,
    callers_that_are_not_polled_hold_up_nobody,
    ids_are_not_guessed_when_a_trigger_drops_a_job,
);
on!([Sqlx]: one_that_is_dropped_or_waits_too_long_is_never_sent);

/// Makes all the calls while the table is locked, so that none can end before the last has come.
async fn at_once<T>(db: &Database, calls: impl IntoIterator<Item = impl Future<Output = T>>) -> Vec<T> {
    let client = db.client().await;
    client.batch_execute("BEGIN; LOCK quaystore.jobs").await.unwrap();
    let mut calls: Vec<_> = calls.into_iter().map(Box::pin).collect();
    for call in &mut calls {
        assert!(call.now_or_never().is_none());
    }
    client.batch_execute("COMMIT").await.unwrap();
    soon(join_all(calls)).await
}

async fn each_caller_gets_its_own_id_from_a_shared_commit(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i64>("q").unwrap();
    let ids = at_once(&db, (0..50).map(|n| queue.enqueue(&n).priority(n % 3).into_future())).await;
    for (n, id) in (0..).zip(ids) {
        let job = queue.get(id.unwrap()).await.unwrap().unwrap();
        assert_eq!((job.payload_text(), job.priority()), (&*n.to_string(), n % 3));
    }
    let commits = store.query("SELECT count(DISTINCT xmin::text) FROM quaystore.jobs", &[]).await.unwrap();
    assert_eq!(commits[0].get::<i64>(0).unwrap(), 3);
}

async fn a_job_that_is_refused_fails_alone(db: Database) {
    let store = db.open().await;
    store.execute("ALTER TABLE quaystore.jobs ADD CHECK (payload <> '5')", &[]).await.unwrap();
    let queue = store.queue::<i64>("q").unwrap();
    let results = at_once(&db, (0..8).map(|n| queue.enqueue(&n).into_future())).await;
    for (n, result) in results.into_iter().enumerate() {
        match result {
            Ok(id) => assert_eq!(queue.get(id).await.unwrap().unwrap().payload_text(), n.to_string()),
            Err(error) => assert_eq!((n, error.code()), (5, ErrorCode::Database)),
        }
    }
    assert_eq!(queue.claim(99).await.unwrap().len(), 7);
}

async fn callers_that_are_not_polled_hold_up_nobody(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i64>("q").unwrap();
    let mut paused: Vec<_> = (0..4).map(|n| queue.enqueue(&n).into_future()).collect();
    for call in &mut paused {
        call.now_or_never();
    }
    soon(queue.enqueue(&4).into_future()).await.unwrap();
}

async fn ids_are_not_guessed_when_a_trigger_drops_a_job(db: Database) {
    let store = db.open().await;
    let trigger = "CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER skip BEFORE INSERT ON quaystore.jobs FOR EACH ROW WHEN (NEW.payload = '3') EXECUTE FUNCTION skip()";
    store.execute_batch(trigger).await.unwrap();
    let queue = store.queue::<i64>("q").unwrap();
    let results = at_once(&db, (0..5).map(|n| queue.enqueue(&n).into_future())).await;
    assert_eq!(results.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, true, false, false, false]);
}

/// On a borrowed pool, the two that are in flight wait for the table for as long as it is locked.
async fn one_that_is_dropped_or_waits_too_long_is_never_sent(db: Database) {
    db.open().await;
    let store = db.open_with(|builder| builder.lock_timeout(ms(1_000))).await;
    let queue = store.queue::<i64>("q").unwrap();
    let client = db.client().await;
    client.batch_execute("BEGIN; LOCK quaystore.jobs").await.unwrap();
    let mut calls: Vec<_> = (0..3).map(|n| queue.enqueue(&n).into_future()).collect();
    for call in &mut calls {
        assert!(call.now_or_never().is_none());
    }
    calls.pop();
    assert_eq!(soon(queue.enqueue(&3)).await.unwrap_err().code(), ErrorCode::Busy);
    client.batch_execute("COMMIT").await.unwrap();
    soon(join_all(calls)).await;
    queue.enqueue(&4).await.unwrap();
    assert_eq!(queue.list().await.unwrap().len(), 3);
}
