//! Opening SQLite files, good and bad, from one process and from many.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use futures_util::future::join_all;
use quaystore::{Durability, ErrorCode, Store, rusqlite};
use quaystore_tests::{
    database::{Database, Engine},
    ms, on,
    process::Process,
};

use crate::{actor, unopened_actor};

on!([File Postgres]: ten_processes_open_one_empty_database, a_newer_format_is_refused_unharmed);
on!([File]:
    eight_processes_read_then_write,
    a_callers_stale_snapshot_is_busy,
    a_path_is_never_a_uri,
    commits_are_synced_with_full_durability_or_without_a_wal,
    a_plain_query_waits_for_no_writer,
    what_is_no_database_is_left_as_it_was,
    a_missing_folder_a_folder_and_a_fence_are_named,
    a_read_only_file_is_named_and_unchanged,
    a_full_disk_is_an_error_and_loses_nothing,
    other_tables_and_user_version_are_untouched,
);

async fn ten_processes_open_one_empty_database(db: Database) {
    let mut actors: Vec<_> = (0..10).map(|_| unopened_actor(&db.direct)).collect();
    assert_eq!(join_all(actors.iter_mut().map(|actor| actor.ask("open"))).await, ["\"ok\""; 10]);
    assert_eq!(actors[0].ask(db.spell("query SELECT version FROM quaystore_format")).await, "[[1]]");
}

async fn a_newer_format_is_refused_unharmed(db: Database) {
    let store = db.open().await;
    store.execute(&db.spell("UPDATE quaystore_format SET version = 99"), &[]).await.unwrap();
    store.close().await;
    let before = fs::read(&db.location).ok();
    assert_eq!(Store::open(&db.location).await.unwrap_err().code(), ErrorCode::SchemaTooNew);
    assert_eq!(fs::read(&db.location).ok(), before);
}

async fn eight_processes_read_then_write(db: Database) {
    let store = db.open().await;
    store.execute("CREATE TABLE counter AS SELECT 0 AS n", &[]).await.unwrap();
    let mut actors = join_all((0..8).map(|_| actor(&db))).await;
    assert_eq!(join_all(actors.iter_mut().map(|actor| actor.ask("count 100"))).await, ["null"; 8]);
    assert_eq!(store.query("SELECT n FROM counter", &[]).await.unwrap()[0].get::<i64>(0).unwrap(), 800);
}

async fn a_callers_stale_snapshot_is_busy(db: Database) {
    let queue = db.open().await.queue::<i32>("q").unwrap();
    let mut connection = rusqlite::Connection::open(&db.location).unwrap();
    let tx = connection.transaction().unwrap();
    assert!(queue.within(&tx).list().run().unwrap().is_empty());
    queue.enqueue(&1).await.unwrap();
    let error = queue.within(&tx).enqueue(&2).run().unwrap_err();
    assert!(error.code() == ErrorCode::Busy && error.retryable());
}

fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

async fn a_path_is_never_a_uri(db: Database) {
    for name in ["a.db?mode=ro", "file:b.db?mode=memory"] {
        let script = r#"cd "$1" && exec "$2" "$3""#;
        let mut actor = Process::start(
            "sh",
            &["-c", script, "-", db.folder.path().to_str().unwrap(), env!("CARGO_BIN_EXE_actor"), name],
        );
        assert_eq!((actor.ask("open").await, actor.ask("enqueue x").await), ("\"ok\"".to_owned(), "1".to_owned()));
        actor.ask("close").await;
    }
    assert_eq!(names(db.folder.path()), ["a.db?mode=ro", "file:b.db?mode=memory"]);
}

async fn what_is_no_database_is_left_as_it_was(db: Database) {
    for content in ["x".to_owned(), "short".to_owned(), "a long letter\n".repeat(999)] {
        fs::write(&db.location, &content).unwrap();
        let error = Store::open(&db.location).await.unwrap_err();
        assert!(error.code() == ErrorCode::Database && error.to_string().contains("not a database"), "{error}");
        assert_eq!(
            (fs::read_to_string(&db.location).unwrap(), names(db.folder.path())),
            (content, vec!["app.db".to_owned()])
        );
    }
}

async fn a_missing_folder_a_folder_and_a_fence_are_named(db: Database) {
    let refusal = async |path: &Path| Store::open(path).await.unwrap_err();
    assert!(refusal(&db.folder.path().join("no/app.db")).await.to_string().contains("folder does not exist"));
    assert!(refusal(db.folder.path()).await.to_string().contains("it is a folder"));
    assert_eq!(refusal(Path::new("")).await.code(), ErrorCode::InvalidArgument);
    assert!(!refusal(Path::new("mysql://u:secret@h/db")).await.to_string().contains("secret"));
    assert!(
        Store::builder().migrate(false).open(&db.location).await.unwrap_err().to_string().contains("does not exist")
    );
    assert!(names(db.folder.path()).is_empty());
    fs::create_dir(format!("{}-wal", db.location)).unwrap();
    assert_eq!(refusal(Path::new(&db.location)).await.code(), ErrorCode::Locked);
}

async fn a_read_only_file_is_named_and_unchanged(db: Database) {
    db.open().await.close().await;
    let before = fs::read(&db.location).unwrap();
    fs::set_permissions(&db.location, fs::Permissions::from_mode(0o444)).unwrap();
    // Root may write anything, unless it gives that right up.
    let script = r#"[ "$(id -u)" != 0 ] || exec setpriv --bounding-set=-dac_override "$@"; exec "$@""#;
    let refusal =
        Process::start("sh", &["-c", script, "-", env!("CARGO_BIN_EXE_actor"), &db.location]).ask("open").await;
    assert!(refusal.starts_with("Database") && refusal.contains("read-only"), "{refusal}");
    assert_eq!((fs::read(&db.location).unwrap(), names(db.folder.path())), (before, vec!["app.db".to_owned()]));
}

