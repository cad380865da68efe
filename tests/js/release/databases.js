// Empty databases. `make test-release` starts the Postgres server, which ends with the run.

import assert from "node:assert/strict";
import path from "node:path";
import process from "node:process";
import { freshFile } from "../support/files.js";
import { run } from "../support/processes.js";

/** Runs a script in `psql`. */
export function psql(url, script) {
  const program = path.join(process.env.QUAYSTORE_TOOLS, "postgres/psql");
  return run([program, "-XAtq", "-v", "ON_ERROR_STOP=1", url], { input: script });
}

/** Gives the URL of a new database, which is dropped when the test `t` ends. */
export function freshPostgres(t) {
  const server = process.env.QUAYSTORE_TEST_POSTGRES;
  assert.ok(server, "QUAYSTORE_TEST_POSTGRES is not set; run these tests with `make test-release`");
  const name = `quaystore_test_${crypto.randomUUID().replaceAll("-", "")}`;
  psql(server, `CREATE DATABASE ${name}`);
  t.after(() => psql(server, `DROP DATABASE ${name} WITH (FORCE)`));
  const url = new URL(server);
  url.pathname = name;
  return url.href;
}

/** For each engine, a function from a test to the location of an empty database. */
export const engines = { SQLite: freshFile, Postgres: freshPostgres };
