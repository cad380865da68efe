//! Transactions, shared commits and dropped futures.

use std::task::Poll;

use futures_util::future::join_all;
use quaystore::{ErrorCode, JobState, Store, Value, rusqlite};
use quaystore_tests::{database::Database, ms, on, soon};

on!(every_engine:
    a_dropped_or_panicking_transaction_leaves_nothing,
    a_future_dropped_at_any_await_is_all_or_nothing,
    own_sql_takes_and_gives_the_usual_types,
    concurrent_claimants_never_share_a_job,
    a_payload_that_does_not_decode_fails_that_job_alone,
    a_count_above_ten_thousand_is_cut,
);
on!([Memory File]:
    one_failure_in_a_shared_commit_fails_only_its_own_call,
    a_handle_refuses_statements_once_sqlite_has_rolled_back,
    a_call_outside_an_open_transaction_is_busy_not_stuck,
);
on!([File]: writes_join_the_callers_own_rusqlite_transaction, reads_do_not_wait_for_an_open_transaction);
on!([Postgres PgBouncer]:
    writes_join_the_callers_own_tokio_postgres_transaction,
    a_commit_that_postgres_turned_into_a_rollback_is_an_error,
    postgres_types_without_a_variant_are_text,
);

async fn with_orders(db: &Database) -> Store {
    let store = db.open_with(|builder| builder.pool_size(2)).await;
    store.execute("CREATE TABLE orders (n bigint)", &[]).await.unwrap();
    store
}

async fn orders(store: &Store) -> usize {
    store.query("SELECT n FROM orders", &[]).await.unwrap().len()
}

async fn a_dropped_or_panicking_transaction_leaves_nothing(db: Database) {
    let store = with_orders(&db).await;
    for panics in [false, true] {
        let store = store.clone();
        let task = tokio::spawn(async move {
            let tx = store.begin().await.unwrap();
            tx.execute("INSERT INTO orders VALUES (1)", &[]).await.unwrap();
            store.queue("q").unwrap().within(&tx).enqueue(&1).await.unwrap();
            assert!(!panics, "on purpose");
        });
        assert_eq!(task.await.is_err(), panics);
    }
    assert_eq!(orders(&store).await, 0);
    assert!(store.queue::<i32>("q").unwrap().list().await.unwrap().is_empty());
}

async fn a_future_dropped_at_any_await_is_all_or_nothing(db: Database) {
    let store = with_orders(&db).await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.configure().max_running(9).await.unwrap();
    for polls in 1.. {
        let mut whole = Box::pin(async {
            let tx = store.begin().await?;
            tx.execute("INSERT INTO orders VALUES (1)", &[]).await?;
            queue.within(&tx).enqueue_many(&[1, 2]).await?;
            tx.commit().await?;
            queue.claim(1).await
        });
        let mut left = polls;
        let cut_short = std::future::poll_fn(|cx| {
            left -= 1;
            let polled = whole.as_mut().poll(cx);
            if polled.is_ready() || left == 0 { Poll::Ready(polled) } else { Poll::Pending }
        });
        let finished = soon(cut_short).await.map(Result::unwrap).is_ready();
        drop(whole);

        let both = db.spell("SELECT (SELECT count(*) FROM orders), (SELECT count(*) FROM quaystore_jobs)");
        let counts = &soon(store.query(&both, &[])).await.unwrap()[0];
        assert_eq!(2 * counts.get::<i64>(0).unwrap(), counts.get::<i64>(1).unwrap(), "dropped after {polls} polls");
        if finished {
            break;
        }
    }
    // No connection went back to the pool with a transaction open: this would not be visible.
    let id = queue.enqueue(&3).await.unwrap();
    let observer = if db.is_postgres() { db.open().await } else { store };
    assert!(observer.queue::<i32>("q").unwrap().get(id).await.unwrap().is_some());
}

