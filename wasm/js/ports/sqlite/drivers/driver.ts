import type { Database } from "../../../generated/quaystore.js";
import { transactionEnded } from "../../../runtime/errors.js";
import type { Bindable } from "../../../runtime/sql.js";

export type Row = Record<string, unknown>;

/** One SQLite connection. Its methods throw `QuaystoreError`s. */
export interface Driver {
  /** The connection as the core's operations take it. */
  readonly database: Database;
  /** Whether others can commit without our knowing, so that `data_version` has to be watched. */
  readonly isWatched: boolean;
  /** Whether it has a file to itself, so that whoever had that file before is gone. */
  readonly ownsFile?: boolean;
  /** What the user passes to `within` to join a transaction of their own. */
  readonly connection?: object;
  /** Whether a transaction may be open although `inTransaction` says no. */
  readonly hidesTransactions?: boolean;
  /** Whether it was closed from under its store, as at the process's exit. */
  readonly isClosed?: boolean;
  inTransaction(): boolean;
  /** Runs `body` in a transaction, or in a savepoint if one is open. */
  atomically<T>(body: () => T): T;
  script(sql: string): void;
  query(sql: string, values: Bindable[]): Row[];
  close(): void;
}

/** `atomically` for a connection that takes `BEGIN` and `SAVEPOINT`. */
export function atomicallyBySql<T>(inTransaction: () => boolean, control: (sql: string) => void, body: () => T): T {
  const nested = inTransaction();
  control(nested ? "SAVEPOINT quaystore" : "BEGIN IMMEDIATE");
  try {
    const result = body();
    if (!inTransaction()) throw transactionEnded();
    control(nested ? "RELEASE quaystore" : "COMMIT");
    return result;
  } catch (error) {
    // SQLite may have rolled back already, after a full disk for one.
    if (inTransaction()) undo(nested, inTransaction, control);
    throw error;
  }
}

function undo(nested: boolean, inTransaction: () => boolean, control: (sql: string) => void): void {
  try {
    if (nested) {
      control("ROLLBACK TO quaystore");
      control("RELEASE quaystore");
      return;
    }
  } catch {
    // Half an operation must never commit, so the whole transaction goes.
  }
  if (inTransaction()) control("ROLLBACK");
}
