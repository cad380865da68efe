//! Inspecting and repairing, on both engines.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
    time::Duration,
};

use quaystore::{rusqlite::Connection, tokio_postgres};

use crate::support::{Ran, Running, Sandbox};

fn repair_a_queue(sandbox: &Sandbox) {
    sandbox.pipe("enqueue q --max-attempts 1 --key tenant", "1\n2\n3\n4").ok();
    Ran::of(&mut sandbox.worker("q --drain", "grep -q 1 || { echo no route >&2; exit 1; }")).ok();
    assert!(sandbox.run("stats --prometheus").ok().contains("_jobs{queue=\"q\",outbox=\"false\",state=\"dead\"} 3\n"));
    assert!(sandbox.run("jobs q --state dead").ok().contains("exit status: 1\\nno route"));
    assert!(sandbox.run("show q 2").ok().contains("no route"));
    sandbox.run("show q 1").fails(1, "has no job 1");
    let page = sandbox.run("jobs q --limit 2 --json");
    assert!(page.stdout.lines().count() == 2 && page.stderr.contains("--after 3"), "{page:?}");

    assert!(sandbox.run("pause q --until 2999-01-01T02:00:00.5+02:00").ok().ends_with("until 2999-01-01T00:00:00Z\n"));
    sandbox.run("pause q").ok();
    sandbox.run("redrive q 2 3 99").fails(1, "passed over job 99");
    assert!(sandbox.run("stats").ok().contains("tenant"));
    assert_eq!(sandbox.run("work q --drain -- cat").ok(), "");
    sandbox.run("cancel q 3 4").fails(1, "passed over job 4");
    sandbox.run("resume q").ok();
    assert_eq!(sandbox.run("work q --drain -- cat").ok(), "2\n");
    assert_eq!(sandbox.run("purge q --state dead").ok(), "purged 1 dead job\n");

    sandbox.pipe("enqueue q --outbox", "5").ok();
    assert!(sandbox.jobs().is_empty());
    assert!(sandbox.run("stats").ok().contains("q (outbox)"));
    assert_eq!(sandbox.run("work q --outbox --drain -- cat").ok(), "5\n");
}

fn follow_a_stream(sandbox: &Sandbox) {
    let numbers: String = (1..=250).map(|number| format!("{number}\n")).collect();
    assert_eq!(sandbox.pipe("publish s --print-offsets", &numbers).ok(), numbers);
    assert_eq!(sandbox.run("tail s --after 0 --payload-only").ok(), numbers);
    assert_eq!(sandbox.json("tail s").len(), 10);
    let mut tail = Running::start(sandbox.command("tail s -n 1 --follow").stdout(Stdio::piped()));
    let mut lines = BufReader::new(tail.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.next().unwrap().starts_with(r#"{"offset":250,"key":null"#));
    sandbox.pipe("publish s --key k", "true").ok();
    assert!(lines.next().unwrap().starts_with(r#"{"offset":251,"key":"k""#));
}

async fn see_schedules_and_locks(sandbox: &Sandbox) {
    let store = sandbox.store().await;
    store.schedule("nightly", "@daily", &store.queue("reports").unwrap(), &1).await.unwrap();
    let _lock = store.try_lock("leader", Duration::from_secs(3_600)).await.unwrap();
    store.stream::<()>("s").unwrap().save_offset("a \"b\"\n", 250).await.unwrap();
    assert!(sandbox.run("stats --prometheus").ok().contains(r#"lag{stream="s",consumer="a \"b\"\n"} 1"#));
    assert!(sandbox.run("locks").ok().contains("leader"));
    assert_eq!(sandbox.json("locks --json")[0]["name"], "leader");
    assert!(sandbox.run("schedules").ok().contains("@daily"));
    for (verb, paused) in [("pause", true), ("resume", false)] {
        sandbox.run(&format!("schedules {verb} nightly")).ok();
        assert_eq!(sandbox.json("schedules --json")[0]["paused"], paused);
    }
    sandbox.run("schedules remove nightly").ok();
    sandbox.run("schedules remove nightly").fails(1, "no schedule");
}

#[tokio::test]
async fn on_sqlite() {
    let sandbox = Sandbox::new();
    let sql = sandbox.run("migrate --print").ok();
    assert!(sandbox.files().is_empty());
    Connection::open(&sandbox.db).unwrap().execute_batch(&sql).unwrap();
    sandbox.run("stats").ok();
    repair_a_queue(&sandbox);
    follow_a_stream(&sandbox);
    see_schedules_and_locks(&sandbox).await;
}

#[tokio::test]
async fn on_postgres() {
    let mut sandbox = Sandbox::new();
    sandbox.db = std::env::var("QUAYSTORE_TEST_POSTGRES").expect("run this through `tests/tools/postgres with`");
    let (client, connection) = tokio_postgres::connect(&sandbox.db, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    let drop_schema = format!("DROP SCHEMA {} CASCADE", sandbox.schema);

    sandbox.run("stats").fails(1, "migrate it first");
    client.batch_execute(&sandbox.run("migrate --print").ok()).await.unwrap();
    sandbox.run("stats").ok();
    client.batch_execute(&drop_schema).await.unwrap();
    sandbox.run("migrate").ok();
    sandbox.run("stats --schema elsewhere").fails(1, "migrate it first");
    sandbox.run("backup copy.db").fails(2, "pg_dump");
    repair_a_queue(&sandbox);
    follow_a_stream(&sandbox);
    see_schedules_and_locks(&sandbox).await;

    let (user, place) = sandbox.db.rsplit_once('@').unwrap();
    let refused = Ran::of(sandbox.command("stats -v").env("QUAYSTORE_DB", format!("{user}hunter2@{place}")));
    assert!(!refused.stderr.contains("hunter2"), "{refused:?}");
    client.batch_execute(&drop_schema).await.unwrap();
}

#[test]
fn watch_shows_changes_and_ends_when_its_reader_leaves() {
    let sandbox = Sandbox::with_jobs("1");
    let mut watch = Running::start(sandbox.command("stats --watch --interval 10ms --json").stdout(Stdio::piped()));
    let mut lines = BufReader::new(watch.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.next().unwrap().contains(r#""ready":1"#));
    sandbox.pipe("enqueue q", "2").ok();
    assert!(lines.any(|line| line.contains(r#""ready":2"#)));
    drop(lines);
    assert_eq!(watch.code(), Some(0));
}

#[tokio::test]
async fn a_blocked_line_can_be_found() {
    let sandbox = Sandbox::new();
    let queue = sandbox.store().await.queue::<i32>("q").unwrap();
    queue.configure().ordered(true).max_running(3).await.unwrap();
    for key in ["a", "b", "a"] {
        queue.enqueue(&0).key(key).await.unwrap();
    }
    assert!(sandbox.run("stats").ok().contains("ordered, 3 running"));
    assert_eq!(sandbox.run("jobs q --key a --json").ok().lines().count(), 2);
    assert!(sandbox.run("pause qq").stderr.contains("is its name right?"));
}

#[test]
fn one_job_can_be_purged_and_a_forgotten_outbox_is_pointed_out() {
    let sandbox = Sandbox::new();
    sandbox.pipe("enqueue hooks --outbox", "1\n2").ok();
    assert!(sandbox.run("purge hooks --state pending").stderr.contains("add --outbox?"));
    assert_eq!(sandbox.run("purge hooks --outbox --state pending --id 2 2").ok(), "purged 1 pending job\n");
    sandbox.run("purge hooks --outbox --state pending --id 2 9").fails(1, "passed over 2 jobs: not pending");
}
