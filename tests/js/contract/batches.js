// Workers whose handler takes many jobs. `tests/rust/tests/batches.rs` asks the same of Rust.

import { expect, failure, until } from "./expect.js";

const payloadsOf = (jobs) => jobs.map((job) => job.payload);

export const batchScenarios = {
  async "a batch has up to its size, in order, and a run of what is due does not wait"({ store, q }) {
    await q.enqueueMany([1, 2, 3, 4, 5]);
    const seen = [];
    q.workBatch((jobs) => seen.push(payloadsOf(jobs)), { size: 2, wait: 1e9, autoStart: false });
    expect(await store.runDue(), { ran: 5 });
    expect([seen, await q.list()], [[[1, 2], [3, 4], [5]], []]);
  },

  async "a batch's handler settles single jobs, and what it throws goes for the rest"({ store, q, run }) {
    await q.enqueueMany(["acked", "failed", "left", "spoiled"]);
    await run(store, `UPDATE quaystore_jobs SET payload = '{' WHERE payload = '"spoiled"'`);
    const sizes = [];
    const handler = async (jobs) => {
      sizes.push(jobs.length);
      await jobs[0].ack();
      await jobs[1].fail("its own fault");
      throw new Error("the disk is full");
    };
    q.workBatch(handler, { autoStart: false });
    await store.runDue();
    const jobs = (await q.list()).map(({ state, lastError }) => [state, lastError.slice(0, 16)]);
    expect(sizes, [3]);
    expect(jobs, [
      ["dead", "its own fault"],
      ["pending", "the disk is full"],
      ["dead", "the stored paylo"],
    ]);
  },

  async "a batch that times out is signalled, and frees its slot"({ store, q }) {
    await q.enqueueMany([1, 2, 3]);
    const signals = [];
    const handler = (jobs, { signal }) => {
      signals.push(signal);
      return jobs.length === 2 ? new Promise(() => {}) : undefined;
    };
    q.workBatch(handler, { size: 2, timeout: 200, autoStart: false });
    await store.runDue();
    expect(signals, [{ aborted: true, reason: { code: "Timeout" } }, { aborted: false }]);
    expect(await q.list(), Array(2).fill({ state: "pending", attempts: 1 }));
  },

  async "a batch is signalled once the last job that it has not settled is cancelled"({ q }) {
    const [, second, third] = await q.enqueueMany([1, 2, 3]);
    let signal;
    q.workBatch(async (jobs, context) => {
      await jobs[0].ack();
      signal = context.signal;
      await new Promise((resolve) => signal.addEventListener("abort", resolve));
    });
    await until(() => signal);
    await q.cancel(second);
    await q.cancel(third);
    await until(() => signal.aborted);
    expect(signal.reason, { code: "ClaimLost" });
  },

  async "a batch's options are checked"({ q }) {
    for (const options of [{ size: 0 }, { wait: -1 }, { prefetch: 5 }])
      expect((await failure(() => q.workBatch(() => {}, options))).code, "InvalidArgument");
    expect((await failure(() => q.work(() => {}, { size: 5 }))).code, "InvalidArgument");
  },
};

/** An alarm runs what is due, which does not wait for a batch to fill. */
export const alarmlessScenarios = {
  async "a batch waits until it is full, and a stop gives back one that is not"({ q }) {
    const seen = [];
    const worker = q.workBatch((jobs) => seen.push(payloadsOf(jobs)), { size: 2, wait: 1e9 });
    for (const payload of [1, 2, 3]) {
      const id = await q.enqueue(payload);
      await until(async () => (await q.get(id))?.state !== "pending");
    }
    await worker.stop();
    expect([seen, await q.list()], [[[1, 2]], [{ payload: 3, state: "pending", attempts: 0 }]]);
  },
};
