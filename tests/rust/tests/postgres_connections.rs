//! Reaching Postgres: URLs, TLS, roles, poolers, and connections that break.

use std::{
    collections::HashSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, SystemTime},
};

use quaystore::{ErrorCode, QueueOptions, Store};
use quaystore_tests::{
    Handled,
    database::{Database, Server, psql, repository},
    logs, ms, on,
    process::Process,
    proxy::Proxy,
    soon, until,
};

use crate::workers::{acking, drained, passing_out};

on!([Postgres]:
    hot_calls_take_one_round_trip,
    any_schema_name_is_quoted_safely,
    a_role_with_no_ddl_rights_opens_a_printed_migration,
    a_killed_listener_reconnects_and_reports_what_it_missed,
    a_proxy_that_goes_silent_is_noticed_and_mended,
    a_rollback_that_hangs_does_not_hide_why_a_call_failed,
    stop_and_close_return_while_the_server_is_silent,
    the_servers_clock_decides,
    a_sequence_that_is_behind_is_named_and_the_manual_cures_it,
    a_burst_of_commits_sends_few_wakes_and_none_inside_a_commit,
);
on!([PgBouncer]:
    behind_a_pooler_with_no_listen_url_queues_poll_and_listen_is_refused,
    a_sqlx_pool_behind_a_pooler_that_nobody_mentions_does_not_listen,
);

async fn hot_calls_take_one_round_trip(db: Database) {
    let proxy = Proxy::before(&db.direct).await;
    let store = db.builder().listen_url(&db.direct).pool_size(1).open(&proxy.url).await.unwrap();
    let queue = store.queue::<i32>("q").unwrap();
    // A wake may go out in between, and a first use prepares, so each call's least count is taken.
    let mut least = [u64::MAX; 8];
    for round in 0..30 {
        let (mut index, mut before) = (0, proxy.switches.round_trips.load(SeqCst));
        let mut lap = || {
            let now = proxy.switches.round_trips.load(SeqCst);
            least[index] = least[index].min(now - before);
            (index, before) = (index + 1, now);
        };
        queue.enqueue(&1).await.map(|_| lap()).unwrap();
        queue.enqueue_many(&[2, 3]).await.map(|_| lap()).unwrap();
        queue.enqueue(&4).dedupe_key("k").await.map(|_| lap()).unwrap();
        let mut jobs = queue.claim(4).await.inspect(|_| lap()).unwrap();
        jobs.pop().unwrap().ack().await.map(|_| lap()).unwrap();
        queue.ack_many(jobs).await.map(|_| lap()).unwrap();
        store.try_lock(&round.to_string(), ms(1)).await.map(|_| lap()).unwrap();
        store.stream("s").unwrap().publish(&1).await.map(|_| lap()).unwrap();
    }
    assert_eq!(least, [1; 8]);
}

async fn any_schema_name_is_quoted_safely(db: Database) {
    let schema = "a\"b'; $$ \\ :now {x} ü🚢";
    let (store, other) =
        (db.open_with(|builder| builder.schema(schema)).await, db.open_with(|builder| builder.schema(schema)).await);
    let mut listener = other.listen("c").await.unwrap();
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue(&1).dedupe_key("d").key("k").await.unwrap();
    queue.claim_one().await.unwrap().unwrap().fail("x").await.unwrap();
    assert_eq!(queue.redrive_all().await.unwrap().len(), 1);
    store.notify("c", &1).await.unwrap();
    assert!(soon(listener.next()).await.is_some());
    assert_eq!(store.query("SELECT FROM pg_namespace WHERE nspname = $1", &[&schema]).await.unwrap().len(), 1);
    assert_eq!(db.builder().schema("x".repeat(64)).open(&db.direct).await.unwrap_err().code(), ErrorCode::InvalidName);
}

