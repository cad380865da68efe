//! Wakes, listeners, locks and runners across handles and processes. The safety poll is at 60 s.

use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use quaystore::{ManualClock, QueueOptions};
use quaystore_tests::{database::Database, ms, on, soon, until};

use crate::{
    actor,
    workers::{acking, passing_out},
};

on!(shared_engines:
    a_commit_in_another_process_wakes_workers_subscribers_and_listeners,
    cancelling_from_another_process_signals_the_handler,
    concurrent_try_lock_loser_is_a_value,
    with_lock_waits_for_a_release_elsewhere,
    three_runners_fire_each_boundary_once,
    wait_for_hears_of_an_ack_elsewhere,
);
on!(every_engine:
    delayed_jobs_and_retries_start_from_their_deadline,
    a_listener_that_falls_far_behind_is_told_once,
    with_lock_renews_and_signals_a_loss,
    dropping_the_store_ends_its_listeners,
    an_enqueue_in_own_sql_wakes_workers,
);

async fn a_commit_in_another_process_wakes_workers_subscribers_and_listeners(db: Database) {
    let (store, mut other) = (db.open().await, actor(&db).await);
    let (_worker, mut payloads) = acking(&store.queue::<String>("q").unwrap());
    let mut subscription = store.stream::<String>("s").unwrap().subscribe("c").await.unwrap();
    let mut listener = store.listen("c").await.unwrap();
    // From the second round on, each is certainly waiting when the commit comes.
    for round in ["1", "2", "3"] {
        let (job, _) = tokio::join!(soon(payloads.recv()), other.ask(format!("enqueue {round}")));
        let (event, _) = tokio::join!(soon(subscription.next()), other.ask(format!("publish {round}")));
        let (sent, _) = tokio::join!(soon(listener.next()), other.ask(format!("notify {round}")));
        let heard =
            [&*job.unwrap(), event.unwrap().unwrap().payload_text(), sent.unwrap().payload_text()].map(str::to_owned);
        assert_eq!(heard, [0; 3].map(|_| format!("\"{round}\"")));
    }
}

async fn cancelling_from_another_process_signals_the_handler(db: Database) {
    let (queue, mut other) = (db.open().await.queue::<i32>("q").unwrap(), actor(&db).await);
    let id = queue.enqueue(&1).await.unwrap();
    let (_worker, mut jobs) = passing_out(&queue, 1);
    let job = soon(jobs.recv()).await.unwrap();
    assert_eq!(other.ask(format!("cancel {id}")).await, "true");
    soon(job.cancelled()).await;
}

async fn concurrent_try_lock_loser_is_a_value(db: Database) {
    let mut actors = Vec::new();
    for _ in 0..6 {
        actors.push(actor(&db).await);
    }
    for _ in 0..10 {
        let answers = join_all(actors.iter_mut().map(|actor| actor.ask("lock"))).await;
        let winners: Vec<_> = answers.iter().enumerate().filter(|(_, answer)| *answer != "null").collect();
        let [(winner, token)] = winners[..] else { panic!("{answers:?}") };
        assert!(token.parse::<i64>().is_ok(), "{token}");

        // The holder also holds SQLite's write lock, and losers still get their answer.
        let mut holder = actors.swap_remove(winner);
        holder.ask("begin").await;
        assert_eq!(join_all(actors.iter_mut().map(|actor| actor.ask("lock"))).await, ["null"; 5]);
        holder.ask("commit").await;
        assert_eq!(holder.ask("unlock").await, "true");
        actors.push(holder);
    }
}

async fn with_lock_waits_for_a_release_elsewhere(db: Database) {
    let (store, mut other) = (db.open().await, actor(&db).await);
    let first: i64 = other.ask("lock").await.parse().unwrap();
    let mut waiting = std::pin::pin!(store.with_lock("l", Duration::from_secs(60)).run(async |lock| lock.token()));
    assert!(tokio::time::timeout(ms(100), &mut waiting).await.is_err());
    other.ask("unlock").await;
    assert!(soon(waiting).await.unwrap() > first);
}

async fn with_lock_renews_and_signals_a_loss(db: Database) {
    let clock = ManualClock::new(SystemTime::now());
    let store = db.open_with(|builder| builder.clock(clock.clone())).await;
    let expires_at = async || store.stats().await.unwrap().locks[0].expires_at;
    let body = async |lock: quaystore::LockGuard| {
        let first = expires_at().await;
        clock.advance(ms(1));
        until(async || expires_at().await > first).await;
        assert!(!lock.is_lost());
        clock.advance(Duration::from_secs(60));
        lock.lost().await;
    };
    soon(store.with_lock("l", ms(3_000)).wait(Duration::ZERO).run(body)).await.unwrap();
}

