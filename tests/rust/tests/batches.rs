//! Workers whose handler takes many jobs. `tests/js/contract/batches.js` asks the same of JavaScript.

use std::time::Duration;

use quaystore::{Job, JobState, Queue, Worker, WorkerBuilder};
use quaystore_tests::{Handled, database::Database, ms, on, until};
use tokio::sync::mpsc;

on!(every_engine:
    a_batch_has_up_to_its_size_and_a_run_of_what_is_due_does_not_wait,
    a_batch_waits_until_it_is_full_and_a_stop_gives_back_one_that_is_not,
    a_handler_settles_single_jobs_and_its_error_goes_for_the_rest,
    a_batch_that_times_out_is_dropped_and_frees_its_slot,
);

fn in_pairs(builder: WorkerBuilder<i32>) -> (Worker, mpsc::UnboundedReceiver<Vec<i32>>) {
    let (sender, seen) = mpsc::unbounded_channel();
    let handler =
        move |jobs: Vec<Job<i32>>| std::future::ready(sender.send(jobs.iter().map(|job| *job.payload()).collect()));
    (builder.batches(2).wait(Duration::from_secs(9_999)).spawn(handler), seen)
}

fn all<T>(mut seen: mpsc::UnboundedReceiver<T>) -> Vec<T> {
    std::iter::from_fn(|| seen.try_recv().ok()).collect()
}

async fn states(queue: &Queue<i32>) -> Vec<(JobState, u32)> {
    queue.list().await.unwrap().iter().map(|job| (job.state(), job.attempts())).collect()
}

async fn a_batch_has_up_to_its_size_and_a_run_of_what_is_due_does_not_wait(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue_many(&[1, 2, 3, 4, 5]).await.unwrap();
    let (_worker, seen) = in_pairs(queue.worker().auto_start(false));
    assert_eq!(store.run_due().await.unwrap().ran, 5);
    assert_eq!((all(seen), states(&queue).await), (vec![vec![1, 2], vec![3, 4], vec![5]], vec![]));
}

async fn a_batch_waits_until_it_is_full_and_a_stop_gives_back_one_that_is_not(db: Database) {
    let queue = db.open().await.queue::<i32>("q").unwrap();
    let (worker, seen) = in_pairs(queue.worker());
    for payload in [1, 2, 3] {
        let id = queue.enqueue(&payload).await.unwrap();
        until(async || queue.get(id).await.unwrap().is_none_or(|job| job.state() != JobState::Pending)).await;
    }
    worker.stop().await;
    assert_eq!((all(seen), states(&queue).await), (vec![vec![1, 2]], vec![(JobState::Pending, 0)]));
}

async fn a_handler_settles_single_jobs_and_its_error_goes_for_the_rest(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue_many(&[1, 2, 3]).await.unwrap();
    store.queue::<bool>("q").unwrap().enqueue(&true).await.unwrap();
    let (sender, errors) = mpsc::unbounded_channel();
    let builder = queue.worker().auto_start(false).on_error(move |error, job| {
        sender.send((job.payload_text().to_owned(), error.is::<std::io::Error>())).unwrap();
    });
    let _worker = builder.batches(9).spawn(async |jobs: Vec<Job<i32>>| {
        let [acked, failed, _left] = jobs.try_into().unwrap();
        acked.ack().await.unwrap();
        failed.fail("its own fault").await.unwrap();
        Err::<(), _>(std::io::Error::other("the disk is full"))
    });
    store.run_due().await.unwrap();
    assert_eq!(states(&queue).await, [(JobState::Dead, 1), (JobState::Pending, 1), (JobState::Dead, 1)]);
    let jobs = queue.list().await.unwrap();
    assert_eq!((jobs[0].last_error(), jobs[1].last_error()), (Some("its own fault"), Some("the disk is full")));
    let errors = all(errors);
    assert!(errors.contains(&("3".into(), true)) && errors.contains(&("true".into(), false)), "{errors:?}");
}

async fn a_batch_that_times_out_is_dropped_and_frees_its_slot(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue_many(&[1, 2, 3]).await.unwrap();
    let (sender, mut alive) = mpsc::unbounded_channel();
    let _worker = queue.worker().auto_start(false).timeout(ms(200)).batches(2).spawn(move |jobs| {
        let (held, dropped) = tokio::sync::oneshot::channel::<()>();
        sender.send(dropped).unwrap();
        async move {
            let _held = held;
            if jobs.len() == 2 { std::future::pending().await } else { Handled::Ok(()) }
        }
    });
    store.run_due().await.unwrap();
    assert_eq!(states(&queue).await, [(JobState::Pending, 1); 2]);
    assert!(quaystore_tests::soon(alive.recv().await.unwrap()).await.is_err());
}
