// Runs that outlive their processes, on a file and on Postgres. `QUAYSTORE_KILLS` sets how many kills each gets.

import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import * as api from "quaystore";
import { connect } from "quaystore/postgres";
import { sleep } from "../contract/expect.js";
import { interpreter } from "../contract/program.js";
import { START } from "../contract/rows.js";
import { freshFile, inTests, repository } from "../support/files.js";
import { freshDatabase } from "../support/postgres.js";
import { Child, runtimes } from "../support/processes.js";

const KILLS_IN_A_ROUND = 8;
const KILLS = Number(process.env.QUAYSTORE_KILLS ?? KILLS_IN_A_ROUND);

const engines = {
  File: {
    fresh: freshFile,
    open: (file, options) => api.open(file, { ...options, shared: true }),
    suffix: "quaystore",
  },
  Postgres: { fresh: freshDatabase, open: connect, suffix: "" },
};

async function killWhileRunning(location, open) {
  const store = await open(location);
  await store.run("CREATE TABLE orders (n INTEGER)");
  const flow = store.workflow("flow", { visibilityTimeout: 1000, backoffBase: 1 });
  const ids = await flow.startMany(Array.from({ length: 40 }, (_, n) => n));
  const spawn = () => new Child([...runtimes.node24, inTests("actors/runs.js"), location]);
  for (let kill = 0; kill < KILLS_IN_A_ROUND; kill++) {
    const worker = spawn();
    for (let lines = 0; lines < 12 + kill; lines++) await worker.hear();
    await sleep(kill);
    await worker.kill();
  }
  const last = spawn();
  for (const id of ids) assert.equal(await flow.result(id, { timeout: 60_000 }), 45);
  await last.kill();
  const written = (await store.all("SELECT n FROM orders ORDER BY n")).map(({ n }) => n);
  assert.deepEqual(
    written,
    Array.from({ length: 400 }, (_, n) => n),
  );
  await store.close();
}

for (const [engine, { fresh, open, suffix }] of Object.entries(engines)) {
  test(`${engine}: after kill -9 at any time, each transaction step has happened once`, async (t) => {
    for (let kills = 0; kills < KILLS; kills += KILLS_IN_A_ROUND) await killWhileRunning(await fresh(), open);
    t.diagnostic(`${KILLS} kills`);
  });

  test(`${engine}: a run that one language begins, the other finishes`, async (t) => {
    const location = await fresh();
    const clock = new api.ManualClock(START);
    const store = await open(location + suffix, { clock });
    const rust = new Child([path.join(repository, "target/debug/play"), engine, location]);
    t.after(() => rust.finish());
    const inRust = async (steps) => assert.equal(JSON.parse(await rust.ask(JSON.stringify(`## row\n${steps}`))), null);
    await inRust('flow = store.workflow("flow")\nw = flow.interpret()');

    const flow = store.workflow("flow");
    const ran = [];
    flow.work(interpreter(api, flow, ran), { autoStart: false });
    const program = [
      { step: "first", gives: { text: "é" } },
      { catch: [{ step: "fails", permanent: true }] },
      { children: "all", inputs: [[], [{ throw: "no" }]] },
      { wait: "wait", for: ["go"] },
      { transaction: "last", inserts: 1 },
    ];
    const children = [
      { ok: true, value: [] },
      { ok: false, error: "no" },
    ];
    const result = [{ text: "é" }, { caught: "fails", message: "permanent" }, children, { name: "go", payload: 1 }, 1];

    await flow.start(program, { id: "from Rust" });
    await inRust('store.runDue()\nflow.signal("from Rust", "go", 1) -> true');
    await flow.start(program, { id: "to Rust" });
    await store.runDue();
    await flow.signal("to Rust", "go", 1);
    await inRust('store.runDue()\nw.ran() -> ["first", "fails", "last"]');
    assert.deepEqual(ran, ["last", "first", "fails"]);
    for (const id of ["from Rust", "to Rust"]) assert.deepEqual((await flow.get(id)).result, result);
    await store.close();
  });
}
