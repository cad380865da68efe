// What the real release stores opens whole in today's code. The release plays its own `write.rows`, which leave every
// kind of row behind, and today's code plays the matching `read.rows`.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import * as api from "quaystore";
import { playRow } from "../contract/player.js";
import { parseRows } from "../contract/rows.js";
import { freshFile, freshFolder } from "../support/files.js";
import { Child, run } from "../support/processes.js";
import { freshPostgres, psql } from "./databases.js";
import { release, today } from "./versions.js";

const format = path.join(release.root, "tests/formats/1");
const rowsOf = (name) => fs.readFileSync(path.join(format, name), "utf8");

/** Plays the rows one after another, on one store. */
function playInJavaScript(api, file, text, options) {
  const steps = parseRows(text).flatMap((row) => row.steps);
  assert.notDeepEqual(steps, []);
  return playRow({ api, open: (given) => api.open(file, { ...given, ...options }) }, { steps });
}

/** Gives a folder that holds `sqlite.db` and `postgres.sql`. */
function writeWithCrate() {
  const folder = freshFolder();
  fs.writeFileSync(path.join(folder, "write.rows"), rowsOf("write.rows"));
  run([release.program("fixture"), folder]);
  return folder;
}

async function writeWithPackage(options) {
  const file = freshFile();
  const released = await import(path.join(release.package, "wasm/dist/hosts/node.js"));
  await playInJavaScript(released, file, rowsOf("write.rows"), options);
  return file;
}

async function readWithCrate(t, engine, location) {
  const player = new Child([today.program("play"), engine, location]);
  t.after(() => player.kill());
  const rows = rowsOf("read.rows").split(/^(?=## )/m);
  for (const row of rows) assert.equal(JSON.parse(await player.ask(JSON.stringify(row))), null);
  assert.equal(await player.finish(), 0);
}

const byCrate = writeWithCrate();
const files = {
  "the release's crate": path.join(byCrate, "sqlite.db"),
  "the release's package": await writeWithPackage({ shared: false }),
  "the release's package, shared,": await writeWithPackage({ shared: true }),
};

for (const [writer, written] of Object.entries(files)) {
  for (const shared of [false, true]) {
    test(`a file that ${writer} wrote opens whole in today's package${shared ? ", shared" : ""}`, async () => {
      const file = freshFile();
      fs.copyFileSync(written, file);
      await playInJavaScript(api, file, rowsOf("read.rows"), { shared });
    });
  }

  test(`a file that ${writer} wrote opens whole in today's crate`, async (t) => {
    const location = freshFile();
    // The Rust player adds the schema's name to a file's.
    fs.copyFileSync(written, `${location}quaystore`);
    await readWithCrate(t, "File", location);
  });
}

test("a Postgres schema that the release wrote opens whole in today's crate", async (t) => {
  const url = freshPostgres(t);
  psql(url, fs.readFileSync(path.join(byCrate, "postgres.sql")));
  await readWithCrate(t, "Postgres", url);
});
