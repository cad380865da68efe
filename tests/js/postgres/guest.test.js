// The store as a guest on the application's pool.

import assert from "node:assert/strict";
import { test } from "node:test";
import pg from "pg";
import * as sqlite from "quaystore";
import { connect, ManualClock } from "quaystore/postgres";
import { drained, failure, until } from "../contract/expect.js";
import { drivers } from "../support/drivers.js";
import { endSessions, freshDatabase, query } from "../support/postgres.js";

async function start(t, driver, size, options) {
  const url = await freshDatabase();
  const made = drivers[driver](url, size);
  const store = await connect(made.pool, { safetyPoll: 60_000, lockTimeout: 20_000, ...options });
  t.after(() => store.close({ timeout: 1 }).then(made.end));
  return { ...made, url, store, q: store.queue("q") };
}

/** It writes what it sees to a table, since these pools mangle what they read. */
const NOTE_SESSION = `INSERT INTO sessions SELECT pg_backend_pid() || string_agg(name || setting, ' ')
  || (SELECT count(*) FROM pg_listening_channels()) FROM pg_settings`;

for (const driver of ["pg", "postgres.js"]) {
  test(`${driver}: a pool of one enqueues and settles, refuses workers, and comes back as it was`, async (t) => {
    const { pool, url, store, q } = await start(t, driver, 1);
    const noteSession = () => (pool.unsafe ? pool.unsafe(NOTE_SESSION) : pool.query(NOTE_SESSION));
    await query(url, "CREATE TABLE sessions (state text)");
    await noteSession();
    await q.configure({ ordered: true });
    await store.transaction((tx) => q.within(tx).enqueue(1, { key: "k" }));
    assert.equal(await (await q.claimOne()).ack(), true);
    await failure(() => store.run("SELECT 1 / 0"));
    await store.listen("c");
    const refusal = { code: "InvalidArgument", message: /pool of one.*at least two/ };
    assert.throws(() => q.work(() => {}), refusal);
    await assert.rejects(
      q.runOnce(() => {}),
      refusal,
    );
    await assert.rejects(
      store.withLock("l", { ttl: 1000 }, () => {}),
      refusal,
    );
    await store.close();
    await noteSession();
    const [before, after] = await query(url, "SELECT state FROM sessions");
    assert.deepEqual(after, before);
  });

  test(`${driver}: handlers that hold all the pool do not stop heartbeats`, async (t) => {
    const clock = new ManualClock();
    const { q, transaction } = await start(t, driver, 3, { clock });
    const [id] = await q.enqueueMany(Array(9).fill(0));
    const gate = Promise.withResolvers();
    let holders = 0;
    const handler = (job) =>
      transaction(async (tx) => {
        holders++;
        await gate.promise;
        await job.within(tx).ack();
      });
    q.work(handler, { concurrency: 9 });
    await until(() => holders === 2);
    clock.advance(200_000);
    await until(async () => (await q.get(id)).claimExpiresAt === clock.now() + 300_000);
    assert.equal(holders, 2);
    gate.resolve();
    await drained(q);
    assert.equal(holders, 9);
  });

  test(`${driver}: many more handlers than connections, each calling out of its transaction, do not deadlock`, async (t) => {
    const { store, q } = await start(t, driver, 2);
    await q.enqueueMany(Array(20).fill(0));
    const handler = (job) =>
      store.transaction(async (tx) => {
        await store.queue("outside").enqueue(job.attempts);
        await job.within(tx).ack();
      });
    q.work(handler, { concurrency: 20 });
    await drained(q);
    assert.deepEqual(
      (await store.queue("outside").list()).map((job) => job.payload),
      Array(20).fill(1),
    );
  });

  test(`${driver}: when every session is ended, work goes on and listeners are told`, async (t) => {
    const { url, store, q } = await start(t, driver, 4, { onEvent() {} });
    const listener = await store.listen("c");
    const ran = [];
    q.work((job) => void ran.push(job.payload));
    await store.runDue();
    const cutOff = await failure(() =>
      store.transaction(async (tx) => {
        await q.within(tx).enqueue("undone");
        await endSessions(url, "backend_type = 'client backend'");
        await q.within(tx).enqueue("undone too");
      }),
    );
    assert.equal(cutOff.code, "Database");
    assert.equal((await listener.next()).value.missed, true);
    await query(url, "SELECT quaystore.enqueue('q', '1'), quaystore.notify('c', '2')");
    assert.equal((await listener.next()).value.payload, 2);
    await drained(q);
    assert.deepEqual(ran, [1]);
  });
}

