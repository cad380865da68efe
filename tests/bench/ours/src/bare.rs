//! One table, prepared statements and no features: the practical limit.

use std::{ops::Range, sync::Mutex};

use quaystore::{rusqlite, tokio_postgres};

use crate::workloads::{Email, Subject, email};

fn text(n: u32) -> String {
    serde_json::to_string(&email(n)).unwrap()
}

fn number(text: &str) -> u32 {
    serde_json::from_str::<Email>(text).unwrap().n
}

pub struct Sqlite(Mutex<rusqlite::Connection>);

impl Subject for Sqlite {
    async fn open(location: &str) -> Self {
        let connection = rusqlite::Connection::open(location).unwrap();
        let setup = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 10000;
            PRAGMA cache_size = -16000; PRAGMA temp_store = MEMORY;
            CREATE TABLE jobs (id INTEGER PRIMARY KEY, claimed INTEGER DEFAULT 0, payload TEXT);
            CREATE INDEX ready ON jobs (id) WHERE claimed = 0";
        connection.execute_batch(setup).unwrap();
        Self(Mutex::new(connection))
    }

    async fn enqueue(&self, n: u32) {
        self.0
            .lock()
            .unwrap()
            .prepare_cached("INSERT INTO jobs (payload) VALUES (?)")
            .unwrap()
            .execute([text(n)])
            .unwrap();
    }

    async fn enqueue_batch(&self, numbers: Range<u32>, _delayed: bool) {
        let mut connection = self.0.lock().unwrap();
        let tx = connection.transaction().unwrap();
        for n in numbers {
            tx.prepare_cached("INSERT INTO jobs (payload) VALUES (?)").unwrap().execute([text(n)]).unwrap();
        }
        tx.commit().unwrap();
    }

    async fn claim_and_ack(&self, count: u32) -> Vec<u32> {
        let mut connection = self.0.lock().unwrap();
        let claim =
            "UPDATE jobs SET claimed = 1 WHERE id IN (SELECT id FROM jobs WHERE claimed = 0 ORDER BY id LIMIT ?)
            RETURNING id, payload";
        let read = |row: &rusqlite::Row| Ok((row.get::<_, i64>(0)?, number(&row.get::<_, String>(1)?)));
        let jobs: Vec<_> =
            connection.prepare_cached(claim).unwrap().query_map([count], read).unwrap().flatten().collect();
        let tx = connection.transaction().unwrap();
        for (id, _) in &jobs {
            tx.prepare_cached("DELETE FROM jobs WHERE id = ?").unwrap().execute([id]).unwrap();
        }
        tx.commit().unwrap();
        jobs.into_iter().map(|(_, n)| n).collect()
    }
}

/// Ten connections, as many as a store's pool, each with its statements: insert, batch, claim, ack.
pub struct Postgres(Vec<(tokio_postgres::Client, Vec<tokio_postgres::Statement>)>);

impl Subject for Postgres {
    async fn open(location: &str) -> Self {
        let mut connections = Vec::new();
        for _ in 0..10 {
            let (client, connection) = tokio_postgres::connect(location, tokio_postgres::NoTls).await.unwrap();
            tokio::spawn(connection);
            let setup = "CREATE TABLE IF NOT EXISTS jobs (id bigserial PRIMARY KEY, claimed bool DEFAULT false, payload text);
                CREATE INDEX IF NOT EXISTS ready ON jobs (id) WHERE NOT claimed; SET enable_seqscan = off; SET jit = off";
            client.batch_execute(setup).await.unwrap();
            let mut statements = Vec::new();
            for sql in [
                "INSERT INTO jobs (payload) VALUES ($1)",
                "INSERT INTO jobs (payload) SELECT unnest($1::text[])",
                "UPDATE jobs SET claimed = true
                 WHERE id = ANY(ARRAY(SELECT id FROM jobs WHERE NOT claimed ORDER BY id LIMIT $1 FOR UPDATE SKIP LOCKED))
                 RETURNING id, payload",
                "DELETE FROM jobs WHERE id = ANY($1)",
            ] {
                statements.push(client.prepare(sql).await.unwrap());
            }
            connections.push((client, statements));
        }
        Self(connections)
    }

    async fn enqueue(&self, n: u32) {
        let (client, statements) = &self.0[n as usize / 150 % 10];
        client.execute(&statements[0], &[&text(n)]).await.unwrap();
    }

    async fn enqueue_batch(&self, numbers: Range<u32>, _delayed: bool) {
        let (client, statements) = &self.0[0];
        client.execute(&statements[1], &[&numbers.map(text).collect::<Vec<_>>()]).await.unwrap();
    }

    async fn claim_and_ack(&self, count: u32) -> Vec<u32> {
        let (client, statements) = &self.0[0];
        let rows = client.query(&statements[2], &[&i64::from(count)]).await.unwrap();
        client.execute(&statements[3], &[&rows.iter().map(|row| row.get(0)).collect::<Vec<i64>>()]).await.unwrap();
        rows.iter().map(|row| number(row.get(1))).collect()
    }
}
