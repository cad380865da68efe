// Random calls on all six mechanisms, checked against a model on SQLite and Postgres, from both languages.
// QUAYSTORE_OPERATIONS sets how many there are in all, and QUAYSTORE_SEED the first seed.
// QUAYSTORE_SHRINK=no reports a failure as it is found.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import * as api from "quaystore";
import * as postgresApi from "quaystore/postgres";
import { playRow } from "../contract/player.js";
import { parseRows } from "../contract/rows.js";
import { drivers, hostOn } from "../support/drivers.js";
import { freshFile, repository } from "../support/files.js";
import { freshDatabase, freshName } from "../support/postgres.js";
import { Child } from "../support/processes.js";
import { generator, script } from "./script.js";

const operations = Number(process.env.QUAYSTORE_OPERATIONS ?? 0);
const firstSeed = Number(process.env.QUAYSTORE_SEED ?? 1);

/** Each engine gives a function that plays a row's text and resolves with its failure, if any. */
function native(t, engine) {
  const player = new Child([
    path.join(repository, "tests/tools/postgres"),
    "with",
    path.join(repository, "target/debug/play"),
    engine,
  ]);
  t.after(() => player.finish());
  return async (text) => JSON.parse(await player.ask(JSON.stringify(text)));
}

function wasm(t, { shared }) {
  let blown = 0;
  t.after(() => assert.ok(blown > 0, "the fuse never made a call fail"));
  return async (text) => {
    const file = freshFile();
    // The bundled SQLite lets one client own a file, so there a second cannot exist.
    const host = { api, open: (options) => api.open(file, { ...options, shared }), hasOneClient: !shared };
    try {
      blown += (await playRow(host, parseRows(text)[0])).blown;
      return null;
    } catch (error) {
      return error.message;
    } finally {
      fs.rmSync(path.dirname(file), { recursive: true });
    }
  };
}

/** In JavaScript on Postgres, a refused call rolls its whole transaction back. The model has it change nothing. */
function withoutRefusalsInside(row) {
  for (const block of row.steps) block.steps &&= block.steps.filter((step) => !step.throws);
  return row;
}

async function javaScriptOnPostgres(t) {
  const { pool, end } = drivers.pg(await freshDatabase());
  let blown = 0;
  t.after(() => end().then(() => assert.ok(blown > 0, "the fuse never made a call fail")));
  return async (text) => {
    const schema = freshName();
    try {
      blown += (await playRow(hostOn(postgresApi, pool, { schema }), withoutRefusalsInside(parseRows(text)[0]))).blown;
      return null;
    } catch (error) {
      return error.message;
    } finally {
      await pool.query(`DROP TABLE orders; DROP SCHEMA ${schema} CASCADE`);
    }
  };
}

/** A closed store refuses calls, so this passes only if the other client is not that store. */
const TWO_CLIENTS = `## the other client is another store on the same database
other = store.again()
theirs = other.queue("q")
id = theirs.enqueue("x")
other.close()
theirs.get(id) -> throws Closed
q.get(id) -> {payload: "x"}
`;

/** Drops ever smaller stretches of actions for as long as what is left still fails. */
async function shrunk(actions, fails) {
  let least = actions;
  for (let stretch = least.length >> 1; stretch > 0; stretch >>= 1) {
    for (let at = least.length - stretch; at >= 0; at -= stretch) {
      const fewer = least.toSpliced(at, stretch);
      if (await fails(fewer)) least = fewer;
    }
  }
  return least;
}

// Each engine's share goes by its speed. They play the same seeds, and at least twelve.
for (const { name, share, start, hasOneClient } of [
  { name: "WASM", share: 0.83, start: (t) => wasm(t, { shared: false }), hasOneClient: true },
  { name: "WASM on a shared file", share: 0.1, start: (t) => wasm(t, { shared: true }) },
  { name: "native SQLite", share: 0.05, start: (t) => native(t, "File") },
  { name: "Postgres", share: 0.01, start: (t) => native(t, "Postgres") },
  { name: "JavaScript on Postgres", share: 0.01, start: javaScriptOnPostgres },
]) {
  test(`${name} agrees with the model`, async (t) => {
    const play = await start(t);
    if (!hasOneClient) assert.equal(await play(TWO_CLIENTS), null);
    let seed = firstSeed;
    let played = 0;
    for (; seed < firstSeed + 12 || played < share * operations; seed++) {
      const random = generator(seed);
      const actions = Array.from({ length: seed <= 100 ? 500 : 4000 }, () => Math.floor(random() * 2 ** 32));
      played += actions.length;
      const failure = await play(script(seed, actions));
      if (!failure) continue;
      assert.notEqual(process.env.QUAYSTORE_SHRINK, "no", `QUAYSTORE_SEED=${seed} fails:\n${failure}`);
      // Shrinking would lose a failure that depends on timing.
      assert.ok(await play(script(seed, actions)), `QUAYSTORE_SEED=${seed} failed, but not twice:\n${failure}`);
      console.error(`QUAYSTORE_SEED=${seed} fails. Shrinking it can take many minutes.\n${failure}`);
      const least = script(seed, await shrunk(actions, (fewer) => play(script(seed, fewer))));
      assert.fail(`QUAYSTORE_SEED=${seed} shrinks to:\n${least}\n${await play(least)}`);
    }
    t.diagnostic(`${played} operations from ${seed - firstSeed} seeds`);
  });
}
