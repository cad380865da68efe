// Sharing a pool with the application, whose handlers may take all of it.
//
// While anything needs heartbeats, one connection is kept out of the pool for the store's own operations. If that
// is lost or held up, and the pool has no other, a spare is opened beside the pool.

import { noConnectionCameFree } from "../../generated/postgres.js";
import { invalid } from "../../runtime/errors.js";
import { after } from "../../runtime/wait.js";
import type { Connection, Source } from "./drivers/driver.js";
import { fromDriver, poolHasEnded } from "./failures.js";
import { Permits } from "./permits.js";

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

/** Opening a connection is put off for this many times as long as turning to one that is open. */
const SPARE_IS_DEARER = 5;

function first<T>(set: Set<T>): T | undefined {
  return set.values().next().value;
}

/** There is one for each pool, however many stores are on it. */
export class Lender {
  readonly source: Source;
  readonly transactions: Permits;
  /** All who wait for a connection, oldest first. */
  readonly #waiters = new Set<Waiter>();
  /** Those of them who may have the kept one, by rank. */
  readonly #urgent = new Set<Waiter>();
  readonly #overdue = new Set<Waiter>();
  /** Those who have waited for long enough to open the spare. */
  readonly #late = new Set<Waiter>();
  /** How many requests the pool has of ours. It cannot take one back, so they are kept few. */
  #asked = 0;
  #keepers = 0;
  #kept: Connection | undefined;
  #isKeptLent = false;
  #spare: Connection | undefined;
  #isSpareBusy = false;

  constructor(source: Source) {
    this.source = source;
    // One is left for heartbeats, and one for a query that a transaction's body makes on the pool.
    this.transactions = new Permits(Math.max(1, source.size - 2));
  }

  take(purpose: Purpose, { lockTimeout, spareAfter }: Patience): Promise<Connection> {
    return new Promise((resolve, reject) => {
      if (this.source.hasEnded) {
        // The end of the pool waits for the kept connection.
        this.#serve();
        return reject(poolHasEnded());
      }
      const waiter: Waiter = {
        settle: (outcome) => {
          cancel();
          for (const set of [this.#waiters, this.#urgent, this.#overdue, this.#late]) set.delete(waiter);
          if (outcome instanceof Error) reject(outcome);
          else resolve(outcome);
        },
      };
      const giveUp = (): void => waiter.settle(this.source.hasEnded ? poolHasEnded() : noConnectionCameFree());
      const isBackground = purpose === "background";
      let cancel: () => void;
      let waited = 0;
      const at = (time: number, next: () => void): void => {
        const until = Math.min(time, lockTimeout);
        // A pool that is ended may never answer, and background work must not then hold the process.
        cancel = after(until - waited, next, isBackground);
        waited = until;
      };
      const becomeLate = (): void => {
        at(lockTimeout, giveUp);
        this.#late.add(waiter);
        this.#serve();
      };
      const becomeOverdue = (): void => {
        at(SPARE_IS_DEARER * spareAfter, becomeLate);
        this.#overdue.add(waiter);
        this.#serve();
      };
      if (isBackground) at(SPARE_IS_DEARER * spareAfter, becomeLate);
      else if (purpose === "call") at(spareAfter, becomeOverdue);
      else at(lockTimeout, giveUp);
      this.#waiters.add(waiter);
      if (isBackground) this.#urgent.add(waiter);
      this.#serve();
    });
  }

  giveBack(connection: Connection): Promise<void> | void {
    if (connection === this.#kept) this.#isKeptLent = false;
    else if (connection === this.#spare) this.#isSpareBusy = false;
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

  #serve(): void {
    if (this.#kept && !this.#isKeptLent) this.#useKept(this.#kept);
    if (!this.#isSpareBusy) this.#useSpare();
    while (this.#asked < Math.min(this.#waiters.size, this.source.size)) void this.#ask();
  }

  #useKept(kept: Connection): void {
    if (kept.isLost || this.#keepers === 0 || this.source.hasEnded) {
      this.#kept = undefined;
      void kept.release();
      return;
    }
    const waiter = first(this.#urgent) ?? first(this.#overdue);
    this.#isKeptLent = waiter !== undefined;
    waiter?.settle(kept);
  }

  #useSpare(): void {
    // While there is a kept connection, calls wait for that, so that one of the two is left for heartbeats.
    const waiter = first(this.#urgent) ?? (this.#kept ? undefined : first(this.#overdue));
    const isNeeded = this.#keepers > 0 && !this.source.hasEnded && (waiter !== undefined || !this.#kept);
    if (this.#spare && (this.#spare.isLost || !isNeeded)) {
      void this.#spare.release();
      this.#spare = undefined;
    }
    if (!isNeeded || !waiter) return;
    if (this.#spare) {
      this.#isSpareBusy = true;
      waiter.settle(this.#spare);
    } else if (this.#late.size > 0 && this.source.openSpare) {
      void this.#openSpare(this.source.openSpare());
    }
  }

  async #openSpare(opening: Promise<Connection>): Promise<void> {
    this.#isSpareBusy = true;
    // If it fails, those who are late go on waiting for the pool.
    this.#spare = await opening.catch(() => void this.#late.clear());
    this.#isSpareBusy = false;
    this.#serve();
  }

  async #ask(): Promise<void> {
    this.#asked++;
    const outcome = await this.source
      .take()
      .catch((error) => (this.source.hasEnded ? poolHasEnded() : fromDriver(error)));
    this.#asked--;
    const waiter = first(this.#waiters);
    if (outcome && waiter) waiter.settle(outcome);
    else if (outcome && !(outcome instanceof Error)) void this.giveBack(outcome);
    this.#serve();
  }
}
