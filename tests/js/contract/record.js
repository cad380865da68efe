// What a job's record and the list of workers hold that no row can ask. `tests/rust/tests/record.rs` has Rust's.

import { expect, until } from "./expect.js";

export const recordScenarios = {
  async "a failure keeps the stacks of an error and its cause, cut to fit"({ store, q }) {
    const ids = await q.enqueueMany(["worker", "long", "text"], { maxAttempts: 1 });
    const withStack = (message, stack, cause) => Object.assign(new Error(message, { cause }), { stack });
    const thrown = {
      worker: withStack("outer", "at send\0", withStack("inner", "at connect")),
      long: withStack("long", "é".repeat(9000)),
      text: "only text",
    };
    q.work((job) => Promise.reject(thrown[job.payload]), { autoStart: false });
    await store.runDue();
    const direct = await q.enqueue("direct");
    await (await q.claimOne()).fail(withStack("own", "at handler"));
    const stacks = [];
    for (const id of [...ids, direct]) stacks.push((await store.job(id)).failures[0].stack);
    const cutBytes = new TextEncoder().encode(stacks[1]).length;
    expect(/^at send.?\nCaused by: at connect$/.test(stacks[0]), true);
    expect([cutBytes, stacks[2], stacks[3]], [{ between: [8000, 8192] }, null, "at handler"]);
  },

  async "a progress that was put off is written while its job still runs"({ store, q }) {
    const id = await q.enqueue(0);
    const job = await q.claimOne();
    for (const progress of [1, 2, 3]) await job.setProgress(progress);
    await until(async () => (await store.job(id)).progress === 3);
  },

  async "a thousand calls of setProgress do not make a thousand writes"({ open }) {
    let writes = 0;
    const store = await open({
      onEvent: ({ type, name }) => (writes += type === "operation" && name === "setProgress"),
    });
    await store.queue("q").enqueue(0);
    const job = await store.queue("q").claimOne();
    for (let n = 0; n < 1000; n++) await job.setProgress(n);
    expect(writes, { between: [1, 200] });
  },

  async "a worker with no name is shown by its host, there and in a failure"({ open }) {
    const store = await open({ monitoring: true });
    const q = store.queue("q");
    const id = await q.enqueue(0, { maxAttempts: 1 });
    q.work((job) => Promise.reject(new Error(`${job.worker}`)), { autoStart: false });
    await store.runDue();
    const [{ name, host, process }] = await store.workers();
    expect([name, host.length], [process === null ? host : `${host}:${process}`, { above: 0 }]);
    expect((await store.job(id)).failures, [{ worker: name, error: "null" }]);
  },

  async "a live worker says how many jobs it runs, and its totals follow"({ open, api }) {
    const clock = new api.ManualClock(Date.now());
    const store = await open({ monitoring: true, clock });
    const q = store.queue("q");
    await q.enqueueMany([1, 2]);
    const finishers = [];
    q.work(() => new Promise((resolve) => finishers.push(resolve)), { concurrency: 5 });
    await until(() => finishers.length === 2);
    clock.advance(3000);
    await until(async () => (await store.workers())[0]?.running === 2);
    for (const finish of finishers) finish();
    await until(async () => (await q.list()).length === 0);
    clock.advance(3000);
    await until(async () => (await store.totals())[0]?.done === 2);
    expect(await store.totals(), [{ run: { count: 2, longest: { above: 2999 } } }]);
  },
};
