//! Workers in real time.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
    time::Duration,
};

use quaystore::{Job, JobState, ManualClock, PermanentError, Queue, QueueOptions};
use quaystore_tests::{
    Handled,
    database::{Database, Engine},
    ms, on, soon, until,
};
use tokio::sync::{Barrier, Semaphore, mpsc};

on!(every_engine:
    every_free_slot_is_filled_and_no_more,
    heartbeats_keep_a_slow_job,
    a_lost_claim_signals_its_handler,
    panics_retry_and_bad_payloads_fail_alone,
    stop_waits_for_running_handlers,
    stop_signals_and_releases_a_handler_that_hangs,
    prefetched_jobs_do_not_wait_behind_a_slow_handler,
    nothing_is_prefetched_on_its_last_attempt_or_under_controls,
    a_storage_error_is_survived,
    a_job_redriven_under_workers_runs_once_more,
);
on!([Postgres]: acks_that_fail_beside_a_claim_cost_no_job_a_second_run);

/// A worker whose handler passes each job out, and then waits until it is signalled.
pub fn passing_out(queue: &Queue<i32>, concurrency: u32) -> (quaystore::Worker, mpsc::UnboundedReceiver<Job<i32>>) {
    let (sender, jobs) = mpsc::unbounded_channel();
    let worker = queue.worker().concurrency(concurrency).spawn(move |job| {
        let cancelled = job.cancelled();
        let _ = sender.send(job);
        async move {
            cancelled.await;
            Handled::<()>::Err("signalled".into())
        }
    });
    (worker, jobs)
}

/// A worker that acks each job and passes its payload out.
pub fn acking<T>(queue: &Queue<T>) -> (quaystore::Worker, mpsc::UnboundedReceiver<String>)
where
    T: Send + for<'a> serde::Deserialize<'a> + 'static,
{
    let (sender, payloads) = mpsc::unbounded_channel();
    (queue.worker().spawn(move |job| std::future::ready(sender.send(job.payload_text().to_owned()))), payloads)
}

async fn count(queue: &Queue<i32>, state: JobState) -> usize {
    queue.list().state(state).limit(10_000).await.unwrap().len()
}

pub async fn drained<T>(queue: &Queue<T>) {
    until(async || queue.list().await.unwrap().is_empty()).await;
}

async fn every_free_slot_is_filled_and_no_more(db: Database) {
    let queue = db.open().await.queue::<i32>("q").unwrap();
    queue.enqueue_many(&[0; 40]).await.unwrap();
    let shared = Arc::new((Barrier::new(4), Semaphore::new(4)));
    let _worker = queue.worker().concurrency(4).spawn(move |_| {
        let shared = shared.clone();
        async move {
            let _slot = shared.1.try_acquire().map_err(PermanentError::new)?;
            shared.0.wait().await;
            Handled::Ok(())
        }
    });
    drained(&queue).await;
}

async fn heartbeats_keep_a_slow_job(db: Database) {
    let clock = ManualClock::new(std::time::SystemTime::now());
    let queue = db.open_with(|builder| builder.clock(clock.clone())).await.queue::<i32>("q").unwrap();
    let id = queue.enqueue(&1).await.unwrap();
    let (_worker, mut jobs) = passing_out(&queue, 1);
    let job = soon(jobs.recv()).await.unwrap();
    for _ in 0..4 {
        clock.advance(Duration::from_secs(110));
        let renewed = Some(clock.now() + job.visibility_timeout());
        until(async || queue.get(id).await.unwrap().unwrap().claim_expires_at() == renewed).await;
    }
    assert!(!job.is_cancelled() && job.ack().await.unwrap());
}

async fn a_lost_claim_signals_its_handler(db: Database) {
    let clock = ManualClock::new(std::time::SystemTime::now());
    let queue = db.open_with(|builder| builder.clock(clock.clone())).await.queue::<i32>("q").unwrap();
    queue.enqueue(&1).await.unwrap();
    let (_worker, mut jobs) = passing_out(&queue, 2);
    let first = soon(jobs.recv()).await.unwrap();
    clock.advance(first.visibility_timeout());
    soon(first.cancelled()).await;
    let second = soon(jobs.recv()).await.unwrap();
    assert_eq!((second.attempts(), second.is_cancelled()), (2, false));
    assert!(second.ack().await.unwrap());
}