async fn a_role_with_no_ddl_rights_opens_a_printed_migration(db: Database) {
    let (client, role) = (db.client().await, format!("app_{}", fastrand::u64(..)));
    client.batch_execute(&format!("CREATE ROLE {role} LOGIN PASSWORD 'p@ss?w/rd'")).await.unwrap();
    let url = format!("postgresql://{role}:p@ss?w%2Frd@{}", db.direct.rsplit_once('@').unwrap().1);
    assert!(Store::open(&url).await.unwrap_err().to_string().contains("permission denied"));
    assert!(Store::builder().migrate(false).open(&url).await.unwrap_err().to_string().contains("migrate it first"));

    client.batch_execute(&Store::builder().postgres_migration().unwrap()).await.unwrap();
    let grants = format!(
        "GRANT USAGE ON SCHEMA quaystore TO {role};
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA quaystore TO {role};
         GRANT USAGE ON ALL SEQUENCES IN SCHEMA quaystore TO {role}"
    );
    client.batch_execute(&grants).await.unwrap();
    let store = Store::open(&url).await.unwrap();
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue(&1).key("k").dedupe_key("d").await.unwrap();
    queue.claim_one().await.unwrap().unwrap().fail("x").await.unwrap();
    assert_eq!(queue.redrive_all().await.unwrap().len(), 1);
    store.close().await;
    client.batch_execute(&format!("DROP OWNED BY {role}; DROP ROLE {role}")).await.unwrap();
}

#[tokio::test]
async fn tls_follows_sslmode_and_no_error_shows_the_password() {
    logs::record();
    let server = Server::new(&["fsync = off"]);
    psql(&server.url, "SET password_encryption = 'scram-sha-256'; ALTER ROLE postgres PASSWORD 'pw-not-for-logs'")
        .unwrap();
    let (root, stranger) = (server.folder.join("root.crt"), server.folder.join("stranger.crt"));
    let (root, stranger) = (root.to_str().unwrap(), stranger.to_str().unwrap());
    let uses_tls = async |builder: quaystore::StoreBuilder, url: String| {
        let store = builder
            .open(&url)
            .await
            .inspect_err(|error| assert!(!format!("{error} {error:?}").contains("not-for-logs")))?;
        store.query("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()", &[]).await?[0].get::<bool>(0)
    };
    // The certificate is for `localhost`.
    for (host, query, expected) in [
        ("127.0.0.1", String::new(), Some(true)),
        ("127.0.0.1", "sslmode=disable".to_owned(), Some(false)),
        (
            "127.0.0.1",
            "sslmode=require&channel_binding=require&supa=base-pooler.x&schema=public".to_owned(),
            Some(true),
        ),
        ("127.0.0.1", format!("sslmode=require&sslrootcert={stranger}"), None),
        ("127.0.0.1", format!("sslmode=verify-ca&sslrootcert={root}"), Some(true)),
        ("127.0.0.1", format!("sslmode=verify-full&sslrootcert={root}"), None),
        ("localhost", format!("sslmode=verify-full&sslrootcert={root}"), Some(true)),
        ("localhost", "sslmode=verify-full".to_owned(), None),
        ("localhost", "sslmode=verify-full&sslrootcert=/missing".to_owned(), None),
        ("localhost", "sslmod=require".to_owned(), None),
        ("localhost", "sslmode=maybe".to_owned(), None),
        ("localhost", "password=pw&not-for-logs=x".to_owned(), None),
        ("localhost", "password=wrong-not-for-logs".to_owned(), None),
        ("localhost:not-a-port", String::new(), None),
    ] {
        let url = format!("{}?{query}", server.url.replace("127.0.0.1", host));
        assert_eq!(uses_tls(Store::builder(), url).await.ok(), expected, "{host} {query}");
    }
    let pinned = |file| Store::builder().root_certificate(std::fs::read(file).unwrap());
    assert!(uses_tls(pinned(root), server.url.clone()).await.unwrap());
    assert!(uses_tls(pinned(stranger), server.url.clone()).await.is_err());

    psql(&server.url, "ALTER SYSTEM SET ssl = off").unwrap();
    server.control("stop");
    server.control("start");
    assert!(!uses_tls(Store::builder(), server.url.clone()).await.unwrap());
    assert!(uses_tls(Store::builder(), format!("{}?sslmode=require", server.url)).await.is_err());
    assert!(!logs::text().contains("not-for-logs"));
}

async fn a_killed_listener_reconnects_and_reports_what_it_missed(db: Database) {
    let (proxy, other) = (Proxy::before(&format!("{}?application_name=victim", db.direct)).await, db.open().await);
    let store = db.open_with(|builder| builder.listen_url(&proxy.url)).await;
    let (_worker, mut payloads) = acking(&store.queue::<i32>("q").unwrap());
    let (mut listener, queue) = (store.listen("c").await.unwrap(), other.queue::<i32>("q").unwrap());
    queue.enqueue(&0).await.unwrap();
    soon(payloads.recv()).await;
    drained(&queue).await;

    proxy.switches.refuses.store(true, SeqCst);
    other
        .execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'victim'", &[])
        .await
        .unwrap();
    until(async || proxy.switches.refused.load(SeqCst) > 0).await;
    queue.enqueue(&1).await.unwrap();
    other.notify("c", "in the gap").await.unwrap();
    proxy.switches.refuses.store(false, SeqCst);
    assert_eq!(soon(payloads.recv()).await.unwrap(), "1");
    assert!(soon(listener.next()).await.unwrap().missed());

    other.notify("c", "later").await.unwrap();
    queue.enqueue(&2).await.unwrap();
    assert_eq!(soon(listener.next()).await.unwrap().payload_text(), "\"later\"");
    assert_eq!(soon(payloads.recv()).await.unwrap(), "2");
}

