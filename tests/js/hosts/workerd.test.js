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
  for (const index of suite(rowsText, { hasAlarm: true }).keys())
    failures.push(...(await call(`row ${index}`, "play", rowsText, index)));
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

test("a run whose object is evicted during a sleep is woken by the alarm", async () => {
  const name = "worker with a workflow";
  const id = await call(name, "startRun");
  await until(async () => (await call(name, "statusOf", id)) === "waiting");
  assert.deepEqual(await ran(name), ["before 1"]);
  await call(name, "evict").catch(() => {});
  await sleep(6000);
  const firstRequestAt = Date.now();
  const state = await call(name, "state");
  assert.deepEqual(await ran(name), ["after 1", "before 1"]);
  assert.ok(state.ran.every(({ at }) => at < firstRequestAt));
});

test("an object restarted with overdue jobs and no alarm runs them, and sets the alarm again", async () => {
  const later = Date.now() + 3_600_000;
  await call("worker 2", "enqueue", ["overdue", { delay: 1000 }], ["later", { runAt: later }]);
  await call("worker 2", "loseAlarm");
  await crash();
  await sleep(1000);
  await until(async () => (await call("worker 2", "state")).alarm === later);
  assert.deepEqual(await ran("worker 2"), ["overdue 1"]);
});

test("nothing that an async transaction rolls back runs, or keeps a later job from its alarm", async () => {
  for (const name of ["worker rollback", "own rollback"]) {
    const later = Date.now() + 3_600_000;
    await call(name, "orderSlowly", "rolled back", {}, false);
    await call(name, "orderSlowly", "rolled back", { runAt: later - 1 }, false);
    await call(name, "orderSlowly", "later", { runAt: later }, true);
    await until(async () => {
      const { alarm, told } = await call(name, "state");
      return (alarm ?? told[0]) === later;
    });
    await call(name, "orderSlowly", "committed", {}, true);
    await until(async () => (await ran(name)).length > 0);
    assert.deepEqual(await ran(name), ["committed 1"]);
  }
});

test("while a schedule cannot fire the alarm backs off, and other jobs still run", async () => {
  const name = "worker refusing";
  await call(name, "enqueue", ["delayed", { delay: 1200 }]);
  await call(name, "sql", "CREATE TRIGGER no BEFORE INSERT ON quaystore_jobs BEGIN SELECT RAISE(ABORT, 'no'); END");
  const since = Date.now();
  await call(name, "schedule", "@every 1s");
  await until(async () => (await ran(name)).length > 0);
  const { alarms } = await call(name, "counts");
  assert.ok(alarms <= 2 + (Date.now() - since) / 1000, `${alarms} alarms`);
  await call(name, "sql", "DROP TRIGGER no");
  await until(async () => (await ran(name)).includes("scheduled 1"));
});

test("after deleteAll() in a handler the object stays empty, until a write installs the store again", async () => {
  const name = "worker deleting";
  const tables = async () =>
    (await call(name, "sql", "SELECT name FROM sqlite_master WHERE instr(name, 'quaystore')")).length;
  await call(name, "enqueue", ["deletes all"], ["deleted", { delay: 3_600_000 }]);
  await until(async () => (await tables()) === 0);
  await call(name, "sql", "CREATE TABLE ran (what, attempts, at)");
  await until(async () => (await call(name, "state")).alarm === null);
  await sleep(500);
  const { errors, jobs } = await call(name, "counts");
  assert.deepEqual([errors, jobs, await tables()], [[], [], 0]);

  await call(name, "enqueue", ["new", { delay: 1000 }]);
  assert.deepEqual((await call(name, "counts")).jobs, [3]);
  await until(async () => (await ran(name)).length > 0);
  assert.deepEqual(await ran(name), ["new 1"]);

  await call(name, "enqueue", ["later", { delay: 3_600_000 }]);
  assert.equal(await call(name, "deleteAll"), null);
});

test("a job that runDue() began in a request has an alarm, and so runs again after a reset", async () => {
  const name = "worker by runDue";
  await call(name, "hangInRunDue");
  await until(async () => (await call(name, "state")).jobs.includes("processing"));
  assert.notEqual((await call(name, "state")).alarm, null);
  await call(name, "evict").catch(() => {});
  await until(async () => (await ran(name)).includes("hangs 2"));
});

test("a job in the far future has an alarm that the runtime takes", async () => {
  await call("worker far", "enqueue", ["x", { runAt: Number.MAX_SAFE_INTEGER - 1 }]);
  assert.deepEqual(
    [(await call("worker far", "state")).alarm, (await call("worker far", "counts")).errors],
    [Date.UTC(2150, 0), []],
  );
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
