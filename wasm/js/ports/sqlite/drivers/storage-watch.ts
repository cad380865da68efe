// What a Durable Object does with its storage, of which SQL shows nothing in time.
//
// The runtime does not say whether a transaction is open, and after `deleteAll()` it is too late to read the last id.
// So those two methods are wrapped, on that object's storage alone.

/** The part of a SQLite-backed Durable Object's `ctx.storage` that a store uses. */
export interface DurableStorage {
  sql: {
    exec(sql: string, ...values: unknown[]): { raw(): Iterable<unknown[]>; toArray(): Record<string, unknown>[] };
  };
  transactionSync<T>(body: () => T): T;
  transaction?(...args: unknown[]): Promise<unknown>;
  deleteAll?(...args: unknown[]): Promise<void>;
  getAlarm(): Promise<number | null>;
  setAlarm(at: number): Promise<void>;
  deleteAlarm(): Promise<void>;
}

const watches = new WeakMap<DurableStorage, StorageWatch>();

/** There is one for each storage, however many stores are attached to it. */
export class StorageWatch {
  /** How many calls of `storage.transaction` have not ended. */
  openTransactions = 0;
  /** The last id that each table gave out, once `deleteAll()` has been called. */
  lastIds: Map<string, number> | undefined;
  /** Whether a store keeps the alarm, and not the object. */
  isAlarmOurs = false;

  static of(storage: DurableStorage): StorageWatch {
    const watch = watches.get(storage) ?? new StorageWatch(storage);
    watches.set(storage, watch);
    return watch;
  }

  private constructor(storage: DurableStorage) {
    const { transaction, deleteAll } = storage;
    if (transaction) storage.transaction = (...args) => this.#counting(() => transaction.apply(storage, args));
    if (!deleteAll) return;
    storage.deleteAll = (...args) => {
      this.#noteLastIds(storage);
      const deleting = deleteAll.apply(storage, args);
      // Before the compatibility date 2026-02-24 the alarm would stay, and bring the object back.
      if (this.isAlarmOurs) storage.deleteAlarm().catch(() => {});
      return deleting;
    };
  }

  async #counting(transaction: () => Promise<unknown>): Promise<unknown> {
    this.openTransactions++;
    try {
      return await transaction();
    } finally {
      this.openTransactions--;
    }
  }

  #noteLastIds(storage: DurableStorage): void {
    this.lastIds ??= new Map();
    try {
      const rows = storage.sql.exec("SELECT name, seq FROM sqlite_sequence WHERE instr(name, 'quaystore_') = 1").raw();
      for (const [table, id] of rows) this.lastIds.set(String(table), Number(id));
    } catch {
      // Everything has been deleted before, and what was noted then still holds.
    }
  }
}