async fn a_proxy_that_goes_silent_is_noticed_and_mended(db: Database) {
    let proxy = Proxy::before(&db.direct).await;
    let store = db.builder().query_timeout(ms(4_000)).open(&proxy.url).await.unwrap();
    let (_worker, mut payloads) = acking(&store.queue::<i32>("q").unwrap());
    let mut listener = store.listen("c").await.unwrap();
    proxy.switches.silences.fetch_add(1, SeqCst);
    db.open().await.queue("q").unwrap().enqueue(&1).await.unwrap();
    assert!(soon(listener.next()).await.unwrap().missed());
    assert_eq!(soon(payloads.recv()).await.unwrap(), "1");
}

async fn a_rollback_that_hangs_does_not_hide_why_a_call_failed(db: Database) {
    let proxy = Proxy::before(&db.direct).await;
    let store = db.builder().query_timeout(ms(1_500)).open(&format!("{}?sslmode=disable", proxy.url)).await.unwrap();
    store.execute("ALTER TABLE quaystore.jobs ADD CONSTRAINT no_zero CHECK (payload <> '0')", &[]).await.unwrap();
    proxy.switches.swallows_rollback.store(true, SeqCst);
    let queue = store.queue::<i32>("q").unwrap();
    let failure = soon(queue.enqueue(&0)).await.unwrap_err().to_string();
    assert!(failure.contains("no_zero"), "{failure}");
    assert!(!proxy.switches.swallows_rollback.load(SeqCst), "the proxy saw no rollback");
    soon(queue.enqueue(&1)).await.unwrap();
}

async fn stop_and_close_return_while_the_server_is_silent(db: Database) {
    let proxy = Proxy::before(&db.direct).await;
    let store = db.builder().open(&proxy.url).await.unwrap();
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue(&1).await.unwrap();
    let (worker, mut jobs) = passing_out(&queue, 1);
    soon(jobs.recv()).await;
    proxy.switches.refuses.store(true, SeqCst);
    proxy.switches.silences.fetch_add(1, SeqCst);
    soon(worker.stop_within(ms(100))).await;
    soon(store.close()).await;
}

async fn a_sequence_that_is_behind_is_named_and_the_manual_cures_it(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue_many(&[1, 2, 3]).await.unwrap();
    let lock = store.try_lock("l", ms(60_000)).await.unwrap().unwrap();
    psql(&db.direct, "ALTER SEQUENCE quaystore.job_ids RESTART; ALTER TABLE quaystore.locks ALTER token RESTART")
        .unwrap();
    let error = queue.enqueue(&4).await.unwrap_err();
    assert!(!error.retryable() && error.to_string().contains("is behind its table"), "{error}");
    let manual = std::fs::read_to_string(repository().join("docs/connecting.md")).unwrap();
    psql(&db.direct, manual.split("```sql").nth(1).unwrap().split("```").next().unwrap()).unwrap();
    assert!(queue.enqueue(&4).await.unwrap() > 3);
    assert!(store.try_lock("other", ms(1)).await.unwrap().unwrap().token() > lock.token());
}

async fn a_sqlx_pool_behind_a_pooler_that_nobody_mentions_does_not_listen(db: Database) {
    let store = Store::builder().open_sqlx(db.sqlx_pool(4)).await.unwrap();
    assert!(store.listen("c").await.unwrap_err().to_string().contains("listen_url"));
    let queue = store.queue::<i32>("q").unwrap();
    futures_util::future::try_join_all((0..50).map(|n| queue.enqueue(&n).dedupe_key(&n.to_string()).into_future()))
        .await
        .unwrap();
}

