// The port of a store on Postgres.

import { Place } from "../../generated/postgres.js";
import type { Request } from "../../runtime/request.js";
import type { StoreState } from "../../runtime/store-state.js";
import { onAbort } from "../../runtime/wait.js";
import type { Port, StorePort } from "../port.js";
import { type Database, inSteps } from "./database.js";
import { linkInto } from "./drivers/recognise.js";
import { atMost } from "./failures.js";
import type { Purpose } from "./lender.js";
import type { Listening } from "./listening.js";
import { all, checkSql, run } from "./own-sql.js";
import { driveInside } from "./steps.js";
import { onConnection, timed, transaction } from "./transaction.js";

export class PostgresPort implements StorePort<true> {
  readonly state: StoreState;
  readonly isRemote = true;
  readonly isProvisional = false;
  /** Nothing proves that a process has gone, so its claims are left to lapse. */
  readonly holder = undefined;
  readonly checkSql = checkSql;
  onChange = (_request: Request): void => {};
  readonly #database: Database;
  readonly #listening: Listening;
  /** They end the pools that are the store's own. */
  readonly #ends: (() => Promise<void>)[];
  readonly #calls = new Set<Promise<unknown>>();

  constructor(database: Database, listening: Listening, ends: (() => Promise<void>)[]) {
    this.state = database.state;
    this.#database = database;
    this.#listening = listening;
    this.#ends = ends;
  }

  async call<T, Output = T>(build: () => Request, read?: (output: Output) => T): Promise<T> {
    const request = build();
    const result = timed(this.state, request, () => this.#send(request, "call"), read);
    this.#calls.add(result);
    try {
      return await result;
    } finally {
      this.#calls.delete(result);
    }
  }

  #send(request: Request, purpose: Purpose): Promise<unknown> {
    this.state.refuseIfClosed();
    const { method, own, args } = request;
    if (own) return onConnection<unknown>(this.#database, (on) => (method === "sql.all" ? all : run)(on, own));
    if (method === "store.listen") return this.#listening.read(JSON.parse(args || "{}").after);
    return this.#database.perform(this.#database.check(request), purpose);
  }

  /** Calls here never join another's transaction. */
  whenFree(): undefined {}

  background<Output>(request: Request, signal?: AbortSignal): Promise<Output> {
    return new Promise((resolve, reject) => {
      const forget = onAbort(signal, () => reject(signal?.reason));
      timed<Output, Output>(this.state, request, () => this.#send(request, "background"))
        .then(resolve, reject)
        .finally(forget);
    });
  }

  transaction<T>(body: (port: Port<true>) => T | Promise<T>): Promise<T> {
    return transaction(this.#database, body);
  }

  into(tx: unknown): Port<true> {
    const { state } = this;
    const link = linkInto(tx);
    const send = (request: Request): Promise<unknown> => {
      state.refuseIfClosed();
      const place = link.isSure() ? Place.ForeignTransaction : Place.UnprovenTransaction;
      const operation = this.#database.check(request);
      return inSteps(operation, () => driveInside(link, this.#database.steps(operation, place)));
    };
    const call = async <T, Output = T>(build: () => Request, read?: (output: Output) => T): Promise<T> => {
      const request = build();
      return timed(state, request, () => send(request), read);
    };
    return { state, isRemote: true, isProvisional: true, call };
  }

  reserveForRenewals(): () => void {
    return this.#database.lender.keepOne();
  }

  async close(): Promise<void> {
    const { lockTimeout, stopGrace } = this.#database.settings;
    await this.#listening.close();
    // A call that nobody awaits must not be cut off by the end of the pool.
    await atMost(lockTimeout, Promise.allSettled(this.#calls));
    await this.#database.close();
    await atMost(stopGrace, Promise.allSettled(this.#ends.map((end) => end())));
  }
}
