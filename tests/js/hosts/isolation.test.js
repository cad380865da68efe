// What needs a real process or Node's own tools: crashes, handlers that block, fake timers and idle polling.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import vm from "node:vm";
import { attach, ManualClock, open } from "quaystore";
import { drained, until } from "../contract/expect.js";
import { freshFile, inTests } from "../support/files.js";
import { run, runtimes } from "../support/processes.js";

/** Runs the fragile worker to its end or its death. Gives the payloads that it started on. */
function startsOf(file, mode, aheadMs = 0) {
  const [program, ...flags] = runtimes.node24;
  const { stdout } = spawnSync(program, [...flags, inTests("actors/fragile.js"), file, mode, aheadMs], {
    encoding: "utf8",
  });
  return stdout.split("\n").filter(Boolean);
}

async function withStore(file, use) {
  const store = await open(file);
  try {
    return use(store.queue("q"), store);
  } finally {
    await store.close();
  }
}

// An owner's claims come back when the file is next opened. On a shared file they wait out their leases.
for (const [mode, msBetweenRuns] of [
  ["owned", 0],
  ["shared", 400_000],
]) {
  test(`on a file that is ${mode}, only the job that kills its process goes dead`, async () => {
    const file = freshFile();
    await withStore(file, (q) => q.enqueueMany(["kill", ...Array(19).keys()]));
    const runs = [0, 1, 2, 3].map((run) => startsOf(file, mode, run * msBetweenRuns));
    assert.deepEqual(runs[2], ["kill"]);
    assert.equal(runs[3].length, 19);
    const left = await withStore(file, (q) =>
      q.list().map(({ payload, state, attempts }) => [payload, state, attempts]),
    );
    assert.deepEqual(left, [["kill", "dead", 3]]);
  });
}

test("a dead owner's direct claims wait out their leases, and its worker's leave no mark behind", async () => {
  const file = freshFile();
  await withStore(file, (q) => q.enqueueMany(["direct", "kill"], { maxAttempts: 1 }) && q.claimOne());
  assert.deepEqual(startsOf(file, "owned"), ["kill"]);
  await withStore(file, (q, store) => {
    assert.deepEqual(q.claim(9), []);
    assert.deepEqual(
      Array.from(q.list(), (job) => job.state),
      ["processing", "dead"],
    );
    assert.deepEqual(store.all("SELECT * FROM quaystore_claim_marks"), []);
  });
});

// Moving the clock stands for blocking the thread that long: time passes, and nothing else gets to run.
const waysToBlock = {
  "at once": (block) => block(),
  "after some awaits": async (block) => {
    for (let count = 0; count < 40; count++) await undefined;
    block();
  },
  "in timers that fire together": async (block, together) => {
    await together();
    block();
  },
};

for (const [when, handler] of Object.entries(waysToBlock)) {
  test(`handlers that block ${when} for longer than a lease in all each run once`, async () => {
    const clock = new ManualClock();
    const store = await open(":memory:", { clock });
    const queue = store.queue("q", { visibilityTimeout: 100_000 });
    queue.enqueueMany(Array(8).fill(0));
    const waiting = [];
    const together = () =>
      new Promise((resolve) => {
        if (waiting.push(resolve) === 8) for (const resume of waiting) setTimeout(resume, 1);
      });
    let runs = 0;
    const block = () => {
      runs++;
      clock.advance(15_000);
    };
    queue.work(() => handler(block, together), { concurrency: 8, autoStart: false });
    await store.runDue({ timeout: 10_000 });
    assert.deepEqual([runs, queue.list()], [8, []]);
    await store.close({ timeout: 1 });
  });
}

test("runDue returns under fake timers that were installed before the import", () => {
  assert.equal(run([...runtimes.node24, inTests("actors/fake-timers.js")], { timeout: 60_000 }), "1500");
});

test("an error from another realm keeps its causes", async () => {
  const store = await open(":memory:");
  const queue = store.queue("q");
  const id = queue.enqueue(1);
  await queue.runOnce(() => vm.runInNewContext('throw new Error("outer", { cause: { code: 7 } })'));
  assert.equal(queue.get(id).lastError, 'outer: {"code":7}');
  await store.close();
});

/** A connection whose statements `onPrepare` makes. */
function watched(file, onPrepare) {
  const db = new DatabaseSync(file);
  const prepare = db.prepare.bind(db);
  db.prepare = (sql) => onPrepare(sql, prepare);
  return db;
}

