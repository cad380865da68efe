// The crate in a project outside the workspace, beside other crates that link SQLite or speak to Postgres.

import assert from "node:assert/strict";
import { test } from "node:test";
import { repository } from "../support/files.js";
import { freshDatabase } from "../support/postgres.js";
import { cargo, inRepository, project } from "../support/projects.js";

/** Gives the folder of a new crate that depends on ours. */
function neighbour(ourOptions, dependencies, main) {
  const manifest = `[package]\nname = "neighbour"\nedition = "2024"\n[dependencies]
    quaystore = { path = "${repository}/native"${ourOptions} }
    tokio = { version = "1", features = ["full"] }\n${dependencies}`;
  const program = `#[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> { ${main} Ok(()) }`;
  return project({ "Cargo.toml": manifest, "src/main.rs": program });
}

const OPEN = 'let store = quaystore::Store::open("app.db").await?; let queue = store.queue::<i32>("q")?;';
const CLAIM = 'println!("{}", queue.claim(9).await?[0].payload());';

const IN_RUSQLITE = `${OPEN}
  let mut connection = rusqlite::Connection::open("app.db")?;
  let tx = connection.transaction()?;
  queue.within(&tx).enqueue(&7).run()?;
  tx.commit()?; ${CLAIM}`;

const range = /rusqlite = { version = ">=0\.(\d+), <0\.(\d+)"/;
const [, lowest, tooHigh] = range.exec(inRepository("Cargo.toml"));

test("it joins the application's own rusqlite at the low end of its range, with sqlx beside them", () => {
  const sqlx = 'sqlx = { version = "0.9", default-features = false, features = ["sqlite", "runtime-tokio"] }';
  const cwd = neighbour("", `rusqlite = "0.${lowest}"\n${sqlx}`, IN_RUSQLITE);
  assert.equal(cargo(cwd, "run"), "7");
});

test("it joins the application's own rusqlite at the high end of its range", () => {
  const cwd = neighbour("", `rusqlite = "0.${tooHigh - 1}"`, IN_RUSQLITE);
  assert.equal(cargo(cwd, "run"), "7");
});

test("it shares a file with diesel", () => {
  const main = `use diesel::{Connection, RunQueryDsl}; ${OPEN}
    let enqueue = diesel::sql_query("INSERT INTO quaystore_enqueue (queue, payload) VALUES ('q', '7')");
    enqueue.execute(&mut diesel::SqliteConnection::establish("app.db")?)?; ${CLAIM}`;
  const diesel = 'diesel = { version = "2", default-features = false, features = ["sqlite"] }';
  const cwd = neighbour("", diesel, main);
  assert.equal(cargo(cwd, "run"), "7");
});

test("with the feature sqlx alone, an axum service enqueues on its pool, and no SQLite is compiled", async () => {
  const main = `use axum::{Router, extract::State, routing::post};
    async fn order(State((pool, queue)): State<(sqlx::PgPool, quaystore::Queue<i32>)>) {
      let mut tx = pool.begin().await.unwrap();
      queue.within_sqlx(&mut tx).enqueue(&7).await.unwrap();
      tx.commit().await.unwrap();
    }
    let pool = sqlx::PgPool::connect(&std::env::args().nth(1).unwrap()).await?;
    let queue = quaystore::Store::builder().open_sqlx(pool.clone()).await?.queue::<i32>("q")?;
    let _app: Router = Router::new().route("/", post(order)).with_state((pool.clone(), queue.clone()));
    order(State((pool, queue.clone()))).await; ${CLAIM}`;
  const dependencies = `axum = { version = "0.8", default-features = false }
    sqlx = { version = "0.9", default-features = false, features = ["postgres", "runtime-tokio"] }`;
  const cwd = neighbour(', default-features = false, features = ["sqlx"]', dependencies, main);
  assert.doesNotMatch(cargo(cwd, "tree"), /sqlite/i);
  assert.equal(cargo(cwd, "run", "--", await freshDatabase()), "7");
});
