import { nameText, payloadText } from "../runtime/encode.js";
import { invalid } from "../runtime/errors.js";
import { callerSql, type RunResult, type SqlParams } from "../runtime/sql.js";
import type { Answer, Port } from "./port.js";

/** An ORM's transaction on Postgres, as `fromDrizzle`, `fromKysely`, `fromKnex` and `fromPrisma` give it. */
export interface OrmTransaction {
  /** Which ORM. */
  readonly orm: string;
  /** It is never there. It keeps an object that none of those functions gave from passing for one. */
  readonly "~brand": "OrmTransaction";
}

/**
 * A transaction of your own. On Postgres it is a `pg` client after `BEGIN`, or one of postgres.js, PGlite or an ORM.
 * On SQLite it is the database that you gave to `attach`, while a transaction is open there.
 */
export type DriverTransaction =
  | OrmTransaction
  | { query(...args: never[]): unknown }
  | { savepoint: unknown }
  | { prepare: unknown }
  | { transactionSync: unknown };

/** What a store and its transactions can both do. */
export class Statements<Remote extends boolean = false> {
  readonly #port: Port<Remote>;

  /** @internal */
  constructor(port: Port<Remote>) {
    this.#port = port;
  }

  /** Runs one statement of your own, or several that take no values. */
  run(sql: string, params?: SqlParams): Answer<RunResult, Remote> {
    return this.#port.call(() => ({ method: "sql.run", own: (this.#port.checkSql ?? callerSql)(sql, params, false) }));
  }

  /** Runs one statement of your own, and gives its rows. */
  all<Row = Record<string, unknown>>(sql: string, params?: SqlParams): Answer<Row[], Remote> {
    return this.#port.call(() => ({ method: "sql.all", own: (this.#port.checkSql ?? callerSql)(sql, params, true) }));
  }

  /** Tells everyone who is listening on `channel`, at commit. The payload's limit is 7,000 bytes of JSON. */
  notify(channel: string, payload: unknown = null): Answer<void, Remote> {
    const text = (): string => payloadText(payload, this.#port.state.settings.maxNotifyBytes);
    return this.#port.call(
      () => ({ method: "store.notify", subject: nameText("channel name", channel), text: text() }),
      nothing,
    );
  }
}

/** An open transaction. Everything done through it, and through handles made `within` it, commits together. */
export class Transaction<Remote extends boolean = false> extends Statements<Remote> {
  readonly #port: Port<Remote>;

  /** @internal */
  constructor(port: Port<Remote>) {
    super(port);
    this.#port = port;
  }

  /** The port of `tx`, for a handle that has `own`. @internal */
  static portOf<Remote extends boolean>(tx: Transaction<Remote> | DriverTransaction, own: Port<Remote>): Port<Remote> {
    const port = typeof tx === "object" && tx !== null && #port in tx ? tx.#port : own.into?.(tx);
    if (port?.state !== own.state) {
      throw invalid(
        "within() takes a transaction from this store's transaction(), or to join a driver's or an ORM's, the database that you gave to attach()",
      );
    }
    return port;
  }
}

/** @internal */
export function nothing(): void {}