test("an idle file is polled less and less, and a busy one often", async () => {
  const polledAt = [];
  const db = watched(freshFile(), (sql, prepare) => {
    const statement = prepare(sql);
    const all = statement.all.bind(statement);
    if (sql === "PRAGMA data_version") statement.all = () => polledAt.push(performance.now()) && all();
    return statement;
  });
  const store = attach(db);
  store.queue("q").work(() => {});
  // A timer never fires early, so the shortest gap is the interval, however loaded the machine is.
  const shortestGap = async () => {
    polledAt.length = 0;
    await until(() => polledAt.length > 8);
    return Math.min(...polledAt.slice(2).map((at, index) => at - polledAt[index + 1]));
  };
  assert.ok((await shortestGap()) > 20);
  const writes = setInterval(() => store.queue("other").enqueue(1), 5);
  await until(async () => (await shortestGap()) < 10);
  clearInterval(writes);
  await sleep(1000);
  assert.ok((await shortestGap()) > 20);
  await store.close();
});

test("a wait for a lock or a result outlasts a failing disk", async () => {
  let isFailing = false;
  const db = watched(":memory:", (sql, prepare) => {
    const statement = prepare(sql);
    for (const method of /quaystore_(locks|results)/.test(sql) ? ["all", "run"] : []) {
      const real = statement[method].bind(statement);
      statement[method] = (...values) => {
        if (isFailing) throw Object.assign(new Error("disk I/O error"), { errcode: 10 });
        return real(...values);
      };
    }
    return statement;
  });
  const failedDuring = new Set();
  const store = attach(db, { onEvent: ({ type, detail }) => type === "error" && failedDuring.add(detail) });
  const queue = store.queue("results", { resultTtl: 600_000 });
  const id = queue.enqueue(1);
  queue.claimOne().ack("done");

  isFailing = true;
  const waits = [store.withLock("l", { ttl: 60_000 }, () => "locked"), queue.waitFor(id)];
  await assert.rejects(queue.waitFor(id, { timeout: 40 }), { code: "Timeout", message: /disk I\/O error/ });
  await assert.rejects(
    store.withLock("l", { ttl: 1, wait: 0 }, () => {}),
    { code: "Database" },
  );
  isFailing = false;
  assert.deepEqual(await Promise.all(waits), ["locked", "done"]);
  assert.deepEqual([...failedDuring].sort(), ["tryLock", "waitFor"]);
  await store.close();
});

test("a handler's timeout does not count while it waits for somebody else's transaction", async () => {
  const clock = new ManualClock();
  const db = new DatabaseSync(":memory:");
  const store = attach(db, { clock });
  const queue = store.queue("q", { maxAttempts: 1 });
  queue.enqueueMany(["opens", "waits"]);
  const ran = [];
  const handler = ({ payload }) => {
    ran.push(payload);
    if (payload === "opens") db.exec("BEGIN");
  };
  queue.work(handler, { concurrency: 2, timeout: 60_000 });
  await until(() => db.isTransaction);
  await sleep(30);
  clock.advance(60_000);
  await sleep(30);
  db.exec("COMMIT");
  await drained(queue);
  assert.deepEqual(ran, ["opens", "waits"]);
  await store.close();
});

test("a long upkeep on a shared file starts the WAL afresh now and then", async () => {
  const file = freshFile();
  const clock = new ManualClock();
  const producer = await open(file, { clock });
  producer.queue("q").enqueueMany(Array(120_000).fill(0), { delay: 1 });
  await producer.close();
  clock.advance(1);
  const store = await open(file, { clock, shared: true });
  store.queue("q").claimOne();
  const { size } = fs.statSync(`${file}-wal`);
  assert.ok(size < 8 << 20, `${size} bytes`);
  await store.close();
});

test("a SQLite from before octet_length works", async () => {
  const db = watched(":memory:", (sql, prepare) => {
    assert.doesNotMatch(sql, /octet_length/);
    return prepare(sql.replace("sqlite_version()", "'3.42.0'"));
  });
  const store = attach(db);
  store.queue("q").enqueue("é");
  assert.equal(store.queue("q").claimOne().payload, "é");
  await store.close();
});

test("a running store notices that a newer version has migrated its database", async () => {
  const clock = new ManualClock();
  const db = new DatabaseSync(":memory:");
  const queue = attach(db, { clock }).queue("q");
  db.exec("UPDATE quaystore_format SET version = 2");
  clock.advance(30_000);
  for (const _again of [1, 2]) assert.throws(() => queue.enqueue(1), { code: "SchemaTooNew" });
});
