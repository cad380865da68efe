//! `play <File|Postgres>` plays rows for the simulator. Each line in is a row's text as JSON, and each
//! line out is its failure, or null.

use quaystore_tests::{
    database::{Database, Engine},
    player::Player,
    rows,
};

#[tokio::main]
async fn main() {
    let engine = if std::env::args().nth(1).unwrap() == "Postgres" { Engine::Postgres } else { Engine::File };
    let database = Database::new(engine);
    while let Some(Ok(line)) = tokio::task::block_in_place(|| std::io::stdin().lines().next()) {
        let row = &rows::parse(&serde_json::from_str::<String>(&line).unwrap())[0];
        println!("{}", serde_json::json!(Player::play(&database, row).await.err()));
        for file in std::fs::read_dir(database.folder.path()).unwrap() {
            std::fs::remove_file(file.unwrap().path()).unwrap();
        }
    }
}
