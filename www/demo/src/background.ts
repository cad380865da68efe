// What goes on by itself, so that each of the dashboard's screens has something to show.

import { QuaystoreError } from "quaystore/browser";
import { repeat } from "./dom";
import { placeOrder } from "./order";
import { CUSTOMERS, HOUR, ITEMS, readSettings, type Shop, type Task } from "./shop";
import { sleep } from "./time";

const ORDER_EVERY_MS = 1300;

/** "accounts" falls behind for a few seconds, and then takes all that it has missed. */
const CONSUMERS = [
  { name: "analytics", restMs: 200 },
  { name: "accounts", restMs: 5000 },
];

const pick = <T>(choices: readonly T[]): T => choices[Math.floor(Math.random() * choices.length)] as T;

async function placeMadeUpOrder(shop: Shop): Promise<void> {
  if (!(await readSettings(shop.store)).shoppers) return;
  // The limiter is shared, so more tabs do not mean more shoppers.
  const { allowed } = await shop.store.rateLimit("shoppers", { limit: 1, per: ORDER_EVERY_MS });
  if (allowed) await placeOrder(shop, { customer: pick(CUSTOMERS), item: pick(ITEMS).name, note: "" });
}

async function consume({ sales }: Shop, name: string): Promise<void> {
  const events = await sales.readFor(name, 1000);
  const first = events[0];
  const last = events.at(-1);
  if (!first || !last) return;
  try {
    await sales.saveOffset(name, last.offset, { expected: first.offset - 1 });
  } catch (error) {
    // Another tab took these events first.
    if (!(error instanceof QuaystoreError && error.code === "OffsetConflict")) throw error;
  }
}

async function takeTheTill({ store }: Shop, tab: string): Promise<void> {
  const lock = await store.tryLock("till", { ttl: 8000, owner: tab });
  if (!lock) return;
  await sleep(7000);
  await lock.release();
  // Longer than a background tab's slowed timers, so that a waiting tab gets its turn.
  await sleep(1200);
}

export async function startBackground(shop: Shop, tab: string): Promise<void> {
  const { store, tasks } = shop;
  await tasks.configure({ history: HOUR });
  // A page that was shut overnight owes one stocktake, not one for each that it missed.
  await store.schedule<Task>("stocktake", {
    spec: "@every 1m",
    queue: tasks,
    payload: { kind: "stocktake" },
    missed: "once",
  });
  store.runSchedules();
  void repeat(ORDER_EVERY_MS / 4, () => placeMadeUpOrder(shop));
  void repeat(300, () => takeTheTill(shop, tab));
  for (const { name, restMs } of CONSUMERS) void repeat(restMs, () => consume(shop, name));
}
