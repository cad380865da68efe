// The user's own SQLite: its transactions, an ORM's, and failures at each statement.

import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import Database from "better-sqlite3";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { integer, sqliteTable } from "drizzle-orm/sqlite-core";
import { attach, ManualClock, open } from "quaystore";
import { sleep, until } from "../contract/expect.js";
import { freshFile } from "../support/files.js";
import { runExample } from "../support/manual.js";

test("writes join a Drizzle transaction", async () => {
  const sqlite = new Database(":memory:");
  const [db, orders, store] = [drizzle(sqlite), sqliteTable("orders", { n: integer() }), attach(sqlite)];
  store.run("CREATE TABLE orders (n INTEGER)");
  const order = (n) =>
    db.transaction((tx) => {
      tx.insert(orders).values({ n }).run();
      store.queue("q").enqueue(n);
      if (n === 1) tx.rollback();
    });
  assert.throws(() => order(1));
  order(2);
  assert.deepEqual(
    [
      db.select().from(orders).all(),
      store
        .queue("q")
        .list()
        .map((job) => job.payload),
    ],
    [[{ n: 2 }], [2]],
  );
  await store.close();
  assert.ok(sqlite.open);
});

test("nobody acts on what an open transaction wrote, though it awaits", async () => {
  const db = new DatabaseSync(":memory:");
  const [store, seen] = [attach(db, { safetyPoll: 60_000 }), []];
  const [q, s] = [store.queue("q"), store.stream("s")];
  q.work((job) => void seen.push(job.payload));
  for (const feed of [s.subscribe("c"), store.listen("c")]) feed.next().then(({ value }) => seen.push(value.payload));
  for (const ending of ["ROLLBACK", "COMMIT"]) {
    db.exec("BEGIN");
    q.enqueue(ending);
    s.publish(ending);
    store.notify("c", ending);
    await sleep(60);
    assert.throws(() => q.claim(1), { code: "Busy" });
    assert.deepEqual(seen, []);
    db.exec(ending);
  }
  await until(() => seen.length === 3);
  assert.deepEqual(seen, Array(3).fill("COMMIT"));

  db.exec("INSERT INTO quaystore_enqueue (queue, payload) VALUES ('q', '\"past the store\"')");
  await until(() => seen.includes("past the store"));
  db.exec("BEGIN");
  await store.close({ timeout: 20 });
});

test("a transaction with a stale snapshot gets a retryable Busy", async () => {
  for (const Driver of [DatabaseSync, Database]) {
    const file = freshFile();
    const other = await open(file, { shared: true });
    const db = new Driver(file);
    const q = attach(db).queue("q");
    db.exec("BEGIN");
    q.list();
    other.queue("q").enqueue(1);
    assert.throws(() => q.enqueue(2), { code: "Busy", retryable: true });
    db.close();
    await other.close();
  }
});

test("a worker waits for another connection's lock without blocking, and stops on time", async () => {
  const [file, events] = [freshFile(), []];
  const store = await open(file, { shared: true, lockTimeout: 600_000, onEvent: ({ type }) => events.push(type) });
  const holder = new DatabaseSync(file);
  store.queue("q").enqueue(1);
  holder.exec("BEGIN IMMEDIATE");
  const worker = store.queue("q").work(() => sleep(0).then(() => holder.exec("BEGIN IMMEDIATE")));
  await sleep(50);
  holder.exec("ROLLBACK");
  await until(() => holder.isTransaction && events.includes("busy"));
  await worker.stop({ timeout: 20 });
  holder.close();
  await store.close();
});

test("once SQLite has rolled a transaction back, nothing more runs in its name", async () => {
  for (const store of [await open(":memory:"), attach(new DatabaseSync(":memory:"))]) {
    store.run("CREATE TABLE once (n UNIQUE ON CONFLICT ROLLBACK)");
    const body = (tx) => {
      assert.throws(() => tx.run("INSERT INTO once VALUES (1), (1)"), { code: "Database" });
      assert.throws(() => store.queue("q").within(tx).enqueue(1), { code: "Closed" });
      assert.throws(() => store.queue("q").enqueue(2), { code: "Closed" });
    };
    assert.throws(() => store.transaction(body), { code: "Closed" });
    assert.deepEqual(store.queue("q").list(), []);
  }
});

