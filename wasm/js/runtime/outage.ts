// Letting a wait outlast a database that fails for a while.

import { afterFailures } from "../generated/quaystore.js";
import { hasCode, lasting, QuaystoreError } from "./errors.js";
import type { StoreState } from "./store-state.js";

/** The failures that one wait has met since the database last answered. */
export class Outage {
  readonly #state: StoreState;
  #failures = 0;
  #latest: QuaystoreError | undefined;

  constructor(state: StoreState) {
    this.#state = state;
  }

  /** Reports a failure and gives how long to pause. It throws the failure if trying again cannot help. */
  survive(during: string, error: unknown): number {
    if (!(hasCode(error, "Database") || hasCode(error, "Busy")) || lasting.has(error)) throw error;
    this.#state.survived(during, error);
    this.#latest = error;
    return afterFailures(++this.#failures);
  }

  end(): void {
    this.#failures = 0;
    this.#latest = undefined;
  }

  /** The error for the wait running out now. It is `usual`, unless the database is failing. */
  timeout(usual: unknown): unknown {
    if (!this.#latest) return usual;
    const message = `the wait ran out while the database was failing: ${this.#latest.message}`;
    return new QuaystoreError("Timeout", message, { cause: this.#latest });
  }
}
