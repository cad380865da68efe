import { Database } from "../ports/postgres/database.js";
import type { Sockets } from "../ports/postgres/drivers/address.js";
import type { Source } from "../ports/postgres/drivers/driver.js";
import { sourceAt } from "../ports/postgres/drivers/own-pool.js";
import { sourceOf } from "../ports/postgres/drivers/recognise.js";
import { atMost, fromDriver } from "../ports/postgres/failures.js";
import { Lender } from "../ports/postgres/lender.js";
import { Listening } from "../ports/postgres/listening.js";
import { PostgresPort } from "../ports/postgres/postgres-port.js";
import type { PostgresSettings } from "../ports/postgres/settings.js";
import { record } from "../runtime/encode.js";
import { invalid } from "../runtime/errors.js";
import { type StoreOptions, StoreState } from "../runtime/store-state.js";
import { Store } from "./store.js";

/** The options of `connect` from `quaystore/postgres`. */
export interface PostgresOptions extends StoreOptions {
  /** The schema that holds the tables. The default is `quaystore`. */
  schema?: string;
  /**
   * Where wakes and notifications come from. By default it is one more connection, made as the pool's are. Behind a
   * transaction pooler, give a direct URL. With `false`, waiters poll every `pollInterval` (default 250).
   */
  listen?: boolean | string;
  /** Whether connecting may install or migrate the tables. The default is true. */
  migrate?: boolean;
  /**
   * The pool leads to a pooler in transaction mode, such as PgBouncer, so the store prepares no statements and does not
   * listen there. `pgbouncer=true` in a URL, and `prepare: false` in postgres.js, say the same.
   */
  transactionPooler?: boolean;
  /**
   * Whether `PGHOST`, `PGPORT`, `PGDATABASE`, `PGUSER` and their like fill in what a URL leaves out, as they do for psql.
   * Without this they apply only to a keyword string. Those for TLS and passwords always apply.
   */
  pgEnvironment?: boolean;
  /** How long one of the store's own statements may go unanswered before its connection is given up. Default 60,000. */
  queryTimeout?: number;
}

/** What differs between runtimes. Each entry file supplies one. @internal */
export interface PostgresHost {
  /** Loads the WASM module, once. */
  load(): unknown;
  sockets?: Sockets;
}

let host: PostgresHost;

/** @internal */
export function usePostgresHost(given: PostgresHost): void {
  host = given;
}

const lenders = new WeakMap<object, Lender>();

function lenderOf(pool: object, settings: PostgresSettings): Lender {
  const lender = lenders.get(pool) ?? new Lender(sourceOf(pool, settings));
  lenders.set(pool, lender);
  return lender;
}

/**
 * Puts a store on a `pg.Pool`, a postgres.js `sql`, a PGlite, a `postgres://` URL or a keyword string, and installs or migrates
 * quaystore's tables there. Each call gives a promise. A URL needs the `pg` package. A pool of yours gets no setting
 * changed, and `close()` leaves it open.
 */
export async function connect(database: object | string, options?: PostgresOptions): Promise<Store<true>> {
  await host.load();
  const { listen: given, ...rest } = record(options);
  const listen = given ?? true;
  if (typeof listen !== "boolean" && typeof listen !== "string") throw invalid("listen must be true, false or a URL");
  const state = new StoreState("postgres", rest);
  const settings = state.settings as PostgresSettings;
  const ends: (() => Promise<void>)[] = [];
  const poolAt = async (url: string): Promise<Source> => {
    const [source, end] = await sourceAt(url, host.sockets, state);
    ends.push(end);
    return source;
  };
  try {
    const lender = typeof database === "string" ? new Lender(await poolAt(database)) : lenderOf(database, settings);
    const isBehindPooler = settings.transactionPooler || lender.source.isBehindPooler;
    const own = listen && !isBehindPooler ? lender.source : undefined;
    const listenTo = typeof listen === "string" ? await poolAt(listen) : own;
    const opened = new Database(state, lender);
    await opened.open();
    const reason = listen ? undefined : "store.listen() needs a listening connection, and the option listen is false";
    return new Store(new PostgresPort(opened, new Listening(opened, listenTo?.listen, reason), ends));
  } catch (error) {
    state.end();
    await atMost(settings.stopGrace, Promise.allSettled(ends.map((end) => end())));
    throw fromDriver(error);
  }
}
