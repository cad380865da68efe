// The shop's tables, queue and stream. The page and its workers both open them through here.

import type { Queue, Store, StoreEvent, Stream } from "quaystore";
import { connect } from "quaystore/browser";

export const DATABASE = "shop";

/** Short, so that a frozen tab's jobs come back while you watch. */
export const LEASE_MS = 4000;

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

export type Task = ({ kind: "pack" } & Sale) | { kind: "stocktake" } | { kind: "flyer"; number: number };

/** What all tabs have in common, beside the store's own state. */
export interface Settings {
  workers: number;
  failurePercent: number;
  ordered: number;
  shoppers: number;
  jobsDone: number;
}

export interface Shop {
  store: Store<true>;
  tasks: Queue<Task, true>;
  sales: Stream<Sale, true>;
}

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS orders (
    id INTEGER PRIMARY KEY, customer TEXT NOT NULL, item TEXT NOT NULL, note TEXT NOT NULL,
    job INTEGER, packed INTEGER NOT NULL DEFAULT 0
  );
  CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value INTEGER NOT NULL);
  INSERT OR IGNORE INTO settings
  VALUES ('workers', 2), ('failurePercent', 40), ('ordered', 0), ('shoppers', 1), ('jobsDone', 0);`;

export async function openShop(onEvent: (event: StoreEvent) => void): Promise<Shop> {
  const store = await connect(DATABASE, { onEvent });
  await store.run(SCHEMA);
  const tasks = store.queue<Task>("tasks", {
    visibilityTimeout: LEASE_MS,
    maxAttempts: 3,
    backoffBase: 3000,
    backoffMax: 5000,
    deadRetention: 3_600_000,
  });
  return { store, tasks, sales: store.stream("sales") };
}

export async function readSettings({ store }: Shop): Promise<Settings> {
  const rows = await store.all<{ name: string; value: number }>("SELECT name, value FROM settings");
  return Object.fromEntries(rows.map(({ name, value }) => [name, value])) as unknown as Settings;
}

export async function saveSetting({ store }: Shop, name: keyof Settings, value: number): Promise<void> {
  await store.run("UPDATE settings SET value = ? WHERE name = ?", [value, name]);
}

export function title(task: Task): string {
  if (task.kind === "pack") return `${task.item} for ${task.customer}`;
  return task.kind === "flyer" ? `Flyer ${task.number}` : "Stocktake";
}
