// A checkout that waits a day for its payment, and refunds the charge if none comes. A manual clock makes the day pass.

import { ManualClock, open } from "quaystore";

const DAY = 86_400_000;

const clock = new ManualClock(Date.now());
const store = await open(":memory:", { clock });
store.run("CREATE TABLE orders (id TEXT PRIMARY KEY, state TEXT NOT NULL)");
const checkout = store.workflow("checkout");

checkout.work(async (run) => {
  const charge = await run.step("charge", () => {
    // A real payment service would be given the step's `idempotencyKey`, since a crash can repeat a step.
    console.log(`charging ${run.input.total} for ${run.id}`);
    return `charge of ${run.id}`;
  });
  const event = await run.waitFor("payment", ["paid", "declined"], { timeout: DAY });
  const state = event?.name === "paid" ? "paid" : "refunded";
  if (state === "refunded") await run.step("refund", () => console.log(`refunding the ${charge}`));
  await run.transaction("record", (tx) => void tx.run("UPDATE orders SET state = $1 WHERE id = $2", [state, run.id]));
  return state;
});

for (const [id, total] of [
  ["order-1", 42],
  ["order-2", 7],
]) {
  // The row and its run commit together, or neither does.
  store.transaction((tx) => {
    tx.run("INSERT INTO orders VALUES ($1, 'open')", [id]);
    checkout.within(tx).start({ total }, { id });
  });
}
await store.runDue();

// This is what the payment service's webhook would do.
checkout.signal("order-1", "paid");
await store.runDue();

clock.advance(DAY);
await store.runDue();

for (const { id, state } of store.all("SELECT id, state FROM orders ORDER BY id")) console.log(`${id} is ${state}`);
await store.close();
