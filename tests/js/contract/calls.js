// What only JavaScript can ask, so that no row can. It runs on every host, and awaits every call to suit them all.

import { expect, failure } from "./expect.js";

export const callScenarios = {
  async "a count above 10,000 is cut to that"({ q }) {
    await q.enqueueMany(Array(10_001).fill(0));
    expect((await q.claim(1e9)).length, 10_000);
  },

  async "retries are spread over the second half of their backoff"({ open, api }) {
    const q = (await open({ clock: new api.ManualClock(0) })).queue("jitter");
    await q.enqueueMany(Array(30).fill(0));
    for (const job of await q.claim(30)) await job.retry();
    const times = (await q.list()).map((job) => job.runAt);
    expect([times, new Set(times).size], [Array(30).fill({ between: [2500, 5000] }), { above: 15 }]);
  },

  async "calls have the names in events that they have in Rust, and a dead job's error stays out"({ open, api }) {
    const [clock, events] = [new api.ManualClock(0), []];
    const store = await open({ clock, onEvent: (event) => events.push(event) });
    const q = store.queue("named", { resultTtl: 1 });
    const [id] = await q.enqueueMany([1, 2]);
    await q.pause();
    await q.resume();
    await (await q.claimOne()).fail("card 4111");
    await failure(() => q.waitFor(id));
    await q.runOnce((job) => job.ack());
    await (await store.tryLock("l", { ttl: 1 })).release();
    await store.schedule("n", { spec: "@every 1s", queue: q });
    clock.advance(1000);
    await store.tickSchedules();
    await store.resumeSchedule("n");
    // A wake that is still on its way from the server makes `waitFor` look for ended jobs.
    const called = events.filter(({ name }) => name !== "findEnded");
    expect(
      called.map(({ type, name }) => (type === "operation" ? name : `[${type}]`)).join(" "),
      "enqueue [paused] pause [resumed] resume [claimed] claim [died] fail waitFor [claimed] claim [acked] ack [handled] " +
        "heartbeat [lockAcquired] tryLock releaseLock schedule [scheduleFired] tickSchedules resumeSchedule",
    );
    expect(
      events.some(({ error }) => error?.message.includes("card")),
      false,
    );
  },

  async "what can be closed can be disposed of"({ store, q }) {
    const [lock, listener] = [await store.tryLock("l", { ttl: 1e9 }), await store.listen("c")];
    for (const open of [lock, listener, q.work(() => {}), store.runSchedules()]) await open[Symbol.asyncDispose]();
    expect([await lock.renew(), await listener.next()], [false, { done: true }]);
    await store[Symbol.asyncDispose]();
    expect((await failure(() => q.list())).code, "Closed");
  },

  async "a filter with a missing value, or a misspelt name, deletes nothing"({ q }) {
    await q.enqueue(1);
    const ready = { status: "ready" };
    for (const filter of [undefined, { ...ready, key: undefined }, { ...ready, key: null }, { ...ready, kye: "k" }])
      expect((await failure(() => q.purgeWhere(filter))).code, "InvalidArgument");
    expect(await q.purgeWhere({ status: [] }), { count: 0, cursor: null });
    expect(await q.search({ key: undefined, cursor: null }), { jobs: [{ payload: 1 }] });
  },

  async "a change to all that match goes in steps, past other queues' jobs"({ store, q }) {
    await q.enqueueMany(Array(1_200).fill("early"), { delay: 1e9 });
    await store.queue("other").enqueueMany(Array(2_100).fill("late"), { delay: 1e9 });
    await q.enqueueMany(["late", "late"], { delay: 1e9 });
    const counts = [];
    let cursor;
    do {
      const step = await q.runNowWhere({ payload: "late", cursor });
      counts.push(step.count);
      cursor = step.cursor;
    } while (cursor);
    expect(counts, [0, 0, 0, 2]);
    expect([await q.claim(9), await store.queue("other").claim(9)], [Array(2).fill({ payload: "late" }), []]);
  },

  async "a query sees a change of schema at once"({ store }) {
    await store.run("CREATE TABLE t AS SELECT 1 AS a");
    await store.all("SELECT * FROM t");
    await store.run("ALTER TABLE t ADD b integer DEFAULT 2");
    expect(await store.all("SELECT * FROM t"), [{ a: 1, b: 2 }]);
  },

  async "a claim is settled once"({ q }) {
    await q.enqueueMany([1, 2]);
    const [acked, failed] = await q.claim(2);
    expect([await q.ackMany([acked, acked]), await failed.fail()], [1, true]);
    for (const job of [acked, failed]) {
      expect([await job.ack(), await job.retry(), await job.fail("again"), await job.release()], Array(4).fill(false));
    }
    expect(await q.list(), [{ state: "dead", lastError: "failed" }]);
  },

  async "numbers and values that only JavaScript can pass"({ store, q }) {
    const code = async (call) => (await failure(call)).code;
    const circular = [];
    circular.push(circular);
    for (const payload of [undefined, () => {}, 1n, Symbol(), circular])
      expect(await code(() => q.enqueue(payload)), "Codec");
    for (const options of [
      { delay: Number.NaN },
      { dealy: 5 },
      { priority: 1.5 },
      { expiresIn: -1 },
      { runAt: new Date(Number.NaN) },
      5,
    ]) {
      expect(await code(() => q.enqueue(1, options)), "InvalidArgument");
    }
    expect(
      [await code(() => store.queue("\ud800")), await code(() => q.enqueue(1, { key: "\udc00" }))],
      ["InvalidName", "InvalidName"],
    );
    await q.enqueue({ at: new Date(0), half: "\ud800", 2: 0, 1: 0 }, { delay: -5.5, priority: undefined });
    await q.enqueue("dated", { runAt: new Date(7) });
    expect([await q.claim(-1), await q.list({ limit: -1 }), await store.stream("s").read(0, -1)], [[], [], []]);
    expect(await q.claim(9), [
      { runAt: 7 },
      { payloadText: '{"1":0,"2":0,"at":"1970-01-01T00:00:00.000Z","half":"\\ud800"}' },
    ]);
  },

  async "a transaction's handle is refused once it has ended"({ store, q }) {
    const tx = await store.transaction((tx) => tx);
    expect(
      [await failure(() => tx.run("SELECT 1")), await failure(() => q.within(tx).enqueue(1))],
      Array(2).fill({ code: "Closed" }),
    );
  },

  async "the life of a job can be read from events that hold no payload"({ open, api }) {
    const [clock, events] = [new api.ManualClock(), []];
    const store = await open({ clock, onEvent: (event) => events.push(event) });
    const q = store.queue("traced");
    await store.transaction((tx) => q.within(tx).enqueue("card 4111"));
    const stale = await q.claimOne();
    clock.advance(300_000);
    const job = await q.claimOne();
    await stale.ack();
    await job.retry({ error: "card 4111 declined", delay: 0 });
    await q.runOnce(() => {});
    const ofQueue = events.filter(({ name }) => name === "traced");
    expect(
      ofQueue.map(({ type }) => type),
      ["claimed", "reclaimed", "claimed", "refused", "retried", "claimed", "handled", "acked"],
    );
    expect([ofQueue[2].delay, ofQueue[3].detail, typeof ofQueue[6].duration], [300_000, "ack", "number"]);
    expect(events.slice(0, 2), [
      { type: "operation", name: "enqueue" },
      { type: "transaction", detail: "committed" },
    ]);
    expect(JSON.stringify(events).includes("card"), false);
  },
};