/** A connection whose `fuse`th statement from now on fails. */
class Failing extends DatabaseSync {
  fuse = 0;

  prepare(sql) {
    const statement = super.prepare(sql);
    for (const method of ["run", "all"]) {
      const real = statement[method].bind(statement);
      statement[method] = (...values) => {
        if (--this.fuse === 0) throw new Error("blown");
        return real(...values);
      };
    }
    return statement;
  }

  contents() {
    const tables = super.prepare("SELECT name FROM sqlite_master WHERE type = 'table'").all();
    return tables.map(({ name }) => super.prepare(`SELECT * FROM ${name}`).all());
  }
}

function scene() {
  const [db, clock] = [new Failing(":memory:"), new ManualClock(0)];
  const store = attach(db, { clock });
  const [q, s] = [store.queue("q"), store.stream("s")];
  const rate = { limit: 9, per: 99 };
  q.configure({ maxRunningPerKey: 1, rate, ratePerKey: rate, resultTtl: 99 });
  const options = [{ key: "a", dedupeKey: "d" }, {}, {}, { key: "a" }, { key: "b", delay: 5 }, { expiresIn: 6 }];
  q.enqueueMany(options.keys(), (index) => options[index]);
  const [job, dead, lapsing] = q.claim(3);
  dead.fail();
  lapsing.heartbeat(1);
  q.enqueue(6, { dedupeKey: "d", onDuplicate: "replace" });
  store.schedule("n", { spec: "@every 1s", queue: q });
  const lock = store.tryLock("held", { ttl: 9999 });
  clock.advance(2000);
  return { db, store, q, s, job, lock };
}

const joining = [
  ({ q }) => q.enqueueMany([7, 8, 9], (n) => ({ priority: n, dedupeKey: n === 8 ? "d" : undefined })),
  ({ job }) => job.ack(1),
  ({ q, job }) => q.ackMany([job]),
  ({ job }) => job.retry(),
  ({ job }) => job.fail(),
  ({ job }) => job.release(),
  ({ job }) => job.heartbeat(5),
  ({ q, job }) => q.cancel(job.id),
  ({ q }) => q.sweep(),
  ({ q }) => q.redrive(),
  ({ q }) => q.purge("pending"),
  ({ q }) => q.get(1),
  ({ q }) => q.configure({ maxRunningPerKey: null, rate: null }),
  ({ s }) => s.publishMany([1, 2]),
  ({ s }) => s.saveOffset("c", 1),
  ({ store }) => store.notify("c"),
  ({ store }) => store.rateLimit("r", { limit: 1, per: 5 }),
  ({ store }) => store.tickSchedules(),
  ({ store }) => store.stats(),
];
const alone = [
  ({ q }) => q.claim(5),
  ({ store }) => store.tryLock("free", { ttl: 5 }),
  ({ lock }) => lock.renew(),
  ({ lock }) => lock.release(),
];

test("a failure at each statement of each operation is seen, changes nothing and leaves no transaction open", () => {
  for (const [operation, joins] of [
    ...[...joining, ...alone].map((one) => [one, false]),
    ...joining.map((one) => [one, true]),
  ]) {
    for (let nth = 1; ; nth++) {
      const parts = scene();
      const { db } = parts;
      const before = db.contents();
      if (joins) db.exec("BEGIN");
      db.fuse = nth;
      try {
        operation(parts);
        assert.ok(db.fuse > 0 && nth > 1, `${operation} swallowed the failure of statement ${nth}`);
        break;
      } catch (error) {
        assert.deepEqual([error.code, error.cause?.message], ["Database", "blown"], error.message);
      }
      assert.equal(db.isTransaction, joins, `${operation} at ${nth}`);
      assert.deepEqual(db.contents(), before, `${operation} at ${nth}`);
    }
  }
});