async fn panics_retry_and_bad_payloads_fail_alone(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    store.queue("q").unwrap().enqueue(&"no number").await.unwrap();
    queue.enqueue_many(&[0, 1]).await.unwrap();
    let _worker = queue.worker().auto_start(false).spawn(async |job| {
        assert!(*job.payload() != 0, "on purpose");
        Handled::Ok(())
    });
    assert_eq!(store.run_due().await.unwrap().ran, 3);
    let left = queue.list().await.unwrap();
    assert_eq!(left.iter().map(|job| job.state()).collect::<Vec<_>>(), [JobState::Dead, JobState::Pending]);
    assert_eq!(left[1].last_error(), Some("the handler panicked: on purpose"));
}

async fn stop_waits_for_running_handlers(db: Database) {
    let queue = db.open().await.queue::<i32>("q").unwrap();
    queue.enqueue_many(&[1, 2]).await.unwrap();
    let (started, mut starts) = mpsc::unbounded_channel();
    let worker = queue.worker().spawn(move |_| {
        let (finish, finished) = tokio::sync::oneshot::channel::<()>();
        started.send(finish).unwrap();
        finished
    });
    let finish = soon(starts.recv()).await.unwrap();
    let mut stopping = std::pin::pin!(worker.stop());
    assert!(tokio::time::timeout(ms(100), &mut stopping).await.is_err());
    finish.send(()).unwrap();
    soon(stopping).await;
    assert_eq!(
        queue.list().await.unwrap().iter().map(|job| (job.payload_text(), job.attempts())).collect::<Vec<_>>(),
        [("2", 0)]
    );
}

async fn stop_signals_and_releases_a_handler_that_hangs(db: Database) {
    let queue = db.open().await.queue::<i32>("q").unwrap();
    let id = queue.enqueue(&1).await.unwrap();
    let (worker, mut jobs) = passing_out(&queue, 1);
    let job = soon(jobs.recv()).await.unwrap();
    soon(worker.stop_within(ms(20))).await;
    assert!(job.is_cancelled());
    until(async || {
        queue.get(id).await.unwrap().is_some_and(|job| (job.state(), job.attempts()) == (JobState::Pending, 0))
    })
    .await;
}

/// On one thread, where tokio's clock can be paused. It then moves only from one timer to the next.
#[tokio::test]
async fn stop_returns_on_time_while_the_database_hangs() {
    const TIMEOUT: Duration = Duration::from_secs(5);
    // The manual's 250 ms. Tokio rounds each of the stop's two deadlines up to a whole millisecond.
    const GRACE: Duration = Duration::from_millis(250 + 2);

    for engine in [Engine::File, Engine::Postgres, Engine::PgBouncer] {
        let db = Database::new(engine);
        let store = db.open_with(|builder| builder.lock_timeout(Duration::from_secs(600))).await;
        let queue = store.queue::<i32>("q").unwrap();
        queue.enqueue(&1).await.unwrap();
        let (worker, mut jobs) = passing_out(&queue, 1);
        let job = soon(jobs.recv()).await.unwrap();
        let blocker = db.open().await.begin().await.unwrap();
        if db.is_postgres() {
            blocker.execute("LOCK TABLE quaystore.jobs", &[]).await.unwrap();
        }

        tokio::time::pause();
        let asked = tokio::time::Instant::now();
        soon(worker.stop_within(TIMEOUT)).await;
        let took = asked.elapsed();
        tokio::time::resume();

        assert!((TIMEOUT..=TIMEOUT + GRACE).contains(&took), "on {engine:?} it took {took:?}");
        assert!(job.is_cancelled());
        blocker.rollback().await.unwrap();
    }
}

/// Runs quick jobs until the one with payload 1, which hangs. Gives the most that were processing then.
async fn until_the_slow_job(queue: &Queue<i32>) -> (quaystore::Worker, usize) {
    let payloads: Vec<_> = (0..400).map(|n| i32::from(n == 300)).collect();
    let ids = queue.enqueue_many(&payloads).await.unwrap();
    let ((seen, mut sights), observer) = (mpsc::unbounded_channel(), queue.clone());
    let worker = queue.worker().spawn(move |job| {
        let (seen, later) = (seen.clone(), observer.list().state(JobState::Processing).after(ids[300]));
        async move {
            if *job.payload() == 1 {
                seen.send(later.await?.len())?;
                job.cancelled().await;
            }
            Handled::Ok(())
        }
    });
    (worker, soon(sights.recv()).await.unwrap())
}

