// What needs real time or real wakes, written once and run on every host. The safety poll is at 60 s, so whatever
// happens within `PATIENCE` was woken. Every call is awaited, which suits both kinds of store.

import { matches } from "./player.js";

const PATIENCE = 20_000;

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function until(holds) {
  for (const giveUpAt = Date.now() + PATIENCE; !(await holds()); await sleep(3)) {
    if (Date.now() > giveUpAt) throw new Error(`it did not happen in time: ${holds}`);
  }
}

export function expect(actual, expected) {
  if (!matches(actual, expected))
    throw new Error(`expected ${JSON.stringify(expected)}, got ${JSON.stringify(actual)}`);
}

/** What a call throws or rejects with. */
export async function failure(call) {
  try {
    await call();
  } catch (error) {
    return error;
  }
  throw new Error(`it did not fail: ${call}`);
}

const aborted = (signal) =>
  new Promise((resolve) => (signal.aborted ? resolve() : signal.addEventListener("abort", resolve)));

/** A worker whose handlers each wait until signalled, or finished by hand. */
function holding(queue, options) {
  const calls = [];
  const handler = (job, { signal }) =>
    new Promise((finish, fail) => {
      calls.push({ job, signal, finish });
      aborted(signal).then(fail);
    });
  return { calls, worker: queue.work(handler, options) };
}

const drained = (queue) => until(async () => (await queue.list()).length === 0);