test("an open transaction that rolls back takes no handler's effects with it", async () => {
  const db = new DatabaseSync(":memory:");
  const store = attach(db);
  const q = store.queue("q");
  store.run("CREATE TABLE effects (n)");
  q.enqueueMany(Array(500).keys());
  let [startedInside, rolledBack] = [0, undefined];
  q.work((job) => {
    startedInside += Number(db.isTransaction);
    // As if the application began one while this handler was waiting on the network.
    if (job.payload === 300 && !rolledBack) {
      db.exec("BEGIN");
      rolledBack = sleep(30).then(() => db.exec("ROLLBACK"));
    }
    store.transaction((tx) => {
      tx.run("INSERT INTO effects VALUES (?)", [job.payload]);
      job.within(tx).ack();
    });
  });
  await until(() => !db.isTransaction && q.list().length === 0);
  assert.deepEqual(
    [startedInside, store.all("SELECT count(*) AS n, count(DISTINCT n) AS d FROM effects")],
    [0, [{ n: 500, d: 500 }]],
  );
  await store.close();
});

test("however a job is acked inside an open transaction, it runs again if that rolls back", async () => {
  for (const ack of [
    ({ job }) => job.ack(),
    ({ q, job }) => q.ackMany([job]),
    ({ store, job }) => store.transaction((tx) => job.within(tx).ack()),
    ({ store, q, job }) => store.transaction(() => q.ackMany([job])),
    ({ store, job }) => store.transaction(() => store.transaction((inner) => job.within(inner).ack())),
  ]) {
    const db = new DatabaseSync(":memory:");
    const store = attach(db);
    const q = store.queue("q");
    const id = q.enqueue(1);
    await q.runOnce((job) => {
      db.exec("BEGIN");
      ack({ store, q, job });
      db.exec("ROLLBACK");
    });
    assert.equal(
      q.get(id)?.lastError,
      "the transaction in which the handler settled the job was rolled back",
      `${ack}`,
    );
    assert.equal(q.get(id).state, "pending", `${ack}`);
    await store.close();
  }
});

test("waits time out though a transaction stays open", async () => {
  const db = new DatabaseSync(":memory:");
  const store = attach(db);
  db.exec("BEGIN");
  await assert.rejects(store.queue("q").waitFor(1, { timeout: 20 }), { code: "Timeout" });
  await assert.rejects(store.runDue({ timeout: 20 }), { code: "Timeout" });
  await assert.rejects(store.withLock("l", { ttl: 9, wait: 20 }, assert.fail), { code: "Timeout" });
});

test("onNextDue may use the store, and is told again after a run that failed", async () => {
  const told = [];
  const store = attach(new DatabaseSync(":memory:"), {
    async onNextDue(at) {
      if (told.push(at) < 50) store.run("SELECT 1");
      await sleep(1);
    },
  });
  const later = Date.now() + 3_600_000;
  store.queue("q").enqueue(1, { runAt: later });
  await sleep(30);
  await assert.rejects(store.runDue({ signal: AbortSignal.abort() }));
  await sleep(30);
  assert.deepEqual(told, [later, later]);
});

test("a retry that somebody else's transaction rolls back does not become an ack", async () => {
  const db = new DatabaseSync(":memory:");
  const store = attach(db);
  const q = store.queue("q");
  q.enqueue(1);
  await q.runOnce((job) => {
    db.exec("BEGIN");
    job.retry({ delay: 1000 });
    db.exec("ROLLBACK");
  });
  const [{ state, attempts, lastError }] = q.list();
  assert.deepEqual([state, attempts, /rolled back/.test(lastError)], ["pending", 1, true]);
  await store.close();
});

test("runOnce starts no handler inside another's transaction", async () => {
  const db = new DatabaseSync(":memory:");
  const store = attach(db);
  const [q, seen] = [store.queue("q"), []];
  q.enqueueMany([1, 2]);
  async function handler(_, context) {
    seen.push([db.isTransaction, { ...context }.signal.aborted]);
    db.exec("BEGIN");
    await sleep(10);
    db.exec("ROLLBACK");
  }
  await Promise.all([q.runOnce(handler), q.runOnce(handler)]);
  assert.deepEqual([seen.flat(), q.list()], [[false, false, false, false], []]);
  await store.close();
});