async fn own_sql_takes_and_gives_the_usual_types(db: Database) {
    let store = db.open().await;
    let tx = store.begin().await.unwrap();
    let bytes = if db.is_postgres() { "bytea" } else { "blob" };
    let tables = format!(
        "CREATE TABLE t (i int, r double precision, s text, b {bytes}, f boolean, n text); CREATE TABLE u (n int)"
    );
    tx.execute_batch(&tables).await.unwrap();
    let insert = "INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6)";
    assert_eq!(tx.execute(insert, &[&42, &0.5, &"it's", &vec![0_u8, 255], &true, &None::<String>]).await.unwrap(), 1);
    let row = &tx.query("SELECT * FROM t WHERE s = $2 AND i = $1", &[&42_i64, &"it's"]).await.unwrap()[0];
    assert_eq!((row.get::<i32>(0).unwrap(), row.get::<f64>(1).unwrap()), (42, 0.5));
    assert_eq!(
        (row.get_named::<String>("s").unwrap(), row.get::<Vec<u8>>(3).unwrap()),
        ("it's".to_owned(), vec![0, 255])
    );
    assert_eq!((row.get::<bool>(4).unwrap(), row.get::<Option<String>>(5).unwrap()), (true, None));
    assert_eq!(row.get::<String>(0).unwrap_err().code(), ErrorCode::Codec);
    assert_eq!(store.query("SELECT $1", &[&u64::MAX]).await.unwrap_err().code(), ErrorCode::InvalidArgument);
    assert_eq!(row.get::<i64>(9).unwrap_err().code(), ErrorCode::InvalidArgument);
    assert_eq!(tx.execute("DELETE FROM t\0 WHERE false", &[]).await.unwrap_err().code(), ErrorCode::InvalidArgument);
    assert!(tx.execute("INSERT INTO u VALUES ($1)", &[]).await.is_err());
}

async fn concurrent_claimants_never_share_a_job(db: Database) {
    let queue = db.open().await.queue::<i32>("q").unwrap();
    let mut ids = queue.enqueue_many(&Vec::from_iter(0..600)).await.unwrap();
    let claimants = (0..8).map(|_| {
        let queue = queue.clone();
        tokio::spawn(async move {
            let mut ids = Vec::new();
            while let jobs @ [_, ..] = &queue.claim(fastrand::u32(1..8)).await.unwrap()[..] {
                ids.extend(jobs.iter().map(|job| job.id()));
            }
            ids
        })
    });
    let mut claimed: Vec<_> = join_all(claimants).await.into_iter().flat_map(Result::unwrap).collect();
    claimed.sort_unstable();
    ids.sort_unstable();
    assert_eq!(claimed, ids);
}

async fn a_payload_that_does_not_decode_fails_that_job_alone(db: Database) {
    let store = db.open().await;
    let bad = store.queue("q").unwrap().enqueue(&"a secret").await.unwrap();
    let queue = store.queue::<i32>("q").unwrap();
    queue.enqueue(&7).await.unwrap();
    assert_eq!(*queue.claim_one().await.unwrap().unwrap().payload(), 7);
    let dead = queue.get(bad).await.unwrap().unwrap();
    assert_eq!(dead.state(), JobState::Dead);
    assert!(dead.last_error().unwrap().contains("does not decode as i32"));
}

async fn a_count_above_ten_thousand_is_cut(db: Database) {
    let store = db.open().await;
    let (queue, stream, many) = (store.queue("q").unwrap(), store.stream("s").unwrap(), vec![0; 10_001]);
    queue.enqueue_many(&many).await.unwrap();
    stream.publish_many(&many).await.unwrap();
    assert_eq!(queue.list().await.unwrap().len(), 100);
    assert_eq!(queue.list().limit(u32::MAX).await.unwrap().len(), 10_000);
    assert_eq!(queue.claim(u32::MAX).await.unwrap().len(), 10_000);
    assert_eq!(stream.read(0, u32::MAX).await.unwrap().len(), 10_000);
}

async fn one_failure_in_a_shared_commit_fails_only_its_own_call(db: Database) {
    let store = db.open().await;
    let refuse = "CREATE TRIGGER no_13 AFTER INSERT ON quaystore_jobs WHEN NEW.payload = '13' BEGIN SELECT RAISE(FAIL, 'no'); END";
    let queue = store.queue::<i32>("q").unwrap();
    // The calls pile up behind this transaction, and so share the next commit.
    let tx = store.begin().await.unwrap();
    tx.execute(refuse, &[]).await.unwrap();
    let calls = join_all((0..30).map(|n| queue.enqueue(&n).into_future()));
    let (results, committed) = tokio::join!(biased; calls, tx.commit());
    committed.unwrap();

    let stored: Vec<_> =
        queue.list().await.unwrap().iter().map(|job| (job.id(), job.decode::<i32>().unwrap())).collect();
    let acknowledged: Vec<_> = results.iter().zip(0..).filter_map(|(id, n)| Some((*id.as_ref().ok()?, n))).collect();
    assert_eq!((stored.len(), &stored), (29, &acknowledged));
    assert_eq!(results[13].as_ref().unwrap_err().code(), ErrorCode::Database);
}

