// The bound that the manual gives for `stop`, on a clock that only the test moves.

import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { mock, test } from "node:test";
import { setImmediate } from "node:timers/promises";

const TIMEOUT = 1000;
const GRACE = 250;

// The package takes its timers when it loads.
let now = 0;
mock.timers.enable({ apis: ["setTimeout"] });
mock.method(performance, "now", () => now);
const { attach } = await import("quaystore");

/** Moves the clock a millisecond at a time until `promise` resolves. Gives how far that was. */
async function timeTakenBy(promise) {
  const start = now;
  let isPending = true;
  promise.then(() => {
    isPending = false;
  });
  await setImmediate();
  while (isPending) {
    assert.ok(now - start < 10 * TIMEOUT, "it did not resolve");
    now++;
    mock.timers.tick(1);
    await setImmediate();
  }
  return now - start;
}

/** Starts a worker, and waits until its handler has a job. That handler never returns. */
async function stuckWorker(t) {
  const db = new DatabaseSync(":memory:");
  const store = await attach(db);
  t.after(() => timeTakenBy(store.close({ timeout: 1 })));
  const queue = store.queue("q");
  const id = queue.enqueue("x");
  const started = Promise.withResolvers();
  const worker = queue.work((_, { signal }) => new Promise(() => started.resolve(signal)));
  await timeTakenBy(started.promise);
  return { db, worker, signal: await started.promise, state: () => queue.get(id).state };
}

test("stop gives up on a handler after its timeout, and gives the job back", async (t) => {
  const { worker, signal, state } = await stuckWorker(t);
  const took = await timeTakenBy(worker.stop({ timeout: TIMEOUT }));
  assert.ok(took >= TIMEOUT && took < TIMEOUT + GRACE, `it took ${took} ms`);
  assert.deepEqual([signal.aborted, state()], [true, "pending"]);
});

test("stop returns within 250 ms of its timeout while the database hangs", async (t) => {
  const { db, worker, signal, state } = await stuckWorker(t);
  // The worker cannot write for as long as somebody else's transaction is open on the connection.
  db.exec("BEGIN");
  assert.equal(await timeTakenBy(worker.stop({ timeout: TIMEOUT })), TIMEOUT + GRACE);
  db.exec("ROLLBACK");
  assert.deepEqual([signal.aborted, state()], [true, "processing"]);
});
