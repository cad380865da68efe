// One loop reads the store for every panel. All its reads are bounded.

import type { JobDetails, RunDetails } from "quaystore";
import { patiently, repeat, showProblem } from "./dom";
import { type Order, readSettings, type Settings, type Shop } from "./shop";

const READ_EVERY_MS = 250;

type StoredOrder = Order & { id: number; job: number; packed: number };

/** An order, and its job unless it is packed or that is gone. */
export type OrderRow = StoredOrder & { details: JobDetails | null };

export interface Snapshot {
  settings: Settings;
  yourOrders: OrderRow[];
  newestOrders: OrderRow[];
  /** The newest checkout. */
  run: RunDetails | null;
}

export class Monitor {
  readonly #shop: Shop;
  readonly #watchers: ((snapshot: Snapshot) => void)[] = [];
  readonly #controls: ((snapshot: Snapshot) => void)[] = [];
  #actionsStarted = 0;
  #actionsEnded = 0;

  constructor(shop: Shop) {
    this.#shop = shop;
  }

  watch(watcher: (snapshot: Snapshot) => void): void {
    this.#watchers.push(watcher);
  }

  /** Does what the user asked for, and shows its failure. */
  async act(action: () => Promise<unknown>): Promise<void> {
    this.#actionsStarted++;
    await patiently(action).catch(showProblem);
    this.#actionsEnded++;
  }

  /** Ties a switch or a slider to a stored value, which another tab may change too. */
  bind(
    input: HTMLInputElement,
    read: (snapshot: Snapshot) => number,
    write: (value: number) => Promise<unknown>,
  ): void {
    const isSwitch = input.type === "checkbox";
    input.addEventListener("input", () => this.act(() => write(Number(isSwitch ? input.checked : input.value))));
    this.#controls.push((snapshot) => {
      if (isSwitch) input.checked = read(snapshot) !== 0;
      else input.valueAsNumber = read(snapshot);
    });
  }

  /** Resolves once the page has been drawn for the first time. */
  async start(): Promise<void> {
    await patiently(() => this.#refresh());
    void repeat(READ_EVERY_MS, () => this.#refresh());
  }

  async #refresh(): Promise<void> {
    const endedBefore = this.#actionsEnded;
    const snapshot = await this.#read();
    // A read that overlapped an action may be older than it, and would flip a control back.
    if (endedBefore === this.#actionsStarted) for (const control of this.#controls) control(snapshot);
    for (const watcher of this.#watchers) watcher(snapshot);
  }

  async #orders(table: string): Promise<OrderRow[]> {
    const { store } = this.#shop;
    const orders = await store.all<StoredOrder>(
      `SELECT * FROM orders WHERE id IN (SELECT id FROM ${table} ORDER BY id DESC LIMIT 3) ORDER BY id DESC`,
    );
    return Promise.all(
      orders.map(async (order) => ({ ...order, details: order.packed ? null : await store.job(order.job) })),
    );
  }

  async #read(): Promise<Snapshot> {
    const { store, checkout } = this.#shop;
    const [settings, yourOrders, newestOrders, { runs }] = await Promise.all([
      readSettings(store),
      this.#orders("your_orders"),
      this.#orders("orders"),
      checkout.search({ limit: 1 }),
    ]);
    return { settings, yourOrders, newestOrders, run: runs[0] ? await checkout.get(runs[0].id) : null };
  }
}
