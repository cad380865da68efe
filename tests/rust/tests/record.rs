//! What a job's record and the list of workers hold that no row can ask. `tests/js/contract/record.js` has JavaScript's.

use std::time::{Duration, SystemTime};

use quaystore::{JobStatus, ManualClock, PermanentError};
use quaystore_tests::{Handled, database::Database, on, soon, until};
use tokio::sync::{mpsc, oneshot};

on!(every_engine:
    a_progress_that_was_put_off_is_written_while_its_job_still_runs,
    a_worker_with_no_name_is_shown_by_its_process_there_and_in_a_failure,
    a_live_worker_says_how_many_jobs_it_runs_and_its_totals_follow,
);

on!([File Postgres]: workers_that_check_in_at_once_lose_no_counts);

on!([Postgres]:
    the_sql_apis_ack_writes_history,
    a_progress_does_not_wait_for_its_own_jobs_ack,
    a_duplicate_that_waited_for_its_job_leaves_no_meta_on_it,
    an_ack_with_an_old_snapshot_leaves_expired_history_alone,
    the_index_for_fair_queues_waits_out_a_long_transaction,
    a_cancel_that_waits_for_an_ack_writes_no_second_ending,
    a_queue_is_fair_while_its_index_cannot_be_built_and_gets_it_later,
);

const HOUR: Duration = Duration::from_secs(3_600);

async fn a_progress_that_was_put_off_is_written_while_its_job_still_runs(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    let id = queue.enqueue(&0).await.unwrap();
    let job = queue.claim_one().await.unwrap().unwrap();
    for progress in 1..=3 {
        assert!(job.set_progress(&progress).await.unwrap());
    }
    until(async || store.job(id).await.unwrap().unwrap().progress_text() == Some("3")).await;
}

async fn a_worker_with_no_name_is_shown_by_its_process_there_and_in_a_failure(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    let id = queue.enqueue(&0).await.unwrap();
    let _worker = queue.worker().auto_start(false).spawn(async |_| Err::<(), _>(PermanentError::new("no")));
    store.run_due().await.unwrap();
    let worker = store.workers().await.unwrap().remove(0);
    assert_eq!(worker.name, format!("{}:{}", worker.host, std::process::id()));
    let job = store.job(id).await.unwrap().unwrap();
    assert_eq!((job.failures()[0].worker(), job.worker()), (Some(&*worker.name), None));
}

async fn a_live_worker_says_how_many_jobs_it_runs_and_its_totals_follow(db: Database) {
    let clock = ManualClock::new(SystemTime::now());
    let store = db.open_with(|builder| builder.clock(clock.clone())).await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue_many(&[1, 2]).await.unwrap();
    // Each handler goes on until the sender that it passes out is dropped.
    let (starts, mut started) = mpsc::unbounded_channel();
    let _worker = queue.worker().concurrency(5).spawn(move |_| {
        let (finish, finished) = oneshot::channel::<()>();
        starts.send(finish).unwrap();
        async move { Handled::Ok(finished.await.is_ok()) }
    });
    let running = [soon(started.recv()).await, soon(started.recv()).await];
    clock.advance(Duration::from_secs(3));
    until(async || store.workers().await.unwrap().iter().any(|worker| worker.running == 2)).await;
    drop(running);
    until(async || queue.list().await.unwrap().is_empty()).await;
    clock.advance(Duration::from_secs(3));
    until(async || store.totals().await.unwrap().iter().any(|queue| queue.totals.done == 2)).await;
    assert!(store.totals().await.unwrap()[0].totals.run.longest >= Duration::from_secs(3));
}

async fn workers_that_check_in_at_once_lose_no_counts(db: Database) {
    let stores = [db.open().await, db.open().await];
    let queue = stores[0].queue::<i32>("q").unwrap();
    queue.enqueue_many(&[0; 600]).await.unwrap();
    let spawn = |store: &quaystore::Store| store.queue::<i32>("q").unwrap().worker().prefetch(3).auto_start(false);
    let builders = stores.iter().flat_map(|store| [spawn(store), spawn(store), spawn(store)]);
    let _workers = Vec::from_iter(builders.map(|builder| builder.spawn(async |_| Handled::Ok(()))));
    let (first, second) = tokio::join!(stores[0].run_due(), stores[1].run_due());
    assert_eq!(first.unwrap().ran + second.unwrap().ran, 600);
    let totals = stores[0].totals().await.unwrap()[0].totals;
    assert_eq!((totals.done, totals.run.count), (600, 600));
}

async fn the_sql_apis_ack_writes_history(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.configure().history(HOUR).result_ttl(HOUR).await.unwrap();
    let id = queue.enqueue(&7).await.unwrap();
    let token = queue.claim_one().await.unwrap().unwrap().token();
    db.client().await.execute("SELECT quaystore.ack($1, $2, '8')", &[&id, &token]).await.unwrap();
    let job = store.job(id).await.unwrap().unwrap();
    assert_eq!((job.status(), job.payload_text(), job.result_text()), (JobStatus::Done, "7", Some("8")));
}

