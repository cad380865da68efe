//! `fixture <folder>` plays the folder's `write.rows`, and leaves what it stored there as `sqlite.db`
//! and `postgres.sql`. It is run once for each format, before that is released.

use std::path::PathBuf;

use quaystore_tests::{
    database::{Database, Engine, pg_dump},
    player::Player,
    rows,
};

#[tokio::main]
async fn main() {
    let folder = PathBuf::from(std::env::args().nth(1).unwrap());
    let rows = rows::parse(&std::fs::read_to_string(folder.join("write.rows")).unwrap());
    for db in [Engine::File, Engine::Postgres].map(Database::new) {
        let mut player = Player::at(&db, "quaystore".to_owned()).await;
        for row in rows.iter().filter(|row| !db.is_postgres() || !row.name.starts_with("on SQLite")) {
            player.row(row).await.unwrap();
        }
        player.store().0.close().await;
        match db.is_postgres() {
            true => std::fs::write(folder.join("postgres.sql"), pg_dump(&db.direct, &[])).unwrap(),
            false => _ = std::fs::copy(format!("{}quaystore", db.location), folder.join("sqlite.db")).unwrap(),
        }
    }
}
