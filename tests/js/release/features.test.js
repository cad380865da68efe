// The release works a database in which what it does not know is in use: history, notes, fairness and keyed schedules.
// QUAYSTORE_JOBS sets how many jobs wait during the rolling upgrade.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ManualClock, open } from "quaystore";
import { connect } from "quaystore/postgres";
import { until } from "../contract/expect.js";
import { Child, run } from "../support/processes.js";
import { engines } from "./databases.js";
import { release } from "./versions.js";

const WAITING = Number(process.env.QUAYSTORE_JOBS ?? 20_000);

const commandOfRelease = (location, args) => [release.program("quaystore"), "--db", location, ...args.split(" ")];
const byRelease = (location, args, input) => run(commandOfRelease(location, args), { input });

/** Gives the store to `use`, and closes it before the database is dropped. */
async function withStore(location, options, use) {
  const isPostgres = location.startsWith("postgres");
  const store = await (isPostgres ? connect(location, options) : open(location, { ...options, shared: true }));
  const count = async (table) =>
    (await store.all(`SELECT count(*) AS n FROM quaystore${isPostgres ? "." : "_"}${table}`))[0].n;
  try {
    await use(store, count);
  } finally {
    await store.close();
  }
}

for (const [engine, freshLocation] of Object.entries(engines)) {
  test(`on ${engine}, the release runs every job of a fair queue, and leaves no history or notes`, (t) => {
    const location = freshLocation(t);
    return withStore(location, {}, async (store, count) => {
      const q = store.queue("q");
      await q.configure({ fair: true, history: 60_000, maxRunningPerKey: 1 });
      const ids = await q.enqueueMany([1, 2, 3, 4, 5], (n) => ({ key: n < 4 ? "a" : undefined, meta: { n } }));
      const [first, second] = await q.claim(2);
      await second.setProgress(50);
      await second.retry({ error: "once", delay: 0 });
      await first.ack();

      assert.equal(byRelease(location, "work q --drain -- cat").split("\n").sort().join(), "1,2,3,5");
      assert.equal(await store.job(ids[0]), null);
      await q.sweep();
      assert.deepEqual([await count("history"), await count("job_notes")], [1, 1]);
      assert.deepEqual((await store.job(first.id)).meta, { n: 4 });
    });
  });

  test(`on ${engine}, the release's workers and commands leave runs unharmed`, (t) => {
    const location = freshLocation(t);
    return withStore(location, {}, async (store) => {
      const flow = store.workflow("q");
      flow.work(async (run) => (await run.waitFor("wait", "go")).payload, { autoStart: false });
      const waiting = await flow.start(null);
      await store.runDue();
      const ready = await flow.start(null);
      await store.schedule("nightly", { spec: "@every 1s", workflow: flow });

      byRelease(location, "enqueue q", "1");
      assert.equal(byRelease(location, "work q --drain -- cat"), "1");
      byRelease(location, "purge q --state pending");
      assert.match(byRelease(location, "stats"), /__quaystore_workflow:q/);
      for (const args of [
        "work __quaystore_workflow:q --drain -- cat",
        "purge __quaystore_workflow:q --state pending",
      ]) {
        assert.throws(() => byRelease(location, args));
      }
      await store.unschedule("nightly");
      for (const id of [waiting, ready]) await flow.signal(id, "go", id);
      await store.runDue();
      for (const id of [waiting, ready]) assert.equal(await flow.result(id), id);
    });
  });

  test(`on ${engine}, an attempt that fails in the release leaves the job's record whole, but is not in it`, (t) => {
    const location = freshLocation(t);
    return withStore(location, {}, async (store) => {
      const q = store.queue("q");
      const id = await q.enqueue(0, { maxAttempts: 2, meta: { n: 1 } });
      await (await q.claimOne()).retry({ error: "here", delay: 0 });
      byRelease(location, "work q --drain -- false");
      const { status, lastError, meta, failures } = await store.job(id);
      assert.deepEqual([status, meta, failures.map(({ error }) => error)], ["dead", { n: 1 }, ["here"]]);
      assert.match(lastError, /exit/);
    });
  });

  test(`on ${engine}, the release passes over a schedule with a key, and fires the others`, (t) => {
    const location = freshLocation(t);
    const clock = new ManualClock(Date.now() - 5_400_000);
    return withStore(location, { clock }, async (store) => {
      const queue = store.queue("q");
      await store.schedule("keyed", { spec: "@every 1h", queue, payload: "keyed", dedupeKey: "d" });
      await store.schedule("plain", { spec: "@every 1h", queue, payload: "plain" });
      assert.equal(byRelease(location, "work q --drain -- cat"), '"plain"');
      assert.equal(byRelease(location, "schedules --json").split("\n").length, 2);
      clock.set(Date.now());
      assert.equal(await store.tickSchedules(), 1);
      assert.equal((await queue.claimOne()).dedupeKey, "d");
    });
  });

  test(`on ${engine}, a fleet is upgraded and rolled back with ${WAITING} jobs waiting`, async (t) => {
    const location = freshLocation(t);
    byRelease(location, "enqueue q", Array.from({ length: WAITING }, (_, n) => n).join("\n"));
    const old = new Child(commandOfRelease(location, "work q -- cat"));
    t.after(() => old.kill());
    const ran = [];
    let ranByRelease = 0;
    const heard = (async () => {
      for await (const line of old.lines) ranByRelease += ran.push(Number(line)) > 0;
    })();
    await until(() => ranByRelease > 0);

    const began = performance.now();
    await withStore(location, {}, async (store, count) => {
      const opened = performance.now();
      const q = store.queue("q");
      await q.configure({ fair: true, history: 3_600_000 });
      t.diagnostic(`opening took ${Math.round(opened - began)} ms, and fair ${Math.round(performance.now() - opened)}`);
      const before = ranByRelease;
      await until(() => ranByRelease > before);
      q.work((job) => void ran.push(job.payload), { autoStart: false });
      await store.runDue({ timeout: 1_200_000 });
      old.process.kill("SIGTERM");
      await heard;
      // The release gave back what it had prefetched.
      await store.runDue();
      assert.deepEqual([ran.length, new Set(ran).size], [WAITING, WAITING]);
      assert.equal(await count("history"), WAITING - ranByRelease);
    });
    byRelease(location, "enqueue q", "7\n");
    assert.equal(byRelease(location, "work q --drain -- cat"), "7");
  });
}