async fn a_handle_refuses_statements_once_sqlite_has_rolled_back(db: Database) {
    let store = db.open().await;
    store.execute("CREATE TABLE once (n UNIQUE ON CONFLICT ROLLBACK)", &[]).await.unwrap();
    let (tx, queue) = (store.begin().await.unwrap(), store.queue("q").unwrap());
    tx.execute("INSERT INTO once VALUES (1), (1)", &[]).await.unwrap_err();
    assert_eq!(queue.within(&tx).enqueue(&1).await.unwrap_err().code(), ErrorCode::Closed);
    assert_eq!(tx.execute("INSERT INTO once VALUES (2)", &[]).await.unwrap_err().code(), ErrorCode::Closed);
    assert_eq!(tx.commit().await.unwrap_err().code(), ErrorCode::Closed);
    assert!(queue.list().await.unwrap().is_empty());
}

async fn a_call_outside_an_open_transaction_is_busy_not_stuck(db: Database) {
    let store = db.open_with(|builder| builder.lock_timeout(ms(50))).await;
    let (tx, queue) = (store.begin().await.unwrap(), store.queue("q").unwrap());
    let error = soon(queue.enqueue(&1)).await.unwrap_err();
    assert!(error.code() == ErrorCode::Busy && error.retryable());
    queue.within(&tx).enqueue(&2).await.unwrap();
    tx.commit().await.unwrap();
    assert_eq!(queue.list().await.unwrap().len(), 1);
}

async fn reads_do_not_wait_for_an_open_transaction(db: Database) {
    let store = db.open().await;
    let (tx, queue) = (store.begin().await.unwrap(), store.queue("q").unwrap());
    let id = queue.within(&tx).enqueue(&1).await.unwrap();
    assert!(queue.get(id).await.unwrap().is_none());
}

async fn writes_join_the_callers_own_rusqlite_transaction(db: Database) {
    let store = with_orders(&db).await;
    let queue = store.queue::<i32>("q").unwrap();
    let mut listener = store.listen("c").await.unwrap();
    queue.enqueue(&0).await.unwrap();
    let job = queue.claim_one().await.unwrap().unwrap();
    let location = db.location.clone();
    let with_no_runtime = std::thread::spawn(move || {
        let mut connection = rusqlite::Connection::open(location).unwrap();
        let attached = Store::attach(&connection).unwrap();
        for n in [1, 2] {
            let tx = connection.transaction().unwrap();
            tx.execute("INSERT INTO orders VALUES (?1)", [n]).unwrap();
            attached.queue("q").unwrap().within(&tx).enqueue(&n).run().unwrap();
            attached.outbox("o").unwrap().within(&tx).enqueue(&n).run().unwrap();
            attached.stream("s").unwrap().within(&tx).publish(&n).run().unwrap();
            attached.workflow::<i32, ()>("w").unwrap().within(&tx).start(&n).run().unwrap();
            attached.notify_within(&tx, "c", &n).run().unwrap();
            job.within(&tx).ack().run().unwrap();
            if n == 2 { tx.commit() } else { tx.rollback() }.unwrap();
        }
        let tx = connection.transaction().unwrap();
        tx.execute_batch("ROLLBACK").unwrap();
        assert_eq!(attached.queue("q").unwrap().within(&tx).enqueue(&3).run().unwrap_err().code(), ErrorCode::Closed);
    });
    with_no_runtime.join().unwrap();
    let runs = store.workflow::<i32, ()>("w").unwrap().search().await.unwrap().runs;
    assert_eq!(Vec::from_iter(runs.iter().map(|run| run.input::<i32>().unwrap())), [2]);
    assert_only_the_second_committed(&store, &mut listener).await;
}

