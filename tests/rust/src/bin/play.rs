//! `play <File|Postgres> [location]` plays rows for the JavaScript tests. Each line in is a row's text as JSON, and
//! each line out is its failure, or null.
//!
//! Each row gets a fresh store. With a location, the rows are instead played one after another on the store that is
//! already there, in the schema `quaystore`. On SQLite the player adds that word to the file's name.

use quaystore_tests::{
    database::{Database, Engine},
    player::Player,
    rows::{self, Row},
};

#[tokio::main]
async fn main() {
    let engine = if std::env::args().nth(1).unwrap() == "Postgres" { Engine::Postgres } else { Engine::File };
    let mut database = Database::new(engine);
    match std::env::args().nth(2) {
        Some(location) => {
            database.direct.clone_from(&location);
            database.location = location;
            play_on_one_store(&database).await;
        }
        None => play_on_fresh_stores(&database).await,
    }
}

async fn play_on_fresh_stores(database: &Database) {
    while let Some(row) = next_row() {
        answer(Player::play(database, &row).await);
        for file in std::fs::read_dir(database.folder.path()).unwrap() {
            std::fs::remove_file(file.unwrap().path()).unwrap();
        }
    }
}

async fn play_on_one_store(database: &Database) {
    let mut player = Player::at(database, "quaystore".to_owned()).await;
    while let Some(row) = next_row() {
        answer(player.row(&row).await);
    }
}

fn next_row() -> Option<Row> {
    let line = tokio::task::block_in_place(|| std::io::stdin().lines().next())?.ok()?;
    Some(rows::parse(&serde_json::from_str::<String>(&line).unwrap()).remove(0))
}

fn answer(outcome: Result<(), String>) {
    println!("{}", serde_json::json!(outcome.err()));
}
