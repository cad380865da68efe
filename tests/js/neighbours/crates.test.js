// The crate in a project outside the workspace, beside other crates that link SQLite or speak to Postgres.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { freshFolder, repository } from "../support/files.js";
import { freshDatabase } from "../support/postgres.js";
import { run } from "../support/processes.js";

const env = { ...process.env, CARGO_TARGET_DIR: path.join(repository, "target"), CARGO_PROFILE_DEV_DEBUG: "false" };

/** Gives a function that runs cargo in a new project. */
function project(ourOptions, dependencies, main) {
  const cwd = freshFolder();
  const manifest = `[package]\nname = "neighbour"\nedition = "2024"\n[dependencies]
    quaystore = { path = "${repository}/native"${ourOptions} }
    tokio = { version = "1", features = ["full"] }\n${dependencies}`;
  fs.writeFileSync(path.join(cwd, "Cargo.toml"), manifest);
  fs.mkdirSync(path.join(cwd, "src"));
  const program = `#[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> { ${main} Ok(()) }`;
  fs.writeFileSync(path.join(cwd, "src/main.rs"), program);
  return (...args) => run(["cargo", "--quiet", ...args], { cwd, env });
}

const OPEN = 'let store = quaystore::Store::open("app.db").await?; let queue = store.queue::<i32>("q")?;';
const CLAIM = 'println!("{}", queue.claim(9).await?[0].payload());';

const IN_RUSQLITE = `${OPEN}
  let mut connection = rusqlite::Connection::open("app.db")?;
  let tx = connection.transaction()?;
  queue.within(&tx).enqueue(&7).run()?;
  tx.commit()?; ${CLAIM}`;

const range = /rusqlite = { version = ">=0\.(\d+), <0\.(\d+)"/;
const [, lowest, tooHigh] = range.exec(fs.readFileSync(path.join(repository, "Cargo.toml"), "utf8"));

test("it joins the application's own rusqlite at the low end of its range, with sqlx beside them", () => {
  const sqlx = 'sqlx = { version = "0.9", default-features = false, features = ["sqlite", "runtime-tokio"] }';
  assert.equal(project("", `rusqlite = "0.${lowest}"\n${sqlx}`, IN_RUSQLITE)("run"), "7");
});

test("it joins the application's own rusqlite at the high end of its range", () => {
  assert.equal(project("", `rusqlite = "0.${tooHigh - 1}"`, IN_RUSQLITE)("run"), "7");
});

test("it shares a file with diesel", () => {
  const main = `use diesel::{Connection, RunQueryDsl}; ${OPEN}
    let enqueue = diesel::sql_query("INSERT INTO quaystore_enqueue (queue, payload) VALUES ('q', '7')");
    enqueue.execute(&mut diesel::SqliteConnection::establish("app.db")?)?; ${CLAIM}`;
  const diesel = 'diesel = { version = "2", default-features = false, features = ["sqlite"] }';
  assert.equal(project("", diesel, main)("run"), "7");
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
  const cargo = project(', default-features = false, features = ["sqlx"]', dependencies, main);
  assert.doesNotMatch(cargo("tree"), /sqlite/i);
  assert.equal(cargo("run", "--", await freshDatabase()), "7");
});