async fn assert_only_the_second_committed(store: &Store, listener: &mut quaystore::Listener) {
    assert_eq!(orders(store).await, 1);
    for queue in [store.queue::<i32>("q").unwrap(), store.outbox("o").unwrap()] {
        assert_eq!(queue.list().await.unwrap().iter().map(|job| job.payload_text()).collect::<Vec<_>>(), ["2"]);
    }
    assert_eq!(store.stream::<i32>("s").unwrap().read(0, 9).await.unwrap()[0].payload().unwrap(), 2);
    assert_eq!(soon(listener.next()).await.unwrap().payload_text(), "2");
}

async fn writes_join_the_callers_own_tokio_postgres_transaction(db: Database) {
    let (store, mut client) = (with_orders(&db).await, db.client().await);
    let (queue, stream) = (store.queue::<i64>("q").unwrap(), store.stream::<i64>("s").unwrap());
    let (mut listener, mut subscription) = (store.listen("c").await.unwrap(), stream.subscribe("c").await.unwrap());
    queue.enqueue(&0).await.unwrap();
    let job = queue.claim_one().await.unwrap().unwrap();
    let writes = async {
        for n in [1, 2] {
            let tx = client.transaction().await.unwrap();
            tx.execute("INSERT INTO orders VALUES ($1)", &[&n]).await.unwrap();
            queue.within(&tx).enqueue(&n).await.unwrap();
            store.outbox("o").unwrap().within(&tx).enqueue(&n).await.unwrap();
            stream.within(&tx).publish(&n).await.unwrap();
            store.notify_within(&tx, "c", &n).await.unwrap();
            job.within(&tx).ack().await.unwrap();
            if n == 2 { tx.commit().await } else { tx.rollback().await }.unwrap();
        }
    };
    let (woken_by, ()) = tokio::join!(soon(subscription.next()), writes);
    assert_eq!(woken_by.unwrap().unwrap().payload().unwrap(), 2);
    assert_only_the_second_committed(&store, &mut listener).await;
}

async fn a_commit_that_postgres_turned_into_a_rollback_is_an_error(db: Database) {
    let store = db.open_with(|builder| builder.pool_size(1)).await;
    let (tx, queue) = (store.begin().await.unwrap(), store.queue("q").unwrap());
    queue.within(&tx).enqueue(&1).await.unwrap();
    let cause = tx.execute("SELECT 1 / 0", &[]).await.unwrap_err();
    assert!(std::error::Error::source(&cause).unwrap().is::<quaystore::tokio_postgres::Error>());
    assert_eq!(queue.within(&tx).enqueue(&2).await.unwrap_err().code(), ErrorCode::Closed);
    assert_eq!(tx.commit().await.unwrap_err().code(), ErrorCode::Closed);
    assert!(queue.list().await.unwrap().is_empty());
}

async fn postgres_types_without_a_variant_are_text(db: Database) {
    let store = db.open().await;
    for (kind, text) in [
        ("numeric", "-12345.00670"),
        ("numeric", "0.00000001"),
        ("numeric", "100000000000000000000"),
        ("uuid", "0190c2f4-0000-7000-8000-0000000000ff"),
        ("jsonb", r#"{"a": 1}"#),
        ("timestamptz", "2027-01-15T08:00:00.5Z"),
        ("timestamp", "1999-01-15T08:00:00"),
        ("date", "2027-01-15"),
    ] {
        assert_eq!(
            store.query(&format!("SELECT $1::{kind}"), &[&text]).await.unwrap()[0].get::<String>(0).unwrap(),
            text
        );
    }
    let row = &store.query("SELECT sum(20000::bigint), current_setting('enable_seqscan')", &[]).await.unwrap()[0];
    assert_eq!((row.get::<Value>(0).unwrap(), row.get::<String>(1).unwrap()), (Value::Int(20_000), "on".to_owned()));
    assert!(store.query("SELECT point(1, 2)", &[]).await.unwrap_err().to_string().contains("::text"));
}

#[tokio::test]
async fn a_handle_of_another_store_is_refused() {
    let open = async || quaystore::Store::open(":memory:").await.unwrap();
    let (ours, theirs) = (open().await, open().await.queue::<i32>("q").unwrap());
    theirs.enqueue(&1).await.unwrap();
    let scheduled = ours.schedule("n", "@daily", &theirs, &1).await;
    let acked = ours.queue("q").unwrap().ack_many(theirs.claim(1).await.unwrap()).await;
    assert_eq!([scheduled.unwrap_err().code(), acked.unwrap_err().code()], [ErrorCode::InvalidArgument; 2]);
}