async fn a_cancel_that_waits_for_an_ack_writes_no_second_ending(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.configure().history(HOUR).await.unwrap();
    for (commits, status) in [(true, JobStatus::Done), (false, JobStatus::Cancelled)] {
        let id = queue.enqueue(&0).await.unwrap();
        let job = queue.claim_one().await.unwrap().unwrap();
        let tx = store.begin().await.unwrap();
        job.within(&tx).ack().await.unwrap();
        let cancel = tokio::spawn(queue.cancel(id).into_future());
        db.until_blocked().await;
        if commits { tx.commit().await } else { tx.rollback().await }.unwrap();
        assert_eq!(cancel.await.unwrap().unwrap(), !commits);
        assert_eq!(store.job(id).await.unwrap().unwrap().status(), status);
    }
}

async fn a_queue_is_fair_while_its_index_cannot_be_built_and_gets_it_later(db: Database) {
    let name = quaystore_tests::logs::unique_name();
    let store = db.open().await;
    let queue = store.queue::<i32>(&name).unwrap();
    let client = db.client().await;
    // A table has the index's name.
    client.batch_execute("CREATE TABLE quaystore.jobs_keyless ()").await.unwrap();
    queue.configure().fair(true).await.unwrap();
    assert_eq!(quaystore_tests::logs::of_kind(&name, "warning").len(), 1);

    let claim = async || Vec::from_iter(queue.claim(2).await.unwrap().iter().map(|job| *job.payload()));
    queue.enqueue_many(&[1; 9]).key("k").await.unwrap();
    queue.enqueue(&0).await.unwrap();
    assert_eq!(claim().await, [0, 1]);
    queue.enqueue_many(&[1; 2_000]).key("k").await.unwrap();
    queue.enqueue(&0).await.unwrap();
    assert_eq!(claim().await, [1, 1]);

    client.batch_execute("DROP TABLE quaystore.jobs_keyless").await.unwrap();
    queue.configure().fair(true).await.unwrap();
    assert_eq!(claim().await, [0, 1]);
}

async fn the_index_for_fair_queues_waits_out_a_long_transaction(db: Database) {
    let store = db.open_with(|builder| builder.lock_timeout(Duration::from_millis(100))).await;
    let queue = store.queue::<i32>("q").unwrap();
    let other = db.open().await;
    let tx = other.begin().await.unwrap();
    other.queue::<i32>("other").unwrap().within(&tx).enqueue(&0).await.unwrap();
    let configure = tokio::spawn(queue.configure().fair(true).into_future());
    db.until_blocked().await;
    tokio::time::sleep(Duration::from_millis(300)).await;
    tx.commit().await.unwrap();
    configure.await.unwrap().unwrap();
    let valid = "SELECT 1 FROM pg_index WHERE indexrelid = 'quaystore.jobs_keyless'::regclass AND indisvalid";
    assert_eq!(store.query(valid, &[]).await.unwrap().len(), 1);
}

async fn a_progress_does_not_wait_for_its_own_jobs_ack(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue(&0).await.unwrap();
    let job = queue.claim_one().await.unwrap().unwrap();
    let tx = store.begin().await.unwrap();
    job.within(&tx).ack().await.unwrap();
    assert!(job.set_progress(&50).await.unwrap());
}

async fn a_duplicate_that_waited_for_its_job_leaves_no_meta_on_it(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    let tx = store.begin().await.unwrap();
    let id = queue.within(&tx).enqueue(&1).dedupe_key("d").await.unwrap();
    let duplicate = tokio::spawn(queue.enqueue(&2).dedupe_key("d").meta(&serde_json::json!({})).into_future());
    db.until_blocked().await;
    tx.commit().await.unwrap();
    assert_eq!(duplicate.await.unwrap().unwrap(), id);
    assert_eq!(queue.get(id).await.unwrap().unwrap().meta_text(), None);
}

async fn an_ack_with_an_old_snapshot_leaves_expired_history_alone(db: Database) {
    let clock = ManualClock::new(SystemTime::now());
    let store = db.open_with(|builder| builder.clock(clock.clone())).await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.configure().history(HOUR).result_ttl(HOUR).await.unwrap();
    queue.enqueue_many(&[0, 1]).await.unwrap();
    queue.claim_one().await.unwrap().unwrap().ack().await.unwrap();
    clock.advance(HOUR);
    let job = queue.claim_one().await.unwrap().unwrap();

    let mut client = db.client().await;
    let tx = client.transaction().await.unwrap();
    tx.batch_execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1").await.unwrap();
    queue.sweep().await.unwrap();
    job.within(&tx).ack().await.unwrap();
}
