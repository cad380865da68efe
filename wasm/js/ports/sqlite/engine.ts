// Requests, carried out on a driver. It never waits: whoever calls decides what to do about `Busy`.

import { Call } from "../../generated/quaystore.js";
import { storable } from "../../runtime/clock.js";
import { closed, QuaystoreError } from "../../runtime/errors.js";
import type { StoreEvent } from "../../runtime/events.js";
import { type Caller, EVERYTHING, FIRST_PROTOCOL, type Reply, type Request } from "../../runtime/request.js";
import { type CallerSql, type RunResult, verbOf } from "../../runtime/sql.js";
import type { Driver } from "./drivers/driver.js";
import { toFirstShape } from "./first-shapes.js";

/** The caller of the requests that the engine makes for itself. Each is made whole, however many steps that takes. */
const INTERNAL: Caller = { maxPayloadBytes: 0, wantsEvents: false };
const NO_HOOKS: Hooks = {};

/** What a request's maker may add to it. */
export interface Hooks {
  /** Called inside the transaction of a request that may have written. */
  beforeCommit?(reply: Reply): void;
  /** If there is one, the request may only read. It gives the error for one that would write. */
  refuseWrite?(): Error;
}

export class Engine {
  #driver: Driver | undefined;

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  get driver(): Driver {
    if (!this.#driver || this.#driver.isClosed) throw closed();
    return this.#driver;
  }

  perform(request: Request, caller: Caller = INTERNAL, { beforeCommit, refuseWrite }: Hooks = NO_HOOKS): Reply {
    const driver = this.driver;
    const finish = (reply: Reply): Reply => {
      beforeCommit?.(reply);
      return reply;
    };
    const { method, subject = "", args = "", text = "", own } = request;
    if (own && refuseWrite) return this.#onlyReading(method, own, refuseWrite);
    if (own) {
      const run = (): Reply => finish(method === "sql.all" ? this.#all(own) : this.#run(own));
      // A statement is atomic by itself, and some, such as `VACUUM`, refuse a transaction.
      return beforeCommit ? driver.atomically(run) : run();
    }

    const { maxPayloadBytes, wantsEvents, protocol = FIRST_PROTOCOL, progress } = caller;
    const call = new Call(method, subject, args, text, maxPayloadBytes, wantsEvents, protocol);
    try {
      if (progress !== undefined) call.resume(progress);
      if (!call.joins() && driver.inTransaction()) {
        throw new QuaystoreError(
          "Busy",
          "claims, locks, listeners, subscriptions and …Where calls cannot begin inside a transaction; call after it ends",
        );
      }
      // Read once the write lock is held, so that time never runs against the order of commits.
      const now = (): number => caller.now ?? storable(Date.now());
      const read = (json: string): Reply => {
        const reply: Reply = JSON.parse(json);
        if (protocol === FIRST_PROTOCOL) toFirstShape(method, reply[0]);
        return reply;
      };
      const looked = call.look(driver.database, now());
      if (looked !== undefined) return read(looked);
      if (refuseWrite) throw refuseWrite();
      return driver.atomically(() => finish(read(call.run(driver.database, now()) as string)));
    } finally {
      call.free();
    }
  }

  /** The user's SQL may go through the SQL API, which reports no wakes. So if it changes a row, everyone is woken. */
  #all({ sql, values }: CallerSql): Reply {
    const before = this.totalChanges();
    const rows = this.driver.query(sql, values);
    return [rows, this.totalChanges() === before ? [] : [EVERYTHING], []];
  }

  /** A query that starts with `WITH` may write too. Only running it shows that, so it runs in a savepoint. */
  #onlyReading(method: string, own: CallerSql, refuseWrite: () => Error): Reply {
    if (method !== "sql.all" || !["select", "values", "with"].includes(verbOf(own.sql))) throw refuseWrite();
    return this.driver.atomically(() => {
      const reply = this.#all(own);
      if (reply[1].length > 0) throw refuseWrite();
      return reply;
    });
  }

  /** How many rows the connection has changed. */
  totalChanges(): unknown {
    return this.driver.query("SELECT total_changes() AS n", [])[0]?.n;
  }

  #run({ sql, values, isScript }: CallerSql): Reply {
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
    const wrote = after.total !== before.total;
    const result: RunResult = { changes: wrote ? after.changes : 0, lastInsertRowid: after.id };
    return [result, wrote ? [EVERYTHING] : [], []];
  }

  /** Sets up a connection that the store opened itself, once it is known to be one we may write to. */
  configure(pragmas: string): void {
    this.perform({ method: "store.readVersion" });
    this.driver.query("PRAGMA journal_mode = WAL", []);
    this.driver.script(pragmas);
  }

  /** Installs or migrates the tables. */
  migrate(): void {
    this.perform({ method: "store.install", args: JSON.stringify({ migrate: true }) });
  }

  /** Changes nothing. A database that lacks only the additions passes. */
  refuseIfNotInstalled(): void {
    this.perform({ method: "store.install", args: JSON.stringify({ migrate: false }) });
  }

  /**
   * Calls `migrate`. If that fails on a database which lacks only the additions, as a read-only one may, it goes on
   * without them. Gives the event to warn with then.
   */
  install(migrate = (): void => this.migrate(), now = Date.now()): StoreEvent | null {
    let failure: unknown;
    try {
      migrate();
    } catch (error) {
      failure = error;
      try {
        this.refuseIfNotInstalled();
      } catch {
        throw error;
      }
    }
    const warning: StoreEvent | null = this.driver.database.checkFormat(now);
    return warning && { ...warning, error: failure as Error };
  }

  /** Lets lapse the claims of an earlier owner of the file, and of all tabs but `liveTabs`. Gives the topics to wake. */
  lapseAbandoned(now?: number, liveTabs?: string[]): string[] {
    return this.perform(
      { method: "store.lapseAbandoned", args: JSON.stringify({ liveTabs }) },
      { ...INTERNAL, now },
    )[1];
  }

  close(): void {
    const driver = this.#driver;
    this.#driver = undefined;
    driver?.close();
  }
}