test('with join: "explicit", only a write that is made within(db) joins the transaction of somebody else', async () => {
  for (const db of [new DatabaseSync(":memory:"), new Database(":memory:")]) {
    const store = attach(db, { join: "explicit" });
    const [q, s] = [store.queue("q"), store.stream("s")];
    store.run("CREATE TABLE orders (n)");
    q.enqueueMany(["first", "second"]);
    const [first, second] = q.claim(2);
    assert.throws(() => q.within(db).enqueue("alone"), { code: "InvalidArgument", message: /needs a transaction/ });
    assert.throws(() => q.within(new DatabaseSync(":memory:")), { code: "InvalidArgument" });

    assert.throws(() => store.run("  /* mine */ begin"), { code: "InvalidArgument" });
    db.exec("BEGIN");
    for (const write of [
      () => q.enqueue("lost"),
      () => q.cancel(first.id),
      () => q.pause(),
      () => first.ack(),
      () => s.publish("lost"),
      () => store.notify("c"),
      () => store.rateLimit("r", { limit: 1, per: 1 }),
      () => store.schedule("n", { spec: "@daily", queue: q }),
      () => store.run("INSERT INTO orders VALUES (1)"),
      () => store.all("INSERT INTO orders VALUES (1) RETURNING n"),
      () => store.all("WITH one AS (SELECT 1) INSERT INTO orders SELECT * FROM one"),
      () => store.all("CREATE TABLE lost (n)"),
      () => store.all("ROLLBACK"),
      () => store.transaction((tx) => q.within(tx).enqueue("lost")),
    ]) {
      assert.throws(write, { code: "Busy", retryable: true, message: /within\(db\)/ }, String(write));
    }
    q.within(db).enqueue("joined");
    s.within(db).publish("joined");
    second.within(db).ack();
    assert.deepEqual([q.list().length, store.all(" -- all\n SELECT * FROM orders")], [2, []]);
    db.exec("COMMIT");

    store.transaction(() => q.enqueue("in the store's own"));
    const payloads = (all) => all.map((each) => each.payload);
    assert.deepEqual([payloads(q.list()), payloads(s.read())], [["first", "joined", "in the store's own"], ["joined"]]);
    await store.close();
  }
});

test("a handler's ack within(db) that is rolled back retries its job, and a refused one does not", async () => {
  const db = new DatabaseSync(":memory:");
  const store = attach(db, { join: "explicit" });
  const q = store.queue("q");
  q.enqueueMany(["rolled back", "refused"]);
  const handler = (job) => {
    db.exec("BEGIN");
    if (job.payload === "refused") assert.throws(() => job.ack(), { code: "Busy" });
    else job.within(db).ack();
    db.exec("ROLLBACK");
  };
  for (const _ of q.list()) await q.runOnce(handler);
  assert.deepEqual(
    q.list().map(({ payload, state }) => [payload, state]),
    [["rolled back", "pending"]],
  );
  await store.close();
});

test("better-sqlite3 is backed up, with a WAL and without", async () => {
  for (const mode of ["WAL", "DELETE"]) {
    const [db, copy] = [new Database(freshFile()), freshFile()];
    db.pragma(`journal_mode = ${mode}`);
    const store = attach(db);
    store.queue("q").enqueue(mode);
    await store.backup(copy);
    await using restored = await open(copy);
    assert.equal(restored.queue("q").claimOne().payload, mode);
    await store.close();
  }
});

test("a SQLite with the WAL-reset bug is warned of once, where the file has a WAL", () => {
  const program = `import Database from "better-sqlite3";
    import { attach } from "quaystore";
    for (const [name, version, mode] of [["a", "3.51.3", "WAL"], ["b", "3.49.1", "DELETE"], ["c", "3.49.1", "WAL"], ["d", "3.49.1", "WAL"]]) {
      const db = new Database(name).function("sqlite_version", () => version);
      db.pragma("journal_mode = " + mode);
      attach(db, { onEvent: ({ type, detail }) => type === "warning" && console.log(name, detail) });
    }`;
  assert.match(runExample(program), /^c SQLite 3.49.1 [^\n]*3.51.3 or later$/);
});
