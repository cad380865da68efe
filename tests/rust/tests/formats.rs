//! What every released format stored still opens whole.

use std::path::{Path, PathBuf};

use quaystore_tests::{
    database::{Database, Engine, pg_dump, psql, repository},
    on,
    player::Player,
    rows,
};

on!([File Postgres]: every_format_opens_whole, an_opened_format_has_the_schema_of_a_new_database);

fn formats() -> Vec<PathBuf> {
    let entries = std::fs::read_dir(repository().join("tests/formats")).unwrap();
    let folders: Vec<_> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty());
    folders
}

fn restored(engine: Engine, format: &Path) -> Database {
    let db = Database::new(engine);
    match db.is_postgres() {
        true => _ = psql(&db.direct, &std::fs::read_to_string(format.join("postgres.sql")).unwrap()).unwrap(),
        false => _ = std::fs::copy(format.join("sqlite.db"), format!("{}quaystore", db.location)).unwrap(),
    }
    db
}

async fn every_format_opens_whole(db: Database) {
    for format in formats() {
        let old = restored(db.engine, &format);
        let mut player = Player::at(&old, "quaystore".to_owned()).await;
        let rows = rows::parse(&std::fs::read_to_string(format.join("read.rows")).unwrap());
        assert!(rows.len() > 5);
        for row in rows {
            player.row(&row).await.unwrap();
        }
    }
}

async fn schema_tokens(db: &Database) -> Vec<String> {
    let player = Player::at(db, "quaystore".to_owned()).await;
    // One index is built only once a queue is fair.
    player.store().0.queue::<()>("fair").unwrap().configure().fair(true).await.unwrap();
    let sql = match db.is_postgres() {
        true => pg_dump(&db.direct, &["--schema-only", "--schema=quaystore"]),
        false => {
            let all = "SELECT group_concat(sql, ';' ORDER BY name) FROM sqlite_master WHERE name LIKE 'quaystore%'";
            player.store().0.query(all, &[]).await.unwrap()[0].get(0).unwrap()
        }
    };
    tokens(&sql)
}

/// Both engines store a routine's text as it was written. Its comments and layout are no part of the format.
fn tokens(sql: &str) -> Vec<String> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut tokens = Vec::new();
    let mut rest = sql.trim_start();
    while let Some(first) = rest.chars().next() {
        let is_comment = rest.starts_with("--");
        let length = match first {
            _ if is_comment => rest.find('\n').unwrap_or(rest.len()),
            '\'' => rest[1..].find('\'').unwrap() + 2,
            _ if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        if !is_comment {
            tokens.push(rest[..length].to_owned());
        }
        rest = rest[length..].trim_start();
    }
    tokens
}

/// This fails if a table, trigger, view or function is changed without a new format number.
async fn an_opened_format_has_the_schema_of_a_new_database(db: Database) {
    let new = schema_tokens(&db).await;
    assert!(new.len() > 1_000);
    for format in formats() {
        let old = schema_tokens(&restored(db.engine, &format)).await;
        let alike = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
        assert!(old == new, "{format:?} differs after: {}", new[alike.saturating_sub(30)..alike].join(" "));
    }
}
