//! Queue controls in real time. The crash tests check their strictness across processes.

use std::time::SystemTime;

use quaystore_tests::{database::Database, ms, on, soon};

use crate::workers::{acking, drained};

on!(shared_engines:
    a_worker_wakes_when_a_slot_or_a_line_opens_elsewhere,
    a_worker_wakes_when_a_pause_ends_or_a_rate_window_opens,
    racing_duplicates_make_one_job,
    racing_rate_limits_allow_exactly_the_limit,
);

async fn a_worker_wakes_when_a_slot_or_a_line_opens_elsewhere(db: Database) {
    let (here, there) = (db.open().await, db.open().await);
    for name in ["slot", "key", "line"] {
        let queue = there.queue::<i32>(name).unwrap();
        let settings = queue.configure().max_running((name == "slot").then_some(1));
        settings.max_running_per_key((name == "key").then_some(1)).ordered(name == "line").await.unwrap();
        queue.enqueue_many(&[1, 2]).key("k").await.unwrap();
        let first = queue.claim_one().await.unwrap().unwrap();
        let (_worker, mut payloads) = acking(&here.queue::<i32>(name).unwrap());
        assert!(tokio::time::timeout(ms(150), payloads.recv()).await.is_err(), "{name}");
        first.ack().await.unwrap();
        assert_eq!(soon(payloads.recv()).await.unwrap(), "2");
    }
}

async fn a_worker_wakes_when_a_pause_ends_or_a_rate_window_opens(db: Database) {
    let queue = db.open().await.queue::<i32>("q").unwrap();
    queue.pause().await.unwrap();
    let (_worker, mut payloads) = acking(&db.open().await.queue::<i32>("q").unwrap());
    queue.enqueue(&1).await.unwrap();
    assert!(tokio::time::timeout(ms(150), payloads.recv()).await.is_err());
    queue.resume().await.unwrap();
    soon(payloads.recv()).await;

    queue.pause_until(SystemTime::now() + ms(150)).await.unwrap();
    queue
        .configure()
        .rate(quaystore::Rate::new(2, ms(60)))
        .rate_per_key(quaystore::Rate::new(1, ms(40)))
        .await
        .unwrap();
    queue.enqueue_many(&[2; 4]).key("k").await.unwrap();
    queue.enqueue_many(&[3; 4]).await.unwrap();
    drained(&queue).await;
}

async fn racing_duplicates_make_one_job(db: Database) {
    let queues = [db.open().await, db.open().await].map(|store| store.queue::<i32>("q").unwrap());
    for round in 0..20 {
        let racers =
            (0..8).map(|n| tokio::spawn(queues[n % 2].enqueue(&round).dedupe_key(&round.to_string()).into_future()));
        let mut ids: Vec<_> =
            futures_util::future::join_all(racers).await.into_iter().map(|id| id.unwrap().unwrap()).collect();
        ids.dedup();
        assert_eq!(ids.len(), 1);
    }
    assert_eq!(queues[0].list().await.unwrap().len(), 20);
}

async fn racing_rate_limits_allow_exactly_the_limit(db: Database) {
    let stores = [db.open().await, db.open().await];
    let racers = (0..40)
        .map(|n| tokio::spawn(stores[n % 2].rate_limit("api", quaystore::Rate::new(7, ms(3_600_000))).into_future()));
    let answers = futures_util::future::join_all(racers).await;
    assert_eq!(answers.into_iter().filter(|answer| answer.as_ref().unwrap().as_ref().unwrap().allowed).count(), 7);
}
