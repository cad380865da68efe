// The runtime's own SQLite: node:sqlite, bun:sqlite or better-sqlite3.

import { Database, sqliteFailure } from "../../../generated/quaystore.js";
import { describe, invalid, type QuaystoreError } from "../../../runtime/errors.js";
import { type Bindable, memoized, parse } from "../../../runtime/sql.js";
import { atomicallyBySql, type Driver, type Row } from "./driver.js";

/** What the three drivers' statements have between them. */
interface Statement {
  run(...values: unknown[]): unknown;
  all(...values: unknown[]): unknown[];
  /** better-sqlite3: whether it gives rows, without which `all` is refused. */
  reader?: boolean;
  raw?(on: boolean): unknown;
  /** bun:sqlite. */
  values?(...values: unknown[]): unknown[];
  safeIntegers?(on: boolean): unknown;
  finalize?(): unknown;
  /** node:sqlite. */
  setReturnArrays?(on: boolean): void;
  setReadBigInts?(on: boolean): void;
}

export interface Connection {
  prepare(sql: string): Statement;
  exec(sql: string): unknown;
  close(): unknown;
  inTransaction?: boolean;
  isTransaction?: boolean;
}

/** better-sqlite3 names a result code where the others give its number. */
const RESULT_CODES: Record<string, number> = {
  BUSY: 5,
  LOCKED: 6,
  NOMEM: 7,
  READONLY: 8,
  INTERRUPT: 9,
  IOERR: 10,
  FULL: 13,
  CANTOPEN: 14,
  PROTOCOL: 15,
};

export function hostFailure(cause: unknown): QuaystoreError {
  const { errcode, errno, code } = Object(cause);
  const resultCode = errcode ?? errno ?? RESULT_CODES[String(code).split("_")[1] ?? ""];
  const error: QuaystoreError = sqliteFailure(typeof resultCode === "number" ? resultCode : 1, describe(cause));
  return Object.defineProperty(error, "cause", { value: cause, configurable: true, writable: true });
}

export function guarded<T>(body: () => T): T {
  try {
    return body();
  } catch (cause) {
    throw hostFailure(cause);
  }
}

function narrowed(value: unknown): unknown {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  // better-sqlite3 gives a Buffer.
  return value instanceof Uint8Array ? new Uint8Array(value) : value;
}

export function ownRow(row: unknown): Row {
  return Object.fromEntries(Object.entries(row as Row).map(([name, value]) => [name, narrowed(value)]));
}

export class AttachedDriver implements Driver {
  readonly database: Database;
  readonly isWatched = true;
  readonly connection: Connection;
  readonly #isOurs: boolean;
  /** bun:sqlite keeps a file open until every statement on it is finalized or collected. */
  readonly #unfinalized = new Set<WeakRef<Statement>>();

  /** `isOurs` says that closing the store closes the connection. */
  constructor(connection: Connection, isOurs: boolean) {
    this.connection = connection;
    this.#isOurs = isOurs;
    // Never run. Preparing a query would read the schema, which another connection may have locked.
    const statement = guarded(() => this.#prepare("BEGIN"));
    const givesArrays = statement.setReturnArrays ?? statement.values ?? statement.raw;
    if (!givesArrays || typeof (connection.isTransaction ?? connection.inTransaction) !== "boolean") {
      throw invalid(
        "this SQLite driver is too old or unknown; use node:sqlite from Node 22.16, bun:sqlite or better-sqlite3",
      );
    }
    this.database = Database.ofHost({
      rows: (sql: string, values: unknown[]) => guarded(() => this.#core(sql).rows(values)),
      changes: (sql: string, values: unknown[]) => guarded(() => this.#core(sql).changes(values)),
      script: (sql: string) => this.script(sql),
    });
  }

  #prepare(sql: string): Statement {
    const statement = this.connection.prepare(sql);
    if (statement.finalize) {
      if (this.#unfinalized.size % 1024 === 0)
        for (const kept of this.#unfinalized) kept.deref() ?? this.#unfinalized.delete(kept);
      this.#unfinalized.add(new WeakRef(statement));
    }
    return statement;
  }

  /** `octet_length` came with SQLite 3.43. What stands in for it must read each payload to measure it. */
  #forThisSqlite(sql: string): string {
    if (!sql.includes("octet_length")) return sql;
    const [{ version }] = this.#own("SELECT sqlite_version() AS version").all() as [{ version: string }];
    const isOlder = Number(version.split(".")[1]) < 43;
    return isOlder ? sql.replaceAll(/octet_length\((\w+)\)/g, "length(CAST($1 AS BLOB))") : sql;
  }

  readonly #core = memoized((text) => {
    const { sql, slots } = parse(this.#forThisSqlite(text));
    const statement = this.#prepare(sql);
    statement.setReturnArrays?.(true);
    statement.setReadBigInts?.(false);
    statement.safeIntegers?.(false);
    if (statement.reader && !statement.values) statement.raw?.(true);
    const bound = (values: unknown[]): unknown[] => slots.map((slot) => values[slot as number]);
    return {
      rows: (values: unknown[]): unknown[] => (statement.values ?? statement.all).apply(statement, bound(values)),
      changes: (values: unknown[]): number => {
        statement.run(...bound(values));
        return this.#lastChanges();
      },
    };
  });

  /** Asked of SQLite, because bun:sqlite's own count includes the changes made by triggers. */
  #lastChanges(): number {
    return (this.#core("SELECT changes()").rows([]) as [[number]])[0][0];
  }

  readonly #prepareOwn = (sql: string): Statement => {
    const statement = this.#prepare(sql);
    statement.setReturnArrays?.(false);
    statement.setReadBigInts?.(true);
    statement.safeIntegers?.(true);
    return statement;
  };
  readonly #own = memoized(this.#prepareOwn);

  readonly inTransaction = (): boolean =>
    guarded(() => Boolean(this.connection.isTransaction ?? this.connection.inTransaction));
  readonly #control = (sql: string): void => void guarded(() => this.#own(sql).run());

  atomically<T>(body: () => T): T {
    return atomicallyBySql(this.inTransaction, this.#control, body);
  }

  script(sql: string): void {
    guarded(() => this.connection.exec(sql));
  }

  query(sql: string, values: Bindable[]): Row[] {
    return guarded(() => {
      // node:sqlite would give a kept statement's old columns once more after a change of schema.
      const statement =
        sql.includes("*") && "isTransaction" in this.connection ? this.#prepareOwn(sql) : this.#own(sql);
      if (statement.reader !== false) return statement.all(...values).map(ownRow);
      statement.run(...values);
      return [];
    });
  }

  close(): void {
    this.database.free();
    for (const kept of this.#unfinalized) kept.deref()?.finalize?.();
    if (this.#isOurs) guarded(() => this.connection.close());
  }
}
