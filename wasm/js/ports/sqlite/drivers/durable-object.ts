import { Database } from "../../../generated/quaystore.js";
import { invalid } from "../../../runtime/errors.js";
import { type Bindable, memoized, parse } from "../../../runtime/sql.js";
import { guarded, hostFailure } from "./attached.js";
import type { Driver, Row } from "./driver.js";
import { type DurableStorage, StorageWatch } from "./storage-watch.js";

/** The runtime insists on exactly as many values as a statement has places for. */
const positions = memoized((sql) => parse(sql).positions);

/** The runtime takes no bigints. */
function bindable(value: Bindable): unknown {
  if (typeof value !== "bigint") return value;
  if (!Number.isSafeInteger(Number(value)))
    throw invalid("a Durable Object cannot bind an integer beyond 2^53; pass it as text");
  return Number(value);
}

export class DurableObjectDriver implements Driver {
  readonly database: Database;
  readonly isWatched = false;
  readonly hidesTransactions = true;
  readonly connection: DurableStorage;
  readonly #watch: StorageWatch;
  #depth = 0;

  constructor(storage: DurableStorage) {
    this.connection = storage;
    this.#watch = StorageWatch.of(storage);
    const rows = (sql: string, values: unknown[]): unknown[][] =>
      guarded(() => [...storage.sql.exec(sql, ...values.slice(0, positions(sql))).raw()]);
    this.database = Database.ofHost({
      rows,
      changes: (sql: string, values: unknown[]) => rows(sql, values) && rows("SELECT changes()", [])[0]?.[0],
      script: (sql: string) => this.script(sql),
    });
  }

  /** The object's own `transactionSync` cannot be seen from here. It is synchronous, so no worker can run inside it. */
  inTransaction(): boolean {
    return this.#depth > 0 || this.#watch.openTransactions > 0;
  }

  /** Whether `deleteAll()` has taken our tables. It is asked each time, since putting them back can be rolled back. */
  hasLostTables(): boolean {
    if (!this.#watch.lastIds) return false;
    return this.query("SELECT 1 FROM pragma_table_info('quaystore_format')", []).length === 0;
  }

  /** A handler that is still running must not settle a new job that has its id. */
  restoreLastIds(): void {
    for (const [table, id] of this.#watch.lastIds ?? []) {
      this.query("INSERT INTO sqlite_sequence (name, seq) VALUES (?, CAST(? AS INTEGER))", [table, id]);
    }
  }

  atomically<T>(body: () => T): T {
    let bodyThrew = false;
    this.#depth++;
    try {
      return this.connection.transactionSync(() => {
        bodyThrew = true;
        const result = body();
        bodyThrew = false;
        return result;
      });
    } catch (error) {
      throw bodyThrew ? error : hostFailure(error);
    } finally {
      this.#depth--;
    }
  }

  script(sql: string): void {
    guarded(() => this.connection.sql.exec(sql.trim()).toArray());
  }

  query(sql: string, values: Bindable[]): Row[] {
    const bound = values.map(bindable);
    const column = ([name, value]: [string, unknown]) => [
      name,
      value instanceof ArrayBuffer ? new Uint8Array(value) : value,
    ];
    const rows = guarded(() => this.connection.sql.exec(sql, ...bound).toArray());
    return rows.map((row) => Object.fromEntries(Object.entries(row).map(column)));
  }

  close(): void {
    this.database.free();
  }
}