export const scenarios = {
  async "a worker is woken by an enqueue, and starts delayed jobs and retries from their deadlines"({ q }) {
    const seen = [];
    q.work((job) => {
      seen.push(job.claimedAt - job.runAt);
      if (job.attempts === 1) return job.retry({ delay: 40 });
    });
    await sleep(20);
    await q.enqueue("now");
    await q.enqueue("later", { delay: 60 });
    await drained(q);
    expect(seen, Array(4).fill({ between: [0, PATIENCE] }));
  },

  async "every free slot is filled, and no more"({ q }) {
    await q.enqueueMany(Array(9).fill(0));
    const { calls } = holding(q, { concurrency: 3 });
    for (const started of [3, 6, 9]) {
      await until(() => calls.length >= started);
      await sleep(10);
      expect(calls.length, started);
      for (const call of calls) call.finish();
    }
    await drained(q);
  },

  async "heartbeats keep a slow job, and a lost claim signals its handler"({ open, api }) {
    const clock = new api.ManualClock();
    const q = (await open({ clock })).queue("slow");
    const id = await q.enqueue(1);
    const { calls } = holding(q, { concurrency: 2 });
    await until(() => calls.length === 1);
    for (let round = 0; round < 3; round++) {
      clock.advance(110_000);
      await until(async () => (await q.get(id)).claimExpiresAt === clock.now() + 300_000);
    }
    expect(calls[0].signal.aborted, false);
    clock.advance(300_000);
    await until(() => calls[0].signal.aborted && calls.length === 2);
    expect([calls[0].signal.reason.code, calls[1].signal.aborted], ["ClaimLost", false]);
  },

  async "cancelling a running job signals its handler"({ q }) {
    const id = await q.enqueue(1);
    const { calls } = holding(q);
    await until(() => calls.length === 1);
    await q.cancel(id);
    await until(() => calls[0].signal.aborted);
  },

  async "stop waits for a running handler, and claims no more"({ q }) {
    await q.enqueueMany([1, 2]);
    const { calls, worker } = holding(q);
    await until(() => calls.length === 1);
    const stopping = worker.stop();
    expect(await Promise.race([stopping, sleep(50).then(() => "waiting")]), "waiting");
    calls[0].finish();
    await stopping;
    expect(await q.list(), [{ payload: 2, attempts: 0 }]);
  },

  async "stop signals and releases a handler that hangs"({ q }) {
    await q.enqueue(1);
    let signal;
    const worker = q.work((_, context) => new Promise(() => ({ signal } = context)));
    await until(() => signal);
    await worker.stop({ timeout: 20 });
    expect(signal.aborted, true);
    await until(async () => matches(await q.list(), [{ state: "pending", attempts: 0 }]));
  },

  async "jobs fetched ahead do not wait behind a slow handler"({ q }) {
    await q.enqueueMany(Array.from({ length: 400 }, (_, n) => n));
    let isSlow = false;
    q.work((job, { signal }) => {
      isSlow = job.payload === 300;
      return isSlow && aborted(signal);
    });
    await until(async () => isSlow && (await q.list({ state: "processing" })).length === 1);
    expect(await q.list({ state: "pending" }), Array(99).fill({ attempts: 0 }));
  },

  async "a worker with endless quick work lets timers run"({ q }) {
    await q.enqueue(0);
    let ran = 0;
    const worker = q.work(() => ++ran < 1e6 && q.enqueue(0));
    await until(() => ran > 20);
    await worker.stop();
    expect(ran, { between: [20, 999_999] });
  },

  async "whatever a handler throws or returns, its job is settled"({ store, api }) {
    const q = store.queue("odd", { resultTtl: 1000, backoffBase: 3_600_000 });
    const circular = {};
    circular.self = circular;
    const caused = new Error("outer", { cause: new api.PermanentError("inner") });
    const thrown = [undefined, Object.create(null), Symbol("s"), { status: 503 }, "\ud800\0", circular, caused];
    await q.enqueueMany([...thrown.keys(), "unstorable"]);
    q.work(({ payload }) => (payload === "unstorable" ? 1n : Promise.reject(thrown[payload])), { autoStart: false });
    expect(await store.runDue(), { ran: 8 });
    const [retried, dead] = [{ state: "pending" }, { state: "dead" }];
    expect(await q.list(), [
      retried,
      retried,
      retried,
      { lastError: '{"status":503}' },
      { lastError: "\ufffd\ufffd" },
      retried,
      dead,
      dead,
    ]);
  },

  async "runDue returns when its time is up, and the running job is still settled"({ store, q }) {
    await q.enqueueMany([1, 2]);
    const { calls } = holding(q, { autoStart: false });
    while (calls.length === 0) expect(await store.runDue({ timeout: 30 }), { ran: 0 });
    calls[0].finish();
    await until(async () => matches(await q.list(), [{ payload: 2 }]));
  },

  async "workers wake when a slot, a line or a rate window opens, or a pause ends"({ q }) {
    await q.configure({ ordered: true, maxRunning: 1, rate: { limit: 2, per: 30 }, ratePerKey: { limit: 1, per: 20 } });
    await q.enqueueMany([1, 2, 3, 4], { key: "k" });
    const first = await q.claimOne();
    const seen = [];
    q.work((job) => void seen.push(job.payload), { concurrency: 4 });
    await sleep(30);
    await q.pause({ until: Date.now() + 50 });
    await first.ack();
    await drained(q);
    expect(seen, [2, 3, 4]);
  },

  async "waitFor is woken by the ack, and takes a signal"({ store }) {
    const q = store.queue("results", { resultTtl: 60_000 });
    const [id, never] = await q.enqueueMany([20, 0], (payload) => ({ delay: payload ? 0 : 1e9 }));
    const [result, controller] = [q.waitFor(id), new AbortController()];
    const abandoned = failure(() => q.waitFor(never, { signal: controller.signal }));
    await sleep(20);
    q.work((job) => job.payload + 1);
    controller.abort("no more");
    expect([await result, await abandoned], [21, "no more"]);
  },

  async "a subscription and a listener that are waiting are woken, and end on their signal"({ store }) {
    const [s, controller] = [store.stream("s"), new AbortController()];
    const feeds = [
      await s.subscribe("c", { signal: controller.signal }),
      await store.listen("c", { signal: controller.signal }),
    ];
    const heard = feeds.map(() => []);
    const reading = feeds.map(async (feed, index) => {
      for await (const { payload } of feed) heard[index].push(payload);
    });
    for (const n of [1, 2]) {
      await sleep(10);
      await s.publish(n);
      await store.notify("c", n);
      await until(() => heard.every((all) => all.length === n));
    }
    controller.abort();
    await Promise.all(reading);
    expect([heard.flat(), await feeds[0].save(), await s.getOffset("c")], [[1, 2, 1, 2], true, 2]);
  },

  async "a subscription replays more than a page"({ store }) {
    const s = store.stream("s");
    await s.publishMany(Array(1000).fill(0));
    let last = 0;
    for await (const { offset } of await s.subscribe("c")) {
      expect(offset, ++last);
      if (offset === 1000) break;
    }
  },

  async "a listener whose notifications were pruned is told once"({ store }) {
    const listener = await store.listen("c");
    await store.run(`WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
      INSERT INTO quaystore_notify SELECT CASE WHEN i IN (0, 10000) THEN 'c' ELSE 'other' END, i FROM n`);
    expect([(await listener.next()).value, (await listener.next()).value], [{ missed: true }, { payload: 10_000 }]);
    expect(await store.all("SELECT count(*) AS n FROM quaystore_notifications"), [{ n: 10_000 }]);
  },

  async "withLock waits its turn, renews, signals a loss and releases"({ open, api }) {
    const clock = new api.ManualClock();
    const store = await open({ clock });
    const first = await store.tryLock("l", { ttl: 1e9 });
    const guarded = store.withLock("l", { ttl: 300_000 }, async (lock, { signal }) => {
      clock.advance(200_000);
      await until(async () => (await store.stats()).locks[0].expiresAt === clock.now() + 300_000);
      expect(signal.aborted, false);
      clock.advance(300_000);
      await until(() => signal.aborted);
      return lock.token;
    });
    await sleep(20);
    await first.release();
    expect(await guarded, { above: first.token });
    expect(
      (await failure(() => store.withLock("l", { ttl: 1e9 }, () => Promise.reject(new Error("mine"))))).message,
      "mine",
    );
    expect(await store.tryLock("l", { ttl: 1 }), { name: "l" });
  },

  async "three runners fire each boundary once"({ open, api }) {
    const clock = new api.ManualClock();
    const store = await open({ clock });
    const runners = [0, 1, 2].map(() => store.runSchedules());
    await store.schedule("n", { spec: "@every 1h", queue: "ticks" });
    for (const boundaries of [1, 2, 3]) {
      clock.advance(3_600_000);
      await until(async () => (await store.queue("ticks").list()).length >= boundaries);
    }
    await Promise.all(runners.map((runner) => runner.stop()));
    expect((await store.queue("ticks").list()).length, 3);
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

  async "claims and locks are refused inside a transaction, which goes on"({ store, q }) {
    const lock = store.tryLock("held", { ttl: 1e9 });
    const refused = store.transaction(() => {
      q.enqueue(1);
      return [() => q.claim(1), () => store.tryLock("l", { ttl: 1 }), () => lock.renew(), () => lock.release()].map(
        failure,
      );
    });
    expect([await Promise.all(refused), q.list().length], [Array(4).fill({ code: "Busy" }), 1]);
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

/** `host` is as for the contract rows. */
export async function playScenario(host, scenario) {
  const stores = [];
  const open = async (options) => stores[stores.push(await host.open({ safetyPoll: 60_000, ...options })) - 1];
  try {
    const store = await open();
    await scenario({ store, q: store.queue("q"), open, api: host.api });
  } finally {
    for (const store of stores) await store.close({ timeout: 1 });
  }
}