/** Scenarios in SQLite's own SQL. Each has a twin in postgres.js. */
export const sqliteScenarios = {
  async "own SQL means the same on every driver"({ store }) {
    await store.run(
      "CREATE TABLE t (a, b, c); CREATE TRIGGER log AFTER INSERT ON t BEGIN INSERT INTO quaystore_notify VALUES ('c', '1'); END;",
    );
    expect(await store.run("INSERT INTO t VALUES (?2, ?1, '?1 :x') -- ?", [0.5, "it's"]), {
      changes: 1,
      lastInsertRowid: 1,
    });
    expect(
      await store.run("INSERT INTO t VALUES (:a, @b, $c); -- done", { a: true, b: null, c: Uint8Array.of(0, 255) }),
      { changes: 1 },
    );
    const rows = await store.all("SELECT * FROM t WHERE $1 = $1", [1]);
    expect(
      [rows[0], rows[1].a, rows[1].b, [...rows[1].c], rows[1].c instanceof Uint8Array],
      [{ a: "it's", b: 0.5, c: "?1 :x" }, 1, null, [0, 255], true],
    );
    expect(
      [await store.all("DELETE FROM t WHERE a = 1 RETURNING a"), await store.all("DELETE FROM t")],
      [[{ a: 1 }], []],
    );
    for (const [sql, params] of [
      ["SELECT ?"],
      ["SELECT 1", [1]],
      ["SELECT :a", {}],
      ["SELECT ?", [undefined]],
      ["SELECT ?; SELECT 2", [1]],
      [""],
    ]) {
      expect((await failure(() => store.run(sql, params))).code, "InvalidArgument");
    }
    expect(await failure(() => store.run("SELECT * FROM missing")), { code: "Database", retryable: false, cause: {} });
  },

  async "a listener whose notifications were pruned is told once"({ store }) {
    const listener = await store.listen("c");
    await store.run(`WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
      INSERT INTO quaystore_notify SELECT CASE WHEN i IN (0, 10000) THEN 'c' ELSE 'other' END, i FROM n`);
    expect([(await listener.next()).value, (await listener.next()).value], [{ missed: true }, { payload: 10_000 }]);
    expect(await store.all("SELECT count(*) AS n FROM quaystore_notifications"), [{ n: 10_000 }]);
  },
};

/** Scenarios of the one connection that a synchronous store has. */
export const synchronousScenarios = {
  async "any call joins the open transaction, and transactions nest"({ store, q }) {
    store.transaction((outer) => {
      q.enqueue("outer");
      const inner = () =>
        store.transaction(() => {
          q.within(outer).enqueue("inner");
          throw new Error("undo");
        });
      try {
        inner();
      } catch {
        store.transaction(() => q.enqueue("second inner"));
      }
    });
    expect(q.list(), [{ payload: "outer" }, { payload: "second inner" }]);
  },

  async "claims, locks and changes to all that match are refused inside a transaction, which goes on"({ store, q }) {
    const lock = store.tryLock("held", { ttl: 1e9 });
    const refused = store.transaction(() => {
      q.enqueue(1);
      return [
        () => q.claim(1),
        () => store.tryLock("l", { ttl: 1 }),
        () => lock.renew(),
        () => lock.release(),
        () => store.stream("s").subscribe("c"),
        () => q.purgeWhere({ all: true }),
      ].map(failure);
    });
    expect([await Promise.all(refused), q.list().length], [Array(6).fill({ code: "Busy" }), 1]);
  },

  async "an async body is refused, and none of it happens"({ store, q }) {
    const asynchronous = async () => {
      q.enqueue(1);
      await null;
      q.enqueue(2);
    };
    for (const body of [asynchronous, () => Promise.resolve(q.enqueue(3))]) {
      expect((await failure(() => store.transaction(body))).code, "InvalidArgument");
    }
    expect(q.list(), []);
  },
};
