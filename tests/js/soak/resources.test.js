// What a store's process holds must level off: under steady load, and as the queue grows. It reads Linux's /proc.
// QUAYSTORE_MINUTES sets how long the load lasts, and QUAYSTORE_JOBS how far the queue grows.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { describe, test } from "node:test";
import { freshFile, repository } from "../support/files.js";
import { actor, Child, run, rustActor } from "../support/processes.js";

const MINUTES = Number(process.env.QUAYSTORE_MINUTES ?? 10);
const JOBS = Number(process.env.QUAYSTORE_JOBS ?? 10_000_000);
const SAMPLES = 20;
const postgres = (...args) => run([path.join(repository, "tests/tools/postgres"), ...args]);
const megabytes = (bytes) => Math.round(bytes / 1e5) / 10;

/** Each gives a process, and a function that reads what is particular to its engine. */
const engines = {
  "native SQLite"() {
    const file = freshFile();
    const read = () => ({ walMB: megabytes(fs.statSync(`${file}-wal`).size), ...databaseSize(file) });
    return [new Child([rustActor, file]), read];
  },
  WASM() {
    const file = freshFile();
    // V8 enlarges its young generation in steps of many megabytes, which would pass for a leak.
    const child = actor("node24", file, ["--max-semi-space-size=2"]);
    const read = async () => ({
      wasmMB: megabytes(await child.ask("wasmBytes")),
      walMB: megabytes(fs.statSync(`${file}-wal/wal`).size),
      ...databaseSize(file),
    });
    return [child, read];
  },
  Postgres(t) {
    const [folder, url] = postgres("create", "autovacuum_naptime = 5s").split(" ");
    t.after(() => postgres("remove", folder));
    const child = new Child([rustActor, url]);
    const sql = `SELECT count(*), pg_database_size(current_database()) FROM pg_stat_activity WHERE application_name = 'quaystore'`;
    const read = async () => {
      const [[connections, bytes]] = JSON.parse(await child.ask(`query ${sql}`));
      return { connections, databaseMB: megabytes(bytes) };
    };
    return [child, read];
  },
};

const databaseSize = (file) => ({ databaseMB: megabytes(fs.statSync(file).size) });

function heldBy(pid) {
  const status = fs.readFileSync(`/proc/${pid}/status`, "utf8");
  return {
    memoryMB: megabytes(1024 * /VmRSS:\s+(\d+)/.exec(status)[1]),
    threads: Number(/Threads:\s+(\d+)/.exec(status)[1]),
    descriptors: fs.readdirSync(`/proc/${pid}/fd`).length,
  };
}

/** Gives `command` again and again. The peak of the second half may pass that of the first by a tenth, and a little. */
async function staysFlat(t, start, command, mayGrow) {
  const [[child, read], samples] = [start(t), []];
  t.after(() => child.kill());
  assert.equal(await child.ask("open"), '"ok"');
  let jobs = 0;
  while (samples.length < SAMPLES) {
    const answer = await child.ask(command);
    assert.match(answer, /^[1-9]\d*$/);
    jobs += Number(answer);
    samples.push({ ...heldBy(child.process.pid), ...(await read()) });
  }
  const peaks = Object.keys(samples[0]).map((what) => [
    what,
    ...[0, SAMPLES / 2].map((from) => Math.max(...samples.slice(from, from + SAMPLES / 2).map((one) => one[what]))),
  ]);
  t.diagnostic(`${jobs} jobs; ${peaks.map(([what, first, second]) => `${what} ${first} then ${second}`).join(", ")}`);
  assert.deepEqual(
    peaks.filter(([what, first, second]) => what !== mayGrow && second > first * 1.1 + 2),
    [],
  );
}

describe(`over ${MINUTES} minutes of load`, { concurrency: true }, () => {
  for (const [name, start] of Object.entries(engines))
    test(`${name} stays flat`, (t) => staysFlat(t, start, `load ${Math.ceil((MINUTES * 60_000) / SAMPLES)}`));
});

describe(`on the way to ${JOBS} jobs`, () => {
  for (const [name, start] of Object.entries(engines))
    test(`${name} stays flat`, (t) => staysFlat(t, start, `pile ${JOBS / SAMPLES}`, "databaseMB"));
});
