// A busy worker must let timers run, or no heartbeat goes out.

import assert from "node:assert/strict";
import { test } from "node:test";
import { open } from "quaystore";

test("a timer that is due runs before many more handlers that block", async () => {
  const store = await open(":memory:");
  const queue = store.queue("q");
  queue.enqueueMany(Array(40).fill(0));
  let handlersSinceTick = 0;
  let most = 0;
  const ticks = setInterval(() => (handlersSinceTick = 0), 1);
  const handler = () => {
    most = Math.max(most, ++handlersSinceTick);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 25);
  };
  queue.work(handler, { autoStart: false });
  await store.runDue({ timeout: 600_000 });
  clearInterval(ticks);
  await store.close();
  assert.ok(most <= 3, `${most} handlers ran between two ticks`);
});
