// Durable Objects and plain workers, on real workerd, built by Wrangler.

import assert from "node:assert/strict";
import path from "node:path";
import { after, test } from "node:test";
import { sleep, until } from "../contract/expect.js";
import { suite } from "../contract/suite.js";
import { inTests, repository, rowsText } from "../support/files.js";
import { built } from "../support/workerd.js";

const start = built(inTests("workerd"));
let server = await start();
after(() => server.kill());

async function call(...body) {
  const response = await fetch(server.url, { method: "POST", body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${body[1]} failed`);
  return response.json();
}

async function crash() {
  await server.kill();
  server = await start();
}

const ran = async (name) => (await call(name, "state")).ran.map(({ what, attempts }) => `${what} ${attempts}`);

test("the contract holds in a Durable Object", async () => {
  const failures = [];
  for (const index of suite(rowsText).keys()) failures.push(...(await call(`row ${index}`, "play", rowsText, index)));
  assert.deepEqual(failures, []);
});

test("the contract holds in memory in a plain worker, which says that it has no files", async () => {
  assert.deepEqual(await call("memory", "play", rowsText), []);
  assert.match(await call("file"), /attach\(ctx.storage\)/);
});

test("a job commits with the object's own tables, and runDue finds one from its own SQL", async () => {
  await call("worker 1", "order", false);
  await call("worker 1", "order", true);
  await call("worker 1", "enqueueBySql");
  await until(async () => (await call("worker 1", "state")).alarm === null);
  assert.deepEqual(await ran("worker 1"), ["by SQL 1", "job 1", "row 0"]);
});

for (const [fate, befall] of [
  ["eviction", (name) => call(name, "evict").catch(() => {})],
  ["kill -9", crash],
]) {
  test(`delays, retries, lapsed claims and schedules run from the alarm after ${fate}`, async () => {
    const name = `worker ${fate}`;
    await call(name, "enqueue", ["retries"], ["hangs"], ["delayed", { delay: 1500 }]);
    await call(name, "schedule", "@every 2s");
    await until(async () => (await call(name, "state")).jobs.includes("processing"));
    await befall(name);
    // Nothing but the alarm touches the object in this time.
    const since = Date.now();
    await sleep(6000);
    const firstRequestAt = Date.now();
    await until(async () => (await ran(name)).includes("hangs 2"));
    const state = await call(name, "state");
    assert.deepEqual([...new Set(await ran(name))], ["delayed 1", "hangs 2", "retries 2", "scheduled 1"]);
    assert.ok(state.ran.some(({ at }) => at > since && at < firstRequestAt));
    await until(async () => (await call(name, "state")).alarm !== null);
  });
}

test("an object restarted with overdue jobs and no alarm runs them, and sets the alarm again", async () => {
  const later = Date.now() + 3_600_000;
  await call("worker 2", "enqueue", ["overdue", { delay: 1000 }], ["later", { runAt: later }]);
  await call("worker 2", "loseAlarm");
  await crash();
  await sleep(1000);
  await until(async () => (await call("worker 2", "state")).alarm === later);
  assert.deepEqual(await ran("worker 2"), ["overdue 1"]);
});

test("with onNextDue the alarm is left to its owner", async () => {
  const later = Date.now() + 3_600_000;
  for (const runAt of [later, later + 1, later - 1]) await call("own", "enqueue", ["x", { runAt }]);
  const { alarm, told } = await call("own", "state");
  assert.deepEqual([alarm, told], [null, [later, later - 1]]);
});

test("the example builds as it stands, and sends its receipt", async (t) => {
  const shop = await built(path.join(repository, "wasm/examples/durable-object"))();
  t.after(shop.kill);
  await fetch(shop.url, { method: "POST", body: "a@example.com" });
  await until(async () => (await (await fetch(shop.url)).json())[0].sent === 1);
});
