//! The SQL API, from clients that know nothing of quaystore.

use std::process::Command;

use quaystore::QueueOptions;
use quaystore::sqlx::{self, Connection};
use quaystore_tests::{
    database::{Database, output, psql},
    ms, on, soon,
};

use crate::workers::acking;

on!([File Postgres]: a_shell_and_a_trigger_can_enqueue, a_refusal_names_its_code);
on!([File]: a_key_that_could_not_be_named_again_is_refused, a_row_spoiled_by_hand_hangs_nothing);
on!([Postgres]: a_sqlx_transaction_can_ack_and_save_an_offset);

fn shell(db: &Database, sql: &str) -> Result<String, String> {
    if db.is_postgres() {
        psql(&db.direct, sql)
    } else {
        output(Command::new("sqlite3").args(["-cmd", ".timeout 20000", &db.direct, sql]))
    }
}

fn enqueue(db: &Database, queue: &str, payload: &str) -> String {
    match db.is_postgres() {
        true => format!("SELECT quaystore.enqueue({queue}, {payload})"),
        false => format!("INSERT INTO quaystore_enqueue (queue, payload) VALUES ({queue}, {payload})"),
    }
}

async fn a_shell_and_a_trigger_can_enqueue(db: Database) {
    let (_worker, mut payloads) = acking(&db.open().await.queue::<serde_json::Value>("q").unwrap());
    shell(&db, &enqueue(&db, "'q'", r#"'{"from": "shell"}'"#)).unwrap();
    assert_eq!(soon(payloads.recv()).await.unwrap(), r#"{"from": "shell"}"#);

    let trigger = match db.is_postgres() {
        true => "CREATE FUNCTION mail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM quaystore.enqueue('q', NEW.n::text); RETURN NULL; END $$;
                 CREATE TRIGGER mail AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION mail()".to_owned(),
        false => format!("CREATE TRIGGER mail AFTER INSERT ON orders BEGIN {}; END", enqueue(&db, "'q'", "NEW.n")),
    };
    shell(&db, &format!("CREATE TABLE orders (n int); {trigger}")).unwrap();
    shell(&db, "BEGIN; INSERT INTO orders VALUES (1); ROLLBACK; INSERT INTO orders VALUES (2)").unwrap();
    assert_eq!(soon(payloads.recv()).await.unwrap(), "2");
}

async fn a_refusal_names_its_code(db: Database) {
    let store = db.open().await;
    for (queue, payload, code) in
        [("' '", "'1'", "InvalidName"), ("'__quaystore_q'", "'1'", "ReservedName"), ("'q'", "'{'", "Codec")]
    {
        let refusal = shell(&db, &enqueue(&db, queue, payload)).unwrap_err();
        assert!(refusal.contains(code), "{refusal}");
    }
    assert!(store.stats().await.unwrap().queues.is_empty());
}

async fn a_sqlx_transaction_can_ack_and_save_an_offset(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap().with_options(QueueOptions::new().result_ttl(ms(600_000))).unwrap();
    let id = queue.enqueue(&1).await.unwrap();
    let job = queue.claim_one().await.unwrap().unwrap();
    let mut connection = sqlx::PgConnection::connect(&db.direct).await.unwrap();
    let ack = || sqlx::query("SELECT quaystore.ack($1, $2, '7')").bind(id).bind(job.token());
    let wrong_token = sqlx::query("SELECT quaystore.ack($1, $2)").bind(id).bind(job.token() + 1);
    assert!(wrong_token.execute(&mut connection).await.unwrap_err().to_string().contains("ClaimLost"));
    let save = || sqlx::query("SELECT quaystore.save_offset('s', 'c', 5, expected => 0)");
    for commits in [false, true] {
        let mut tx = connection.begin().await.unwrap();
        ack().execute(&mut *tx).await.unwrap();
        save().execute(&mut *tx).await.unwrap();
        sqlx::query("SELECT quaystore.enqueue('next', $1, delay_ms => 60000)")
            .bind("[]")
            .execute(&mut *tx)
            .await
            .unwrap();
        if commits { tx.commit().await } else { tx.rollback().await }.unwrap();
    }
    assert_eq!(queue.wait_for::<i32>(id, ms(20_000)).await.unwrap(), 7);
    assert_eq!(store.stream::<()>("s").unwrap().get_offset("c").await.unwrap(), 5);
    assert_eq!(store.stats().await.unwrap().queues.iter().map(|queue| queue.delayed).collect::<Vec<_>>(), [1]);
    assert!(ack().execute(&mut connection).await.unwrap_err().to_string().contains("ClaimLost"));
    assert!(save().execute(&mut connection).await.unwrap_err().to_string().contains("OffsetConflict"));
}

async fn a_key_that_could_not_be_named_again_is_refused(db: Database) {
    let store = db.open().await;
    let insert = |key: &str| format!("INSERT INTO quaystore_enqueue (queue, payload, key) VALUES ('q', '1', {key})");
    let not_utf8 = ["4dfc6c", "e9", "80", "61c3", "eda080", "c0af"].map(|hex| format!("CAST(x'{hex}' AS TEXT)"));
    for key in not_utf8.iter().map(String::as_str).chain(["42.0"]) {
        assert!(shell(&db, &insert(key)).unwrap_err().contains("InvalidName"), "{key}");
        assert!(store.execute(&insert(key), &[]).await.is_err(), "{key}");
    }
    for key in ["'Müller 😀'", "42", "char(65533)", "char(65535)"] {
        shell(&db, &insert(key)).unwrap();
    }
}

async fn a_row_spoiled_by_hand_hangs_nothing(db: Database) {
    let store = db.open().await;
    let queue = store.queue::<i32>("q").unwrap();
    queue.configure().ordered(true).await.unwrap();
    queue.enqueue_many(&[1, 2]).key("k").await.unwrap();
    let spoil = "UPDATE quaystore_jobs SET key = CAST(x'4dfc' AS TEXT);
        UPDATE quaystore_jobs SET queue = key WHERE id = 2";
    shell(&db, spoil).unwrap();
    assert!(soon(queue.claim(1)).await.unwrap().is_empty());
    assert_eq!(soon(store.stats()).await.unwrap().queues[0].name, "M\u{fffd}");
}
