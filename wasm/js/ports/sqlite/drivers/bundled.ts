import { Database } from "../../../generated/quaystore.js";
import { describe, hasCode, QuaystoreError } from "../../../runtime/errors.js";
import type { Bindable } from "../../../runtime/sql.js";
import { atomicallyBySql, type Driver, type Row } from "./driver.js";

/** 0 for the database, 1 for its WAL and 2 for its journal. */
export type FileIndex = 0 | 1 | 2;

/** The three files of one database, of which the holder is the only user. An absent file reads as empty. */
export interface Files {
  /** Gives how many bytes there were. */
  read(file: FileIndex, into: Uint8Array, at: number): number;
  write(file: FileIndex, bytes: Uint8Array, at: number): void;
  truncate(file: FileIndex, size: number): void;
  sync(file: FileIndex): void;
  size(file: FileIndex): number;
  remove(file: FileIndex): void;
  /** Whether an error of `write` means that there is no room. It must not throw. */
  isFull(thrown: unknown): boolean;
  close(): void;
}

/** The SQLite inside the WASM module, on files or in memory. */
export class BundledDriver implements Driver {
  readonly database: Database;
  readonly isWatched = false;
  readonly files: Files | undefined;
  /** SQLite reports only "disk I/O error", so the host's own error is kept to name the cause. */
  #fileError: unknown;

  constructor(files?: Files) {
    this.files = files;
    this.database = this.#explaining(() => Database.bundled(files && this.#noting(files)));
  }

  get ownsFile(): boolean {
    return this.files !== undefined;
  }

  #noting(files: Files): Omit<Files, "close"> {
    const noting =
      <A extends unknown[], R>(method: (...args: A) => R) =>
      (...args: A): R => {
        try {
          return method.apply(files, args);
        } catch (error) {
          this.#fileError = error;
          throw error;
        }
      };
    return {
      read: noting(files.read),
      write: noting(files.write),
      truncate: noting(files.truncate),
      sync: noting(files.sync),
      size: noting(files.size),
      remove: noting(files.remove),
      isFull: (thrown) => files.isFull(thrown),
    };
  }

  #explaining<T>(body: () => T): T {
    try {
      return body();
    } catch (error) {
      const cause = this.#fileError;
      if (cause === undefined || !hasCode(error, "Database")) throw error;
      throw new QuaystoreError("Database", `${error.message} (${JSON.stringify(describe(cause))})`, { cause });
    } finally {
      this.#fileError = undefined;
    }
  }

  readonly inTransaction = (): boolean => this.database.inTransaction();
  readonly #control = (sql: string): void => this.database.control(sql);

  atomically<T>(body: () => T): T {
    return this.#explaining(() => atomicallyBySql(this.inTransaction, this.#control, body));
  }

  script(sql: string): void {
    this.#explaining(() => this.database.script(sql));
  }

  query(sql: string, values: Bindable[]): Row[] {
    const [names = [], ...rows]: string[][] = this.#explaining(() => this.database.query(sql, values));
    return rows.map((row) => Object.fromEntries(names.map((name, index) => [name, row[index]])));
  }

  vacuumInto(files: Files): void {
    this.#explaining(() => this.database.vacuumInto(this.#noting(files)));
  }

  close(): void {
    this.database.free();
    this.files?.close();
  }
}
