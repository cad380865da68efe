// Backlogs, outages, wrong clocks and closing. These run on every host, as those of live.js do.

import { expect, failure, observed, sleep, until } from "./expect.js";

const YEAR = 365 * 86_400_000;

const callsOf = (eventsOf, method) => eventsOf("operation").filter(({ name }) => name === method).length;

export const recoveryScenarios = {
  async "a backlog that takes many commits gives the same answers"({ open, api }) {
    const clock = new api.ManualClock();
    const store = await open({ clock });
    const q = store.queue("many");
    await q.enqueueMany(Array(2500).fill("later"), { delay: 1, expiresIn: 9 });
    await q.enqueue("urgent", { delay: 2, priority: 1 });
    clock.advance(2);
    expect(await q.claim(2), [{ payload: "urgent" }, { payload: "later" }]);
    clock.advance(9);
    expect(await q.sweep(), 2500);

    await q.enqueueMany(Array(2500).fill("later"), { delay: 1 });
    clock.advance(1);
    q.work(() => {}, { autoStart: false });
    expect(await store.runDue({ timeout: 600_000 }), { ran: 2500 });
  },

  async "an ack wakes only the caller that waits for that job"({ open }) {
    const { store, eventsOf } = await observed(open);
    const q = store.queue("awaited", { resultTtl: 600_000 });
    const count = 150;
    const results = (await q.enqueueMany(Array(count).fill(0))).map((id) => q.waitFor(id));
    for (const [index, job] of (await q.claim(count)).entries()) {
      await job.ack(index);
      expect(await results[index], index);
    }
    expect(callsOf(eventsOf, "waitFor"), { between: [count, 2 * count] });
  },

  async "a query that only reads wakes no worker"({ open, run }) {
    const { store, eventsOf } = await observed(open, { pollInterval: 60_000 });
    // On Postgres, this has the wake that comes when listening starts over and done with.
    await store.listen("c");
    store.queue("idle").work(() => {});
    await store.runDue();
    const before = callsOf(eventsOf, "work");
    await store.all("SELECT 1");
    await store.run("SELECT 1");
    await sleep(30);
    expect(callsOf(eventsOf, "work"), before);
    await run(
      store,
      "INSERT INTO quaystore_enqueue (queue, payload) VALUES ('idle', '1')",
      "SELECT quaystore_enqueue('idle', '1')",
      "all",
    );
    await until(() => eventsOf("acked").length === 1);
  },

  async "a loop over runOnce lets timers run"({ q }) {
    await q.enqueue(0);
    let hasTicked = false;
    let runs = 0;
    setTimeout(() => (hasTicked = true), 1);
    while (!hasTicked && runs++ < 5000) await q.runOnce(() => q.enqueue(0));
    expect(hasTicked, true);
  },

  async "a wait ends at a failure that no waiting will mend"({ open, run }) {
    const store = await open();
    const q = store.queue("results", { resultTtl: 600_000 });
    const id = await q.enqueue(1);
    await (await q.claimOne()).ack("done");
    for (const table of ["locks", "results"])
      await run(store, `ALTER TABLE quaystore_${table} RENAME TO away_${table}`);
    for (const wait of [() => store.withLock("l", { ttl: 60_000 }, () => {}), () => q.waitFor(id)]) {
      const error = await failure(wait);
      expect([error.code, /no such table|does not exist/.test(error.message)], ["Database", true]);
    }
  },

  async "a lock that is won as the store closes is released"({ open }) {
    const { store, eventsOf } = await observed(open);
    const body = store.withLock("l", { ttl: 1e9 }, () => sleep(20));
    await store.close();
    await body;
    expect(eventsOf("operation").filter(({ name, error }) => name === "releaseLock" && !error).length, 1);
  },

  async "a claim gets past many ordered keys whose heads were retried"({ open }) {
    const q = (await open()).queue("retried");
    await q.configure({ ordered: true });
    const keys = Array.from({ length: 6 }, (_, key) => String(key));
    for (const key of keys) await q.enqueue("x".repeat(1_000_000), { key });
    for (const key of keys) await q.enqueue(key, { key });
    const heads = await q.claim(99);
    for (const head of heads.slice(0, -1)) await head.retry({ delay: 3_600_000 });
    await heads.at(-1).ack();
    expect(await q.claim(9), [{ payload: "5" }]);
  },

  async "closing signals the body under a lock, and releases the lock when it returns"({ open }) {
    const { store, eventsOf } = await observed(open);
    let signal;
    const body = store.withLock("l", { ttl: 1e9 }, async (_, context) => {
      ({ signal } = context);
      await until(() => signal.aborted);
      return "heard";
    });
    await until(() => signal);
    await store.close();
    const releases = eventsOf("operation").filter(({ name, error }) => name === "releaseLock" && !error);
    expect([await body, releases.length], ["heard", 1]);
  },

  async "what began on a clock that was far ahead is reported, with the cure"({ open, api }) {
    const clock = new api.ManualClock();
    const { store, eventsOf } = await observed(open, { clock });
    const q = store.queue("q");
    const id = await q.enqueue(1);
    await store.schedule("n", { spec: "@every 1h", queue: "ticks", missed: "skip" });
    await store.queue("rightly").pause({ until: clock.now() + YEAR });
    await store.tryLock("rightly", { ttl: YEAR });
    clock.advance(YEAR);
    await q.claimOne();
    await q.pause({ until: clock.now() + 1000 });
    await store.tryLock("l", { ttl: 1000 });
    await store.tickSchedules();
    clock.advance(-YEAR);
    for (const name of ["q", "rightly"]) await store.queue(name).sweep();
    for (const name of ["l", "rightly"]) await store.tryLock(name, { ttl: 1000 });
    await store.tickSchedules();
    expect(eventsOf("clockWasAhead"), [{ name: "q", id }, { name: "q" }, { name: "l" }, { name: "n" }]);
    expect(eventsOf("clockWasAhead")[1].detail.endsWith("resume it"), true);
  },

  async "a subscription is told of trimmed events, and holds few large ones at a time"({ open }) {
    const { store, eventsOf } = await observed(open);
    const s = store.stream("s");
    await s.publishMany([1, 2, 3, 4]);
    for (let count = 0; count < 12; count++) await s.publish("x".repeat(1_000_000));
    await s.saveOffset("c", 1);
    await s.trim(3);
    const read = [];
    for await (const { offset, missed, payloadText } of await s.subscribe("c")) {
      read.push([missed ?? false, payloadText.length]);
      if (offset === 16) break;
    }
    expect(read, [[true, 1], ...Array(12).fill([false, 1_000_002])]);
    expect([eventsOf("eventsMissed"), callsOf(eventsOf, "read")], [[{ name: "s", count: 2, detail: "c" }], 2]);
  },
};