test("plans hold on a pool that has none of our settings", async (t) => {
  const { url, store, q, end } = await start({ after() {} }, "pg", 2);
  await q.enqueueMany([0, 0, 0]);
  // Statistics of a table that is nearly empty are the most misleading.
  await query(url, "ALTER TABLE quaystore.jobs SET (autovacuum_enabled = off); ANALYZE");
  await query(
    url,
    "SELECT count(quaystore.enqueue('q', '0', delay_ms => i % 2 * 9999999)) FROM generate_series(1, 9000) i",
  );
  for (let round = 0; round < 20; round++) {
    await q.enqueue(0);
    await q.runOnce((job) => job.heartbeat());
  }
  await store.close().then(end);
  const counts = `SELECT n_tup_del::int AS acked, (seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes
    WHERE relid = t.relid))::int AS read FROM pg_stat_user_tables t WHERE relname = 'jobs'`;
  await until(async () => (await query(url, counts))[0].acked === 20);
  const [{ read }] = await query(url, counts);
  t.diagnostic(`${read} rows read`);
  assert.ok(read < 2000, `twenty jobs read ${read} rows`);
});

for (const [what, trouble] of Object.entries({
  "is lost": ({ url }) => endSessions(url, "state = 'idle' AND query NOT LIKE 'LISTEN%'"),
  async "is held up by a call that waits for a lock"({ url, q }) {
    q.enqueue(1, { dedupeKey: "taken" }).catch(() => {});
    const blocked = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    await until(async () => (await query(url, blocked)).length > 0);
  },
})) {
  test(`heartbeats go on when handlers hold the pool and the kept connection ${what}`, async (t) => {
    const clock = new ManualClock();
    const { url, q, transaction } = await start(t, "pg", 2, { clock, onEvent() {}, lockTimeout: 60_000 });
    await q.enqueueMany([0, 0, 0]);
    const gate = Promise.withResolvers();
    let isHeld = false;
    const hold = async (client) => {
      if (!isHeld) await q.within(client).enqueue(1, { dedupeKey: "taken", delay: 1e9 });
      isHeld = true;
      await gate.promise;
    };
    q.work(() => transaction(hold), { concurrency: 3 });
    try {
      await until(() => isHeld);
      await trouble({ url, q });
      // With none kept, calls get the spare too.
      if (what === "is lost") await until(() => q.get(1).catch(() => {}));
      clock.advance(200_000);
      const renewed = "SELECT FROM quaystore.jobs WHERE state = 'running' AND due_at = $1";
      await until(async () => (await query(url, renewed, [clock.now() + 300_000])).length === 3);
    } finally {
      gate.resolve();
    }
  });
}

test("a client beside the pool has the pool's password, and a deadline for connecting", async (t) => {
  const made = [];
  class Client extends pg.Client {
    constructor(options) {
      super(options);
      made.push([options.password, options.connectionTimeoutMillis]);
    }
  }
  const pool = new pg.Pool({ connectionString: await freshDatabase(), password: "hidden", max: 1, Client });
  const store = await connect(pool);
  t.after(() => store.close().then(() => pool.end()));
  await store.listen("c");
  assert.deepEqual(made, [
    ["hidden", undefined],
    ["hidden", 10_000],
  ]);
});

test("more busy workers than connections leave room for other calls", async (t) => {
  const { store, q } = await start(t, "pg", 3);
  for (let worker = 0; worker < 8; worker++) {
    const busy = store.queue(`busy ${worker}`);
    await busy.enqueue(0);
    busy.work((job) => job.release());
  }
  const id = await store.transaction((tx) => q.within(tx).enqueue(1));
  assert.equal((await q.get(id)).payload, 1);
});

test("an enqueue that waits too long behind others is Busy, and is never sent", async (t) => {
  const { q, transaction } = await start(t, "pg", 4, { lockTimeout: 1000 });
  const inFlight = await transaction(async (client) => {
    await client.query("LOCK quaystore.jobs");
    const calls = [q.enqueue(1), q.enqueue(2)];
    await assert.rejects(q.enqueue(3), { code: "Busy" });
    return calls;
  });
  await Promise.all(inFlight);
  await q.enqueue(4);
  assert.deepEqual((await q.list()).map((job) => job.payload).sort(), [1, 2, 4]);
});

test("a pool can be ended under a worker, and then gives Closed", async (t) => {
  const { store, q, end } = await start({ after() {} }, "pg", 2, { safetyPoll: 50, onEvent() {} });
  t.after(() => store.close({ timeout: 1 }));
  q.work(() => {});
  await store.runDue();
  await end();
  await assert.rejects(q.enqueue(1), { code: "Closed", message: /pool has been ended/ });
});

test("closing lets calls that nobody awaits finish", async () => {
  const url = await freshDatabase();
  const store = await connect(url);
  const calls = Array.from({ length: 30 }, (_, n) => store.queue("q").enqueue(n));
  await store.close();
  assert.equal(new Set(await Promise.all(calls)).size, 30);
});

test("errors and clocks of the main entry are recognised", async (t) => {
  const clock = new sqlite.ManualClock();
  const { q } = await start(t, "pg", 2, { clock });
  class Declined extends sqlite.PermanentError {}
  const id = await q.enqueue(1, { delay: 1e9 });
  q.work(() => Promise.reject(new Declined("no")));
  clock.advance(1e9);
  await until(async () => (await q.get(id)).state === "dead");
  assert.ok((await failure(() => q.enqueue(undefined))) instanceof sqlite.QuaystoreError);
  assert.ok(!(new sqlite.PermanentError() instanceof Declined));
});