async fn the_servers_clock_decides(db: Database) {
    let store = db.open().await;
    let mut skewed = Process::start("faketime", &["-f", "+10m", env!("CARGO_BIN_EXE_actor"), &db.direct]);
    skewed.ask("open").await;
    let before = SystemTime::now() - ms(1);
    let id = skewed.ask("enqueue x").await.parse().unwrap();
    skewed.ask("lock").await;
    let run_at = store.queue::<()>("q").unwrap().get(id).await.unwrap().unwrap().run_at();
    let lapses = store.stats().await.unwrap().locks[0].expires_at;
    assert!([run_at, lapses - Duration::from_secs(600)].iter().all(|time| (before..=SystemTime::now()).contains(time)));

    // Time also moves inside a transaction, where `now()` would stand still.
    let (tx, queue) = (store.begin().await.unwrap(), store.queue::<()>("later").unwrap());
    tx.execute("SELECT pg_sleep(0.05)", &[]).await.unwrap();
    let before = SystemTime::now() - ms(1);
    let id = queue.within(&tx).enqueue(&()).delay(ms(60_000)).await.unwrap();
    assert!(queue.within(&tx).get(id).await.unwrap().unwrap().run_at() >= before + ms(60_000));
}

async fn a_burst_of_commits_sends_few_wakes_and_none_inside_a_commit(db: Database) {
    let store = db.open().await;
    let mut listener = quaystore::sqlx::postgres::PgListener::connect(&db.direct).await.unwrap();
    listener.listen("quaystore").await.unwrap();
    let queue = store.queue::<i32>("q").unwrap();
    let started = std::time::Instant::now();
    futures_util::future::try_join_all((0..640).map(|n| queue.enqueue(&n).into_future())).await.unwrap();
    store.close().await;
    let most = started.elapsed().as_millis() / 10 + 2;
    psql(&db.direct, "NOTIFY quaystore, 'end'").unwrap();
    let mut wakes = 0;
    while soon(listener.recv()).await.unwrap().payload() != "end" {
        wakes += 1;
    }
    assert!((1..=most).contains(&wakes), "{wakes} wakes, where one per 10 ms is {most}");
}

async fn behind_a_pooler_with_no_listen_url_queues_poll_and_listen_is_refused(db: Database) {
    let builder = Store::builder().safety_poll(Duration::from_secs(60));
    let store = builder.open(format!("{}?pgbouncer=true", db.location)).await.unwrap();
    assert!(store.listen("c").await.unwrap_err().to_string().contains("listen_url"));
    let (_worker, mut payloads) = acking(&store.queue::<i32>("q").unwrap());
    let other = db.open().await.queue("q").unwrap();
    for n in 0..2 {
        other.enqueue(&n).await.unwrap();
        assert_eq!(soon(payloads.recv()).await.unwrap(), n.to_string());
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_restart_under_eight_producers_and_eight_workers_loses_no_acknowledged_job() {
    let server = Arc::new(Server::new(&[]));
    let options = QueueOptions::new().visibility_timeout(ms(2_000)).max_attempts(u32::MAX);
    let (acknowledged, handled) = (Arc::<Mutex<HashSet<i64>>>::default(), Arc::<Mutex<HashSet<i64>>>::default());
    let (producing, mut producers, mut workers) = (Arc::new(AtomicBool::new(true)), Vec::new(), Vec::new());
    for _ in 0..8 {
        let queue =
            Store::open(&server.url).await.unwrap().queue::<()>("q").unwrap().with_options(options.clone()).unwrap();
        let (acknowledged, handled, producing) = (acknowledged.clone(), handled.clone(), producing.clone());
        workers.push(
            queue.worker().spawn(move |job| std::future::ready(Handled::Ok(handled.lock().unwrap().insert(job.id())))),
        );
        producers.push(tokio::spawn(async move {
            while producing.load(SeqCst) {
                let id = queue.enqueue(&()).await;
                acknowledged.lock().unwrap().extend(id);
                tokio::time::sleep(ms(20)).await;
            }
        }));
    }
    for verb in ["stop", "kill", ""] {
        let so_far = handled.lock().unwrap().len();
        until(async || handled.lock().unwrap().len() > so_far + 100).await;
        let server = server.clone();
        tokio::task::spawn_blocking(move || {
            (!verb.is_empty()).then(|| [verb, "start"].map(|verb| server.control(verb)))
        })
        .await
        .unwrap();
    }
    producing.store(false, SeqCst);
    futures_util::future::try_join_all(producers).await.unwrap();
    until(async || acknowledged.lock().unwrap().is_subset(&handled.lock().unwrap())).await;
}
