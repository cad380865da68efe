// Noticing an owner that has stopped answering. Safari suspends a tab without telling it, so it keeps its lock.

import { QuaystoreError } from "../../runtime/errors.js";
import { after } from "../../runtime/wait.js";

/** The limit is counted in parts, so that the time for which this tab was itself suspended counts as one at most. */
const PARTS = 10;

export class Silence {
  readonly #limit: number;
  readonly #isWaiting: () => boolean;
  readonly #giveUp: (error: Error) => void;
  #silentParts = 0;
  #cancel: (() => void) | undefined;

  /** Calls `giveUp` when nothing has been heard for `limit` ms, while `isWaiting`. */
  constructor(limit: number, isWaiting: () => boolean, giveUp: (error: Error) => void) {
    this.#limit = limit;
    this.#isWaiting = isWaiting;
    this.#giveUp = giveUp;
  }

  /** A request has been made. */
  expectAnswer(): void {
    this.#cancel ??= after(this.#limit / PARTS, () => this.#count());
  }

  /** An owner has answered, or has announced itself. */
  heard(): void {
    this.#silentParts = 0;
  }

  #count(): void {
    this.#cancel = undefined;
    if (!this.#isWaiting()) return;
    if (++this.#silentParts <= PARTS) {
      this.expectAnswer();
      return;
    }
    this.#silentParts = 0;
    const why = "it may be suspended, so bring it to the front or close it. The call may yet commit";
    this.#giveUp(
      new QuaystoreError("Database", `the tab that owns the database has not answered for ${this.#limit} ms; ${why}`),
    );
  }

  end(): void {
    this.#cancel?.();
  }
}
