use quaystore_tests::{
    database::{Database, repository},
    on,
    player::Player,
    rows,
};

on!(every_engine: every_row_passes);

async fn every_row_passes(db: Database) {
    let files = std::fs::read_dir(repository().join("tests/contract")).unwrap().map(|entry| entry.unwrap().path());
    let files = files.filter(|file| file.extension().is_some_and(|extension| extension == "rows"));
    let text: String = files.map(|file| format!("\n{}", std::fs::read_to_string(file).unwrap())).collect();
    let mut scripts: Vec<_> = text.split("\n## ").skip(1).collect();
    assert!(scripts.len() > 100, "the rows were not found");
    // Chosen before they are parsed, which takes longer than playing one.
    if let Ok(only) = std::env::var("QUAYSTORE_ROW") {
        scripts.retain(|script| script.lines().next() == Some(&only));
        assert!(!scripts.is_empty(), "no row is named {only:?}");
    }
    let rows: Vec<_> = scripts.iter().flat_map(|script| rows::parse(&format!("## {script}"))).collect();

    let mut failures = Vec::new();
    for row in &rows {
        if failures.len() == 5 {
            break;
        }
        failures.extend(Player::play(&db, row).await.err());
    }
    assert!(failures.is_empty(), "the first rows to fail:\n{}", failures.join("\n"));
}

#[tokio::test]
async fn the_runner_notices_a_wrong_answer() {
    let db = Database::new(quaystore_tests::database::Engine::Memory);
    for wrong in
        ["q.claim(1) -> [{}]", "q.get(1) -> throws Codec", "store.queue(\"\")", "store.stats() -> {at: {above: T}}"]
    {
        assert!(Player::play(&db, &rows::parse(&format!("## wrong\n{wrong}"))[0]).await.is_err(), "{wrong}");
    }
}