async fn three_runners_fire_each_boundary_once(db: Database) {
    let clock = ManualClock::new(SystemTime::now());
    let stores = join_all((0..3).map(|_| db.open_with(|builder| builder.clock(clock.clone())))).await;
    let _runners: Vec<_> = stores.iter().map(|store| store.run_schedules()).collect();
    let queue = stores[0].queue::<()>("q").unwrap();
    let first = stores[0].schedule("n", "@every 1h", &queue, &()).await.unwrap().next_at();
    for boundaries in 1..=20 {
        clock.advance(Duration::from_secs(3_600));
        until(async || queue.list().await.unwrap().len() >= boundaries).await;
    }
    let fired: Vec<_> = queue.list().await.unwrap().iter().map(|job| job.scheduled_for().unwrap()).collect();
    assert_eq!(fired, Vec::from_iter((0..20).map(|hours| first + Duration::from_secs(3_600 * hours))));
}

async fn wait_for_hears_of_an_ack_elsewhere(db: Database) {
    let options = QueueOptions::new().result_ttl(Duration::from_secs(60));
    let (here, there) = (db.open().await.queue::<i32>("q").unwrap().with_options(options).unwrap(), db.open().await);
    let id = here.enqueue(&20).await.unwrap();
    let job = there.queue::<i32>("q").unwrap().claim_one().await.unwrap().unwrap();
    let mut waiting = std::pin::pin!(here.wait_for::<i32>(id, Duration::MAX));
    assert!(tokio::time::timeout(ms(100), &mut waiting).await.is_err());
    job.ack_with(&21).await.unwrap();
    assert_eq!(soon(waiting).await.unwrap(), 21);
}

async fn delayed_jobs_and_retries_start_from_their_deadline(db: Database) {
    let queue = db.open().await.queue::<i32>("q").unwrap();
    let (_worker, mut jobs) = passing_out(&queue, 2);
    queue.enqueue(&1).delay(ms(150)).await.unwrap();
    let job = soon(jobs.recv()).await.unwrap();
    assert!(job.claimed_at().unwrap() >= job.enqueued_at() + ms(150));
    job.retry().delay(ms(150)).await.unwrap();
    assert_eq!(soon(jobs.recv()).await.unwrap().attempts(), 2);
}

async fn a_listener_that_falls_far_behind_is_told_once(db: Database) {
    let store = db.open().await;
    let (mut slow, mut marker) = (store.listen("c").await.unwrap(), store.listen("done").await.unwrap());
    for batch in 0..3 {
        let tx = store.begin().await.unwrap();
        let numbers = "WITH RECURSIVE n(i) AS (SELECT CAST($1 AS int) UNION ALL SELECT i + 1 FROM n WHERE i < CAST($1 AS int) + 3999)";
        let send = if db.is_postgres() {
            "SELECT quaystore.notify('c', i::text)"
        } else {
            "INSERT INTO quaystore_notify SELECT 'c', i"
        };
        tx.execute(&format!("{numbers} {send} FROM n"), &[&(batch * 4_000)]).await.unwrap();
        store.notify_within(&tx, "done", &()).await.unwrap();
        tx.commit().await.unwrap();
        soon(marker.next()).await;
    }
    for expected in 0..10_000 {
        assert_eq!(slow.next().await.unwrap().payload::<i32>().unwrap(), expected);
    }
    assert!(slow.next().await.unwrap().missed());
    store.notify("c", "caught up").await.unwrap();
    assert_eq!(soon(slow.next()).await.unwrap().payload_text(), "\"caught up\"");
    if !db.is_postgres() {
        assert_eq!(store.query("SELECT id FROM quaystore_notifications", &[]).await.unwrap().len(), 10_000);
    }
}

async fn dropping_the_store_ends_its_listeners(db: Database) {
    let mut listener = db.open().await.listen("c").await.unwrap();
    assert!(soon(listener.next()).await.is_none());
}

async fn an_enqueue_in_own_sql_wakes_workers(db: Database) {
    let store = db.open().await;
    let (_worker, mut payloads) = acking(&store.queue::<i32>("q").unwrap());
    let sql = if db.is_postgres() {
        "SELECT quaystore.enqueue('q', $1)"
    } else {
        "INSERT INTO quaystore_enqueue (queue, payload) VALUES ('q', $1)"
    };
    for round in ["1", "2", "3"] {
        store.execute(sql, &[&round]).await.unwrap();
        assert_eq!(soon(payloads.recv()).await.unwrap(), round);
    }
}
