// One loop reads the store for every panel. All its reads but stats() are bounded, and that one is paced.

import type { JobInfo, QueueStats, Schedule, Stats, StreamEvent } from "quaystore";
import { repeat, showProblem } from "./dom";
import { type Order, readSettings, type Sale, type Settings, type Shop, type Task } from "./shop";

const READ_EVERY_MS = 200;
const RECENT_ROWS = 4;
const PAGE = 40;

/** stats() reads every job, so it rests this many times as long as it took. */
const STATS_REST = 8;
const STATS_MAX_REST_MS = 3000;

export type OrderRow = Order & { id: number; job: number; packed: number };

export interface Snapshot {
  stats: Stats;
  queue: QueueStats | undefined;
  settings: Settings;
  /** The oldest jobs in each state, and those of the newest orders. */
  jobs: JobInfo<Task>[];
  orders: OrderRow[];
  events: StreamEvent<Sale>[];
  schedules: Schedule[];
}

export class Monitor {
  readonly #shop: Shop;
  readonly #watchers: ((snapshot: Snapshot) => void)[] = [];
  readonly #controls: ((snapshot: Snapshot) => void)[] = [];
  #stats: Stats | undefined;
  #statsDueAt = 0;
  #actionsStarted = 0;
  #actionsEnded = 0;

  constructor(shop: Shop) {
    this.#shop = shop;
  }

  watch(watcher: (snapshot: Snapshot) => void): void {
    this.#watchers.push(watcher);
  }

  /** Does what the user asked for, shows its failure, and has its effect read soon. */
  async act(action: () => Promise<unknown>): Promise<void> {
    this.#actionsStarted++;
    await action().catch(showProblem);
    this.#actionsEnded++;
    this.#stats = undefined;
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
    await this.#refresh();
    void repeat(READ_EVERY_MS, () => this.#refresh());
  }

  async #refresh(): Promise<void> {
    const endedBefore = this.#actionsEnded;
    const snapshot = await this.#read();
    // A read that overlapped an action may be older than it, and would flip a control back.
    if (endedBefore === this.#actionsStarted) for (const control of this.#controls) control(snapshot);
    else this.#stats = undefined;
    for (const watcher of this.#watchers) watcher(snapshot);
  }

  async #read(): Promise<Snapshot> {
    const { store, tasks, sales } = this.#shop;
    const [stats, settings, schedules, orders, ...pages] = await Promise.all([
      this.#pacedStats(),
      readSettings(this.#shop),
      store.schedules(),
      store.all<OrderRow>("SELECT * FROM orders ORDER BY id DESC LIMIT ?", [RECENT_ROWS]),
      tasks.list({ state: "pending", limit: PAGE }),
      tasks.list({ state: "processing", limit: PAGE }),
      tasks.list({ state: "dead", limit: PAGE }),
    ]);
    const head = stats.streams[0]?.head ?? 0;
    const [events, ...newest] = await Promise.all([
      sales.read(Math.max(0, head - RECENT_ROWS), RECENT_ROWS),
      ...orders.filter((order) => !order.packed).map((order) => tasks.get(order.job)),
    ]);
    // A job that moved between two of these reads is in both, and the later one wins.
    const jobs = new Map([...pages.flat(), ...newest].flatMap((job) => (job ? [[job.id, job] as const] : [])));
    return { stats, queue: stats.queues[0], settings, schedules, orders, events, jobs: [...jobs.values()] };
  }

  async #pacedStats(): Promise<Stats> {
    const since = performance.now();
    if (this.#stats && since < this.#statsDueAt) return this.#stats;
    this.#stats = await this.#shop.store.stats();
    const now = performance.now();
    this.#statsDueAt = now + Math.min((now - since) * STATS_REST, STATS_MAX_REST_MS);
    return this.#stats;
  }
}
