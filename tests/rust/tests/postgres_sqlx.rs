//! A store on the application's sqlx pool, and inside its transactions.

use std::time::{Duration, SystemTime};

use quaystore::{ErrorCode, ManualClock, Value, sqlx};
use quaystore_tests::{
    Handled,
    database::{Database, Server},
    ms, on, soon, until,
};
use tokio::sync::{mpsc, oneshot};

on!([Postgres Sqlx]: writes_commit_or_roll_back_with_a_sqlx_transaction, a_stale_ack_is_refused_inside_one);
on!([Sqlx]:
    a_connection_outside_a_transaction_is_refused,
    the_pool_comes_back_with_no_setting_changed,
    handlers_that_hold_the_whole_pool_do_not_stop_heartbeats,
    own_sql_keeps_its_values,
    own_sql_does_not_use_the_applications_prepared_statements,
    the_listener_heals,
);

async fn writes_commit_or_roll_back_with_a_sqlx_transaction(db: Database) {
    let pool = db.sqlx_pool(2);
    let store = db.open().await;
    let queue = store.queue::<String>("q").unwrap();
    let stream = store.stream::<String>("s").unwrap();
    let mut listener = store.listen("c").await.unwrap();
    let (ran, mut runs) = mpsc::unbounded_channel();
    let _worker = queue.worker().spawn(move |job| {
        ran.send(job.payload().clone()).unwrap();
        async { Handled::Ok(()) }
    });
    for fate in ["rolled back", "committed"].map(String::from) {
        let (pool, store, queue, stream) = (pool.clone(), store.clone(), queue.clone(), stream.clone());
        // Spawned, as a web framework would, so that the calls are shown to be `Send`.
        let request = tokio::spawn(async move {
            let mut tx = pool.begin().await.unwrap();
            queue.within_sqlx(&mut tx).enqueue(&fate).await.unwrap();
            stream.within_sqlx(&mut tx).publish(&fate).await.unwrap();
            store.notify_within_sqlx(&mut tx, "c", &fate).await.unwrap();
            if fate == "committed" {
                tx.commit().await.unwrap();
            }
        });
        request.await.unwrap();
    }
    assert_eq!(soon(runs.recv()).await.unwrap(), "committed");
    assert_eq!(soon(listener.next()).await.unwrap().payload_text(), r#""committed""#);
    assert_eq!(stream.read(0, 9).await.unwrap().len(), 1);
}

async fn a_stale_ack_is_refused_inside_one(db: Database) {
    let pool = db.sqlx_pool(1);
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue_many(&[1, 2]).await.unwrap();
    let jobs = queue.claim(2).await.unwrap();
    queue.cancel(jobs[1].id()).await.unwrap();
    let mut tx = pool.begin().await.unwrap();
    jobs[0].within_sqlx(&mut tx).ack().await.unwrap();
    assert_eq!(jobs[1].within_sqlx(&mut tx).ack().await.unwrap_err().code(), ErrorCode::ClaimLost);
    assert!(queue.get(jobs[0].id()).await.unwrap().is_some());
    tx.commit().await.unwrap();
    assert!(queue.get(jobs[0].id()).await.unwrap().is_none());
}

async fn a_connection_outside_a_transaction_is_refused(db: Database) {
    let store = db.open().await;
    let mut connection = db.sqlx_pool(1).acquire().await.unwrap();
    let error = store.queue::<i32>("q").unwrap().within_sqlx(&mut connection).enqueue(&1).await.unwrap_err();
    assert!(error.code() == ErrorCode::InvalidArgument && error.to_string().contains("pool.begin()"), "{error}");
}

async fn the_pool_comes_back_with_no_setting_changed(db: Database) {
    // sqlx closes a connection that it is testing if the wait for it is given up, as it is once the spare has come.
    let options = sqlx::postgres::PgPoolOptions::new().max_connections(1).test_before_acquire(false);
    let pool = options.connect_lazy_with((*db.sqlx_pool(1).connect_options()).clone());
    let settings = async || -> (String, bool) {
        let sql = "SELECT pg_backend_pid() || string_agg(name || setting, ' '), now() = statement_timestamp()
            FROM pg_settings WHERE name NOT LIKE 'plpgsql.%'";
        let row = sqlx::raw_sql(sql).fetch_one(&pool).await.unwrap();
        (sqlx::Row::get(&row, 0), sqlx::Row::get(&row, 1))
    };
    let before = settings().await;
    let store = db.builder().open_sqlx(pool.clone()).await.unwrap();
    let queue = store.queue::<i32>("q").unwrap();
    queue.configure().ordered(true).await.unwrap();
    queue.enqueue(&1).key("k").await.unwrap();
    assert!(queue.run_once(|_| async { Handled::Ok(()) }).await.unwrap());
    store.execute("SELECT 1 / 0", &[]).await.unwrap_err();
    drop(store.begin().await.unwrap());
    store.close().await;
    assert_eq!(settings().await, before);
}

async fn handlers_that_hold_the_whole_pool_do_not_stop_heartbeats(db: Database) {
    let pool = db.sqlx_pool(1);
    let clock = ManualClock::new(SystemTime::now());
    let store = db.builder().clock(clock.clone()).open_sqlx(pool.clone()).await.unwrap();
    let queue = store.queue::<i32>("q").unwrap();
    let ids = queue.enqueue_many(&[0; 4]).await.unwrap();
    let (holds, mut holders) = mpsc::unbounded_channel();
    let _worker = queue.worker().concurrency(4).spawn(move |job| {
        let (pool, holds) = (pool.clone(), holds.clone());
        async move {
            let mut tx = pool.begin().await.unwrap();
            let (finish, finished) = oneshot::channel::<()>();
            holds.send(finish).unwrap();
            let _ = finished.await;
            job.within_sqlx(&mut tx).ack().await.unwrap();
            tx.commit().await.unwrap();
            Handled::Ok(())
        }
    });
    let holder = soon(holders.recv()).await;
    let deadline = async || queue.get(ids[0]).await.unwrap().unwrap().claim_expires_at();
    let first = deadline().await;
    clock.advance(Duration::from_secs(200));
    until(async || deadline().await > first).await;
    drop(holder);
    for _ in 1..4 {
        soon(holders.recv()).await;
    }
    until(async || queue.list().await.unwrap().is_empty()).await;
}

async fn own_sql_keeps_its_values(db: Database) {
    let store = db.open().await;
    let tables =
        "CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (a int, b text, c float8, d bool, e bytea, f uuid, g mood)";
    store.execute_batch(tables).await.unwrap();
    let values = [
        Value::Int(1),
        Value::Text("é".into()),
        Value::Real(0.5),
        Value::Bool(true),
        Value::Blob(vec![0]),
        Value::Null,
    ];
    let params: Vec<_> = values.iter().map(|value| value as _).collect();
    assert_eq!(store.execute("INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6, 'ok')", &params).await.unwrap(), 1);
    let rows = store.query("SELECT * FROM t", &[]).await.unwrap();
    let read: Vec<Value> = (0..7).map(|index| rows[0].get(index).unwrap()).collect();
    assert_eq!(read, [&values[..], &[Value::Text("ok".into())]].concat());
}

async fn the_listener_heals(db: Database) {
    let store = db.open().await;
    let mut listener = store.listen("c").await.unwrap();
    let ours = "datname = current_database() AND application_name = 'quaystore'";
    let end_them = format!("SELECT pid, pg_terminate_backend(pid) FROM pg_stat_activity WHERE {ours}");
    let client = db.client().await;
    let ended: Vec<i32> = client.query(&end_them, &[]).await.unwrap().iter().map(|row| row.get(0)).collect();
    let left = "SELECT FROM pg_stat_activity WHERE pid = ANY($1)";
    quaystore_tests::until(async || client.query(left, &[&ended]).await.unwrap().is_empty()).await;
    assert!(soon(listener.next()).await.unwrap().missed());
    store.notify("c", &1).await.unwrap();
    assert_eq!(soon(listener.next()).await.unwrap().payload_text(), "1");
}

async fn own_sql_does_not_use_the_applications_prepared_statements(db: Database) {
    let pool = db.sqlx_pool(1);
    let store = db.builder().open_sqlx(pool.clone()).await.unwrap();
    store.execute("CREATE TABLE t (n float8)", &[]).await.unwrap();
    sqlx::query("INSERT INTO t VALUES ($1)").bind(1_i64).execute(&pool).await.unwrap();
    store.execute("INSERT INTO t VALUES ($1)", &[&0.5]).await.unwrap();
    assert_eq!(store.query("SELECT sum(n) FROM t", &[]).await.unwrap()[0].get::<f64>(0).unwrap(), 1.5);
}

#[tokio::test]
async fn a_server_that_is_down_is_not_taken_for_a_busy_pool() {
    let server = Server::new(&[]);
    server.control("stop");
    let options = sqlx::postgres::PgPoolOptions::new();
    // The first gives up before the store does. The second counts as used up while it tries to connect.
    for options in [options.clone().acquire_timeout(ms(100)), options.max_connections(1)] {
        let pool = options.connect_lazy(&server.url).unwrap();
        let error = quaystore::Store::builder().lock_timeout(ms(200)).open_sqlx(pool).await.unwrap_err();
        assert!(error.code() == ErrorCode::Database && error.to_string().contains("refused"), "{error}");
    }
}
