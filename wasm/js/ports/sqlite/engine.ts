// Requests, carried out on a driver. It never waits: whoever calls decides what to do about `Busy`.

import { Call } from "../../generated/quaystore.js";
import { storable } from "../../runtime/clock.js";
import { closed, QuaystoreError } from "../../runtime/errors.js";
import { type Caller, EVERYTHING, type Reply, type Request } from "../../runtime/request.js";
import type { CallerSql, RunResult } from "../../runtime/sql.js";
import type { Driver } from "./drivers/driver.js";

/** The caller of the requests that the engine makes for itself. */
const INTERNAL: Caller = { maxPayloadBytes: 0, wantsEvents: false };

export class Engine {
  #driver: Driver | undefined;

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  get driver(): Driver {
    if (!this.#driver || this.#driver.isClosed) throw closed();
    return this.#driver;
  }

  /** `beforeCommit` is called inside the transaction of a request that may have written. */
  perform(request: Request, caller: Caller = INTERNAL, beforeCommit?: (reply: Reply) => void): Reply {
    const driver = this.driver;
    const finish = (reply: Reply): Reply => {
      beforeCommit?.(reply);
      return reply;
    };
    const { method, subject = "", args = "", text = "", own } = request;
    if (own) {
      // The user's SQL may go through the SQL API, which reports no wakes.
      const run = (): Reply =>
        finish([method === "sql.all" ? driver.query(own.sql, own.values) : this.#run(own), [EVERYTHING], []]);
      // A statement is atomic by itself, and some, such as `VACUUM`, refuse a transaction.
      return beforeCommit ? driver.atomically(run) : run();
    }

    const call = new Call(method, subject, args, text, caller.maxPayloadBytes, caller.wantsEvents);
    try {
      if (!call.joins() && driver.inTransaction()) {
        throw new QuaystoreError(
          "Busy",
          "claims, locks, listeners and subscriptions cannot begin inside a transaction; call after it ends",
        );
      }
      // Read once the write lock is held, so that time never runs against the order of commits.
      const now = (): number => caller.now ?? storable(Date.now());
      const looked = call.look(driver.database, now());
      if (looked !== undefined) return JSON.parse(looked);
      return driver.atomically(() => finish(JSON.parse(call.run(driver.database, now()) as string)));
    } finally {
      call.free();
    }
  }

  #run({ sql, values, isScript }: CallerSql): RunResult {
    const counters = () =>
      this.driver.query("SELECT total_changes() AS total, changes() AS changes, last_insert_rowid() AS id", [])[0] as {
        total: number;
        changes: number;
        id: number | bigint;
      };
    const before = counters();
    if (isScript) this.driver.script(sql);
    else this.driver.query(sql, values);
    const after = counters();
    // After a statement that changes nothing, `changes()` still tells of the one before.
    return { changes: after.total === before.total ? 0 : after.changes, lastInsertRowid: after.id };
  }

  /** Sets up a connection that the store opened itself, once it is known to be one we may write to. */
  configure(pragmas: string): void {
    this.perform({ method: "store.readVersion" });
    this.driver.query("PRAGMA journal_mode = WAL", []);
    this.driver.script(pragmas);
  }

  install(): void {
    this.perform({ method: "store.install" });
  }

  close(): void {
    const driver = this.#driver;
    this.#driver = undefined;
    driver?.close();
  }
}
