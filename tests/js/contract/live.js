// What needs real time or real wakes, written once and run on every host. The safety poll is at 60 s, so whatever
// happens within `PATIENCE` was woken. Every call is awaited, which suits both kinds of store.

import { drained, expect, failure, PATIENCE, sleep, until } from "./expect.js";
import { matches } from "./player.js";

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

  async "prefetched jobs do not wait behind a slow handler"({ q }) {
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
      { ...dead, lastError: "outer: inner" },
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

  async "closing the store signals a runOnce that hangs"({ store, q }) {
    await q.enqueue(1);
    let signal;
    const running = q.runOnce((_, context) => new Promise(() => ({ signal } = context))).catch((error) => error.code);
    await until(() => signal);
    await store.close({ timeout: 20 });
    await running;
    expect(signal.aborted, true);
  },

  async "a worker reports a storage error, and survives it"({ open, run }) {
    const errors = [];
    const store = await open({ onEvent: ({ type, error }) => type === "error" && errors.push(error) });
    const q = store.queue("broken");
    await q.enqueue(1);
    await run(
      store,
      "CREATE TRIGGER broken BEFORE UPDATE ON quaystore_jobs BEGIN SELECT RAISE(ABORT, 'no'); END",
      "ALTER TABLE quaystore_jobs ADD CONSTRAINT broken CHECK (false) NOT VALID",
    );
    q.work(() => {});
    await until(() => errors.length > 1);
    await run(store, "DROP TRIGGER broken", "ALTER TABLE quaystore_jobs DROP CONSTRAINT broken");
    await drained(q);
    expect(errors[0].code, "Database");
  },

  async "runOnce keeps its claim, and signals its handler when that is lost"({ open, api }) {
    const clock = new api.ManualClock();
    const q = (await open({ clock })).queue("once");
    const id = await q.enqueue(1);
    let hasHeard = false;
    await q.runOnce(async (_, { signal }) => {
      clock.advance(200_000);
      await until(async () => (await q.get(id)).claimExpiresAt === clock.now() + 300_000);
      clock.advance(300_000);
      await until(() => signal.aborted);
      hasHeard = true;
    });
    expect(hasHeard, true);
  },
};