async fn prefetched_jobs_do_not_wait_behind_a_slow_handler(db: Database) {
    let queue = db.open().await.queue::<i32>("q").unwrap();
    let (_slow, _) = until_the_slow_job(&queue).await;
    until(async || count(&queue, JobState::Processing).await == 1).await;
    assert!(queue.list().state(JobState::Pending).await.unwrap().iter().all(|job| job.attempts() == 0));
    let (_idle, _payloads) = acking(&queue);
    until(async || queue.list().await.unwrap().len() == 1).await;
}

async fn nothing_is_prefetched_on_its_last_attempt_or_under_controls(db: Database) {
    let store = db.open().await;
    let last_attempt = store.queue("last").unwrap().with_options(QueueOptions::new().max_attempts(1)).unwrap();
    let controlled = store.queue("controlled").unwrap();
    controlled.configure().max_running(1_000).await.unwrap();
    for queue in [last_attempt, controlled] {
        assert_eq!(until_the_slow_job(&queue).await.1, 0, "{queue:?}");
    }
}

async fn a_storage_error_is_survived(db: Database) {
    quaystore_tests::logs::record();
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    let (rename, back) = (
        "ALTER TABLE quaystore_queues RENAME COLUMN ordered TO x",
        "ALTER TABLE quaystore_queues RENAME COLUMN x TO ordered",
    );
    store.execute(&db.spell(rename), &[]).await.unwrap();
    queue.enqueue(&1).await.unwrap();
    let (_worker, mut payloads) = acking(&queue);
    until(async || quaystore_tests::logs::events("ordered").iter().any(|event| event["event"] == "error")).await;
    store.execute(&db.spell(back), &[]).await.unwrap();
    assert_eq!(soon(payloads.recv()).await.unwrap(), "1");
}

async fn acks_that_fail_beside_a_claim_cost_no_job_a_second_run(db: Database) {
    let store = db.open().await;
    let fail_once = "
        CREATE SEQUENCE tries;
        CREATE FUNCTION fail_once() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN IF nextval('tries') = 1 THEN RAISE 'once'; END IF; RETURN NULL; END $$;
        CREATE TRIGGER fail_once AFTER DELETE ON quaystore.jobs FOR EACH ROW WHEN (OLD.id = 2000)
            EXECUTE FUNCTION fail_once()";
    store.execute_batch(fail_once).await.unwrap();
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue_many(&[0; 5_000]).await.unwrap();
    let _worker = queue.worker().concurrency(200).auto_start(false).spawn(|_| std::future::ready(Handled::Ok(())));
    assert_eq!(store.run_due().await.unwrap().ran, 5_000);
    assert!(queue.list().await.unwrap().is_empty());
    assert_eq!(db.client().await.query_one("SELECT last_value FROM tries", &[]).await.unwrap().get::<_, i64>(0), 2);
}

async fn a_job_redriven_under_workers_runs_once_more(db: Database) {
    let queue = db.open().await.queue::<i32>("q").unwrap();
    let runs = Arc::new(AtomicU32::new(0));
    let _workers = [runs.clone(), runs.clone()].map(|runs| {
        queue.worker().concurrency(4).spawn(move |job| {
            runs.fetch_add(1, SeqCst);
            std::future::ready(if job.last_error().is_none() { Err(PermanentError::new("once")) } else { Ok(()) })
        })
    });
    queue.enqueue_many(&[0; 50]).await.unwrap();
    let mut revived = 0;
    until(async || {
        let (one, other) = tokio::join!(queue.redrive_all().into_future(), queue.redrive_all().into_future());
        revived += [one, other].into_iter().flatten().flatten().count();
        queue.list().await.unwrap().is_empty()
    })
    .await;
    assert_eq!((revived, runs.load(SeqCst)), (50, 100));
}

#[tokio::test]
async fn a_permanent_error_is_seen_through_anyhow() {
    let queue = quaystore::Store::open(":memory:").await.unwrap().queue::<i32>("q").unwrap();
    let id = queue.enqueue(&1).await.unwrap();
    queue.run_once(async |_| anyhow::Result::<()>::Err(PermanentError::new("no address").into())).await.unwrap();
    let job = queue.get(id).await.unwrap().unwrap();
    assert_eq!((job.state(), job.last_error()), (JobState::Dead, Some("no address")));
}
