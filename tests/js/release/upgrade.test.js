// A database that the release made, between the deploy and the migration, and after a rollback.

import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { attach } from "quaystore";
import { freshFile } from "../support/files.js";
import { run } from "../support/processes.js";
import { engines, freshPostgres, psql } from "./databases.js";
import { release, today } from "./versions.js";

const command = (version, location, args, input) =>
  run([version.program("quaystore"), "--db", location, ...args.split(" ")], { input });

function runScript(location, sql) {
  if (location.startsWith("postgres")) return psql(location, `BEGIN; ${sql}; COMMIT;`);
  return run(["sqlite3", "-bail", location], { input: `BEGIN; ${sql}\nCOMMIT;` });
}

const answerTo = (location, query) =>
  runScript(location, `${location.startsWith("postgres") ? query.replaceAll("quaystore_", "quaystore.") : query};`);

for (const [engine, freshLocation] of Object.entries(engines)) {
  test(`on ${engine}, the printed upgrade adds what opening would, and the release goes on`, (t) => {
    const location = freshLocation(t);
    command(release, location, "enqueue q", "1\n2\n");
    // This command does not migrate.
    assert.match(command(today, location, "jobs q --json"), /"payload":1/);
    runScript(location, command(today, location, "migrate --print --from 0.1"));
    assert.equal(
      answerTo(location, "SELECT version || ' ' || number FROM quaystore_format, quaystore_additions"),
      "1 1",
    );
    assert.match(command(today, location, "migrate"), /up to date/);
    assert.equal(command(release, location, "work q --drain -- cat"), "1\n2");
  });
}

test("an upgrade from a version that never was is refused", () => {
  assert.throws(() => command(today, "app.db", "migrate --print --from 0.0.7"), /"0.0.7" is no earlier release/);
});

test("a role that was set up for the release works before the migration, and has its rights after it", (t) => {
  const owner = freshPostgres(t);
  const role = `app_${crypto.randomUUID().slice(0, 8)}`;
  command(release, owner, "migrate");
  psql(
    owner,
    `CREATE ROLE ${role} LOGIN PASSWORD '${new URL(owner).password}'; GRANT USAGE ON SCHEMA quaystore TO ${role};
     GRANT USAGE ON ALL SEQUENCES IN SCHEMA quaystore TO ${role};
     GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA quaystore TO ${role}`,
  );
  const app = Object.assign(new URL(owner), { username: role }).href;
  const works = (version) => {
    command(version, app, "enqueue q", "7\n");
    assert.equal(command(version, app, "work q --drain -- cat"), "7");
  };
  works(today);
  assert.throws(() => command(today, app, "migrate"), /permission denied/);
  command(today, owner, "migrate");
  assert.match(command(today, app, "migrate"), /up to date/);
  works(release);

  psql(owner, `REVOKE ALL ON quaystore.additions, quaystore.pauses, quaystore.history FROM ${role}`);
  works(today);
  assert.throws(() => command(today, app, "migrate"), /grant it SELECT/);
});

test("the package attaches to the release's file read-only, with a warning that says how to migrate", () => {
  const file = freshFile();
  command(release, file, "enqueue q", "1\n");
  const events = [];
  const store = attach(new DatabaseSync(file, { readOnly: true }), { onEvent: (event) => events.push(event) });
  assert.equal(store.queue("q").list().length, 1);
  assert.match(events.find(({ type }) => type === "notMigrated").detail, /quaystore migrate/);
});
