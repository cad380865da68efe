// The shop's tables, queues, stream and workflow. The page and its workers both open them through here.

import type { Queue, Store, StoreEvent, Stream, Workflow } from "quaystore";
import { connect } from "quaystore/browser";

/** Short, so that a frozen tab's jobs come back while you watch. */
const LEASE_MS = 4000;
export const HOUR = 3_600_000;

export const CUSTOMERS = ["Ada", "Bo", "Cleo", "Dev"] as const;

export const ITEMS = [
  { name: "Rope", packMs: 1000 },
  { name: "Lantern", packMs: 2000 },
  { name: "Anchor", packMs: 5000 },
] as const;

export interface Order {
  customer: string;
  item: string;
  note: string;
}

export type Sale = Order & { order: number };

export type Task = ({ kind: "pack" } & Sale) | { kind: "stocktake" };

/** What all tabs have in common, beside the store's own state. */
export interface Settings {
  workers: number;
  failurePercent: number;
  shoppers: number;
  flyersToAdd: number;
  jobsDone: number;
}

export interface Shop {
  store: Store<true>;
  tasks: Queue<Task, true>;
  flyers: Queue<{ number: number }, true>;
  sales: Stream<Sale, true>;
  checkout: Workflow<{ item: string }, string, true>;
}

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS orders (
    id INTEGER PRIMARY KEY, customer TEXT NOT NULL, item TEXT NOT NULL, note TEXT NOT NULL,
    job INTEGER, packed INTEGER NOT NULL DEFAULT 0
  );
  CREATE TABLE IF NOT EXISTS your_orders (id INTEGER PRIMARY KEY);
  CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value INTEGER NOT NULL);
  INSERT OR IGNORE INTO settings
  VALUES ('workers', 2), ('failurePercent', 40), ('shoppers', 1), ('flyersToAdd', 0), ('jobsDone', 0);`;

export async function openShop(database: string, onEvent: (event: StoreEvent) => void): Promise<Shop> {
  const store = await connect(database, { onEvent });
  await store.run(SCHEMA);
  const retries = { maxAttempts: 3, backoffBase: 3000, backoffMax: 5000 };
  return {
    store,
    tasks: store.queue("tasks", { visibilityTimeout: LEASE_MS, deadRetention: HOUR, ...retries }),
    flyers: store.queue("flyers", { visibilityTimeout: LEASE_MS, maxAttempts: Number.POSITIVE_INFINITY }),
    sales: store.stream("sales"),
    checkout: store.workflow("checkout", { visibilityTimeout: LEASE_MS }),
  };
}

export async function readSettings(on: Pick<Store<true>, "all">): Promise<Settings> {
  const rows = await on.all<{ name: string; value: number }>("SELECT name, value FROM settings");
  return Object.fromEntries(rows.map(({ name, value }) => [name, value])) as unknown as Settings;
}

export async function saveSetting(on: Pick<Store<true>, "run">, name: keyof Settings, value: number): Promise<void> {
  await on.run("UPDATE settings SET value = ? WHERE name = ?", [value, name]);
}
