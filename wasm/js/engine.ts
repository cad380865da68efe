// Requests, carried out on a driver. It never waits: whoever calls decides what to do about `Busy`.

import { storable } from "./clock.js";
import type { Driver } from "./drivers/driver.js";
import { closed, QuaystoreError } from "./errors.js";
import type { StoreEvent } from "./events.js";
import { Call } from "./generated/quaystore.js";
import type { OwnSql, RunResult } from "./sql.js";

/** One call, as plain data that can be sent to another tab. */
export interface Request {
  /** `kind.name`, as `requests.rs` knows them, or `sql.run` or `sql.all`. */
  method: string;
  subject?: string;
  args?: string;
  /** Payloads, one to a line. */
  text?: string;
  own?: OwnSql;
}

/** What the calling store adds to each request. */
export interface Caller {
  maxPayloadBytes: number;
  wantsEvents: boolean;
  /** The time on the user's clock, if there is one. */
  now?: number | undefined;
}

/** The output, the topics to wake, and the events to report. */
export type Reply = [output: unknown, wakes: string[], events: StoreEvent[]];

/** The topic that stands for all of them. */
export const EVERYTHING = "*";

const OWN: Caller = { maxPayloadBytes: 0, wantsEvents: false };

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
  perform(request: Request, caller: Caller = OWN, beforeCommit?: (reply: Reply) => void): Reply {
    const driver = this.driver;
    const finish = (reply: Reply): Reply => {
      beforeCommit?.(reply);
      return reply;
    };
    const { method, subject = "", args = "", text = "", own } = request;
    if (own) {
      // The user's SQL may go through the SQL door, which reports no wakes.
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

  #run({ sql, values, isScript }: OwnSql): RunResult {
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
