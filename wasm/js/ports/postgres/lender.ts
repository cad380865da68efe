// Sharing a pool with the application, whose handlers may take all of it.
//
// While anything needs heartbeats, one connection is kept out of the pool for the store's own operations.

import { noConnectionCameFree } from "../../generated/postgres.js";
import { invalid } from "../../runtime/errors.js";
import { after } from "../../runtime/wait.js";
import type { Connection, Source } from "./drivers/driver.js";
import { fromDriver, poolHasEnded } from "./failures.js";

/**
 * What a connection is for. Background work gets the kept one first, and a call gets it if the pool is slow. The user's
 * own SQL never does, since it may run for long.
 */
export type Purpose = "background" | "call" | "ownSql";

/** How long to wait in all, and how long for the pool alone. */
export interface Patience {
  lockTimeout: number;
  spareAfter: number;
}

interface Waiter {
  settle(outcome: Connection | Error): void;
}

function first<T>(set: Set<T>): T | undefined {
  return set.values().next().value;
}

/** There is one for each pool, however many stores are on it. */
export class Lender {
  readonly source: Source;
  /** All who wait for a connection, oldest first. */
  readonly #waiters = new Set<Waiter>();
  /** Those of them who may have the kept one, by rank. */
  readonly #urgent = new Set<Waiter>();
  readonly #overdue = new Set<Waiter>();
  /** How many requests the pool has of ours. It cannot take one back, so they are kept few. */
  #asked = 0;
  #keepers = 0;
  #kept: Connection | undefined;
  #isKeptLent = false;
  #freeTurns: number;
  readonly #waitingForTurn = new Set<() => void>();

  constructor(source: Source) {
    this.source = source;
    // One is left for heartbeats, and one for a query that a transaction's body makes on the pool.
    this.#freeTurns = Math.max(1, source.size - 2);
  }

  take(purpose: Purpose, { lockTimeout, spareAfter }: Patience): Promise<Connection> {
    return new Promise((resolve, reject) => {
      if (this.source.hasEnded) return reject(poolHasEnded());
      const waiter: Waiter = {
        settle: (outcome) => {
          cancel();
          for (const set of [this.#waiters, this.#urgent, this.#overdue]) set.delete(waiter);
          if (outcome instanceof Error) reject(outcome);
          else resolve(outcome);
        },
      };
      const giveUp = (): void => waiter.settle(this.source.hasEnded ? poolHasEnded() : noConnectionCameFree());
      const turnToKept = (): void => {
        cancel = after(lockTimeout - spareAfter, giveUp);
        this.#overdue.add(waiter);
        this.#serve();
      };
      // A pool that is ended may never answer, and background work must not then hold the process.
      let cancel =
        purpose === "call" ? after(spareAfter, turnToKept) : after(lockTimeout, giveUp, purpose === "background");
      this.#waiters.add(waiter);
      if (purpose === "background") this.#urgent.add(waiter);
      this.#serve();
    });
  }

  giveBack(connection: Connection): Promise<void> | void {
    if (connection === this.#kept) this.#isKeptLent = false;
    else if (this.#keepers > 0 && !this.#kept) this.#kept = connection;
    else return connection.release();
    this.#serve();
  }

  /** Has a connection kept, from the next that is given back, until the function that this gives is called. */
  keepOne(): () => void {
    if (this.source.isInProcess) return () => {};
    if (this.source.size < 2) {
      throw invalid(
        "a pool of one connection cannot run workers, runOnce or withLock, since a handler that used it would hold up " +
          "the heartbeats; give the pool at least two",
      );
    }
    this.#keepers++;
    return () => {
      this.#keepers--;
      this.#serve();
    };
  }

  /** Waits until another transaction may begin, and gives the function to call when it has ended. */
  turnForTransaction(lockTimeout: number): Promise<() => void> {
    const pass = (): void => {
      const next = first(this.#waitingForTurn);
      if (next) next();
      else this.#freeTurns++;
    };
    if (this.#freeTurns > 0) {
      this.#freeTurns--;
      return Promise.resolve(pass);
    }
    return new Promise((resolve, reject) => {
      const begin = (): void => {
        cancel();
        this.#waitingForTurn.delete(begin);
        resolve(pass);
      };
      const cancel = after(lockTimeout, () => {
        this.#waitingForTurn.delete(begin);
        reject(noConnectionCameFree());
      });
      this.#waitingForTurn.add(begin);
    });
  }

  #serve(): void {
    if (this.#kept && !this.#isKeptLent) this.#useKept(this.#kept);
    while (this.#asked < Math.min(this.#waiters.size, this.source.size)) void this.#ask();
  }

  #useKept(kept: Connection): void {
    if (kept.isLost || this.#keepers === 0) {
      this.#kept = undefined;
      void kept.release();
      return;
    }
    const waiter = first(this.#urgent) ?? first(this.#overdue);
    this.#isKeptLent = waiter !== undefined;
    waiter?.settle(kept);
  }

  async #ask(): Promise<void> {
    this.#asked++;
    const outcome = await this.source
      .take()
      .catch((error) => (this.source.hasEnded ? poolHasEnded() : fromDriver(error)));
    this.#asked--;
    const waiter = first(this.#urgent) ?? first(this.#waiters);
    if (outcome && waiter) waiter.settle(outcome);
    else if (outcome && !(outcome instanceof Error)) void this.giveBack(outcome);
    this.#serve();
  }
}
