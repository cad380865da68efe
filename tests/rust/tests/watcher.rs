//! The watcher thread, and what a store holds and leaves behind.

use std::{fs, time::Duration};

use quaystore::{ErrorCode, Store};
use quaystore_tests::{database::Database, logs, ms, on, process::Process, soon, until};

use crate::{actor, unopened_actor};

on!([File]:
    a_replaced_or_deleted_file_ends_listeners_and_is_logged,
    a_watcher_that_starts_and_stops_drops_no_lock,
    a_commit_during_the_watchers_rest_is_not_replayed_or_missed,
    notifications_pruned_unread_are_reported_as_missed,
    threads_do_not_grow_with_listeners_and_end_with_the_store,
    the_watcher_rests_while_nobody_waits,
    a_subscriber_that_stops_reading_holds_bounded_memory,
);
on!([File Postgres]: a_closed_or_dropped_store_leaves_no_task);

async fn a_replaced_or_deleted_file_ends_listeners_and_is_logged(db: Database) {
    logs::record();
    for fate in ["replaced", "deleted"] {
        let path = format!("{}-{fate}", db.location);
        let store = db.builder().open(&path).await.unwrap();
        let mut listener = store.listen("c").await.unwrap();
        let mut subscription = store.stream::<()>("s").unwrap().subscribe("c").await.unwrap();
        fs::write(&db.location, "").unwrap();
        if fate == "replaced" { fs::rename(&db.location, &path) } else { fs::remove_file(&path) }.unwrap();
        assert!(soon(listener.next()).await.is_none() && soon(subscription.next()).await.is_none());
        assert_eq!(logs::events(&path).iter().map(|event| &event["detail"]).collect::<Vec<_>>(), [fate]);
        assert_eq!(store.listen("c").await.unwrap_err().code(), ErrorCode::Closed);
    }
}

async fn a_watcher_that_starts_and_stops_drops_no_lock(db: Database) {
    let store = db.open().await;
    let mut other = unopened_actor(&db.location);
    other.ask("open 100").await;
    let tx = store.begin().await.unwrap();
    let second = db.open().await;
    let listener = second.listen("c").await.unwrap();
    tokio::time::sleep(ms(250)).await;
    drop(listener);
    second.close().await;
    assert!(other.ask("enqueue x").await.starts_with("Busy"));
    tx.commit().await.unwrap();
    assert_eq!(other.ask("enqueue x").await, "1");
}

async fn a_commit_during_the_watchers_rest_is_not_replayed_or_missed(db: Database) {
    let (store, mut other) = (db.open().await, actor(&db).await);
    for round in 0..20 {
        other.ask("notify unheard").await;
        let mut listener = store.listen("c").await.unwrap();
        other.ask(format!("notify {round}")).await;
        assert_eq!(soon(listener.next()).await.unwrap().payload::<String>().unwrap(), round.to_string());
    }
}

async fn notifications_pruned_unread_are_reported_as_missed(db: Database) {
    let store = db.open().await;
    let mut listener = store.listen("c").await.unwrap();
    let flood = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
        INSERT INTO quaystore_notify SELECT CASE WHEN i IN (0, 10000) THEN 'c' ELSE 'other' END, i FROM n";
    store.execute(flood, &[]).await.unwrap();
    assert!(soon(listener.next()).await.unwrap().missed());
    assert_eq!(soon(listener.next()).await.unwrap().payload_text(), "10000");
}

/// The `/proc` folders of an actor's threads that belong to its store.
fn store_threads(actor: &Process) -> Vec<(String, std::path::PathBuf)> {
    let threads =
        fs::read_dir(format!("/proc/{}/task", actor.child.id().unwrap())).unwrap().map(|entry| entry.unwrap().path());
    let named = threads.filter_map(|thread| Some((fs::read_to_string(thread.join("comm")).ok()?, thread)));
    named.filter(|(name, _)| name.starts_with("quay-")).collect()
}

fn status(folder: &std::path::Path, field: &str) -> u64 {
    let text = fs::read_to_string(folder.join("status")).unwrap();
    text.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok()).unwrap()
}

async fn threads_do_not_grow_with_listeners_and_end_with_the_store(db: Database) {
    for ending in ["close", "drop"] {
        let mut actor = actor(&db).await;
        for listeners in [1, 1_000] {
            actor.ask(format!("listen {listeners}")).await;
            until(async || store_threads(&actor).len() == 3).await;
        }
        actor.ask(ending).await;
        until(async || store_threads(&actor).is_empty()).await;
        assert!(!fs::exists(format!("{}-wal", db.location)).unwrap());
    }
    assert_eq!(
        Store::builder().poll_interval(Duration::ZERO).open(&db.location).await.unwrap_err().code(),
        ErrorCode::InvalidArgument
    );
}

async fn the_watcher_rests_while_nobody_waits(db: Database) {
    let mut actor = actor(&db).await;
    // A new thread has its parent's name until it first runs.
    let find_watcher = || store_threads(&actor).into_iter().find(|(name, _)| name.contains("watcher"));
    until(async || store_threads(&actor).len() == 3 && find_watcher().is_some()).await;
    let (_, watcher) = find_watcher().unwrap();
    let sleeps_in_a_while = async || {
        let before = status(&watcher, "voluntary_ctxt_switches:");
        tokio::time::sleep(ms(250)).await;
        status(&watcher, "voluntary_ctxt_switches:") - before
    };
    actor.ask("listen 1").await;
    until(async || sleeps_in_a_while().await > 5).await;
    actor.ask("listen 0").await;
    until(async || sleeps_in_a_while().await == 0).await;
}

async fn a_subscriber_that_stops_reading_holds_bounded_memory(db: Database) {
    let (store, mut actor) = (db.open().await, actor(&db).await);
    let stream = store.stream::<String>("s").unwrap();
    let batch = vec!["x".repeat(73); 10_000];
    stream.publish_many(&batch).await.unwrap();
    assert_eq!(actor.ask("next").await, "1");
    let memory_kb = || status(format!("/proc/{}", actor.child.id().unwrap()).as_ref(), "RssAnon:");
    let before = memory_kb();
    for _ in 1..100 {
        stream.publish_many(&batch).await.unwrap();
    }
    assert!(memory_kb() < before + 4_000, "it grew from {before} kB to {} kB", memory_kb());
    assert_eq!(actor.ask("next").await, "2");
}

async fn a_closed_or_dropped_store_leaves_no_task(db: Database) {
    for closes in [true, false] {
        let store = db.open().await;
        let (worker, runner) = (crate::workers::acking(&store.queue::<i32>("q").unwrap()), store.run_schedules());
        store.queue("q").unwrap().enqueue(&1).await.unwrap();
        let kept = closes.then_some((store, worker, runner));
        if let Some((store, ..)) = &kept {
            soon(store.close()).await;
        }
        until(async || tokio::runtime::Handle::current().metrics().num_alive_tasks() == 0).await;
    }
}