async fn a_full_disk_is_an_error_and_loses_nothing(db: Database) {
    // A limit on file size fails writes as a full disk does, and needs no rights.
    let script = r#"trap "" XFSZ; ulimit -f 2000; exec "$@""#;
    let mut actor = Process::start("sh", &["-c", script, "-", env!("CARGO_BIN_EXE_actor"), &db.location]);
    actor.ask("open").await;
    let (acknowledged, refusal) = (actor.ask("fill").await, actor.hear().await);
    assert!(refusal.starts_with("Database") && refusal.contains("disk"), "{refusal}");
    actor.child.kill().await.unwrap();
    let store = db.open().await;
    assert_eq!(store.stats().await.unwrap().queues[0].ready.to_string(), acknowledged);
    assert_eq!(store.query("PRAGMA integrity_check", &[]).await.unwrap()[0].get::<String>(0).unwrap(), "ok");
}

async fn other_tables_and_user_version_are_untouched(db: Database) {
    let connection = rusqlite::Connection::open(&db.location).unwrap();
    connection.execute_batch("CREATE TABLE jobs (n); INSERT INTO jobs VALUES (5); PRAGMA user_version = 7").unwrap();
    let store = db.open().await;
    let read = "SELECT (SELECT n FROM jobs), (SELECT * FROM pragma_user_version),
        (SELECT count(*) FROM sqlite_master WHERE name NOT LIKE 'quaystore%' AND name NOT LIKE 'sqlite%')";
    let row = &store.query(read, &[]).await.unwrap()[0];
    assert_eq!([0, 1, 2].map(|index| row.get::<i64>(index).unwrap()), [5, 7, 1]);
}

async fn commits_are_synced_with_full_durability_or_without_a_wal(db: Database) {
    let level = async |builder: quaystore::StoreBuilder| {
        let store = builder.open(&db.location).await.unwrap();
        let level: i64 = store.query("PRAGMA synchronous", &[]).await.unwrap()[0].get(0).unwrap();
        store.close().await;
        level
    };
    rusqlite::Connection::open(&db.location).unwrap().execute_batch(&db.builder().sqlite_migration()).unwrap();
    assert_eq!(level(db.builder().migrate(false)).await, 2);
    assert_eq!(level(db.builder()).await, 1);
    assert_eq!(level(db.builder().durability(Durability::Full)).await, 2);
}

async fn a_plain_query_waits_for_no_writer(db: Database) {
    let store = db.open().await;
    store.execute("CREATE TABLE t (n)", &[]).await.unwrap();
    let writing = "WITH one AS (SELECT 1) INSERT INTO t SELECT * FROM one RETURNING n";
    assert_eq!(store.query(writing, &[]).await.unwrap().len(), 1);
    let tx = store.begin().await.unwrap();
    tx.execute("DELETE FROM t", &[]).await.unwrap();
    assert_eq!(store.query("select n from t where n = $1", &[&1]).await.unwrap().len(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_backup_under_load_restores_to_a_shop_that_ships_each_order_once() {
    fn shipping(store: &Store) -> quaystore::Worker {
        let store = store.clone();
        store.queue::<i64>("orders").unwrap().worker().spawn(move |job| {
            let store = store.clone();
            async move {
                let tx = store.begin().await?;
                tx.execute("INSERT INTO shipped VALUES ($1)", &[job.payload()]).await?;
                job.within(&tx).ack().await?;
                tx.commit().await
            }
        })
    }
    for engine in [Engine::File, Engine::Memory] {
        let db = Database::new(engine);
        let (store, copy) = (db.open().await, db.folder.path().join("copy.db"));
        let tables = "CREATE TABLE orders (id INTEGER PRIMARY KEY); CREATE TABLE shipped (id UNIQUE);
                      CREATE TABLE filler AS SELECT zeroblob(20000000)";
        store.execute_batch(tables).await.unwrap();
        let options = quaystore::QueueOptions::new().visibility_timeout(ms(1_000)).max_attempts(100);
        let queue = store.queue::<i64>("orders").unwrap().with_options(options).unwrap();
        let order = async || {
            let tx = store.begin().await.unwrap();
            let id = tx.query("INSERT INTO orders DEFAULT VALUES RETURNING id", &[]).await.unwrap()[0].get(0).unwrap();
            queue.within(&tx).enqueue(&id).await.unwrap();
            tx.commit().await.unwrap();
        };
        let _worker = shipping(&store);
        order().await;
        tokio::select! {
            copied = store.backup(&copy) => copied.unwrap(),
            () = async { loop { order().await } } => {}
        }
        assert!(store.backup(&copy).await.unwrap_err().to_string().contains("exists"));
        store.close().await;
        assert_eq!(store.backup(db.folder.path().join("late.db")).await.unwrap_err().code(), ErrorCode::Closed);

        let restored = Store::open(&copy).await.unwrap();
        let _worker = shipping(&restored);
        crate::workers::drained(&restored.queue::<i64>("orders").unwrap()).await;
        let check =
            "SELECT (SELECT count(*) FROM orders), (SELECT count(*) FROM shipped), * FROM pragma_integrity_check";
        let row = &restored.query(check, &[]).await.unwrap()[0];
        let (orders, shipped): (i64, i64) = (row.get(0).unwrap(), row.get(1).unwrap());
        assert!(orders > 0 && orders == shipped && row.get::<String>(2).unwrap() == "ok", "{orders} {shipped}");
    }
}
