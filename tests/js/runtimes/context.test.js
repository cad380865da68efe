// The async context that a user's code is called in.

import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { test } from "node:test";
import { open } from "quaystore";
import { drained } from "../contract/expect.js";

test("handlers and onError run in the context of the work call, and leave nothing for the next", async () => {
  const tenant = new AsyncLocalStorage();
  const store = await open(":memory:");
  const queue = store.queue("q", { maxAttempts: 2, backoffBase: 0 });
  const seen = [];
  const note = () => {
    seen.push(tenant.getStore());
    tenant.enterWith("left behind");
  };
  const handler = (job) => {
    note();
    if (job.attempts === 1) throw new Error("once");
  };
  tenant.run("worker", () => queue.work(handler, { concurrency: 3, onError: note }));
  for (const name of ["a", "b"]) {
    tenant.run(name, () => queue.enqueueMany([1, 2, 3]));
    await drained(queue);
  }
  await store.close();
  assert.deepEqual(seen, Array(18).fill("worker"));
});
