/// <reference lib="esnext.disposable" preserve="true" />

// `quaystore/browser`: one database for all of an origin's tabs.

import { Store } from "../api/store.js";
import { checkName } from "../generated/quaystore.js";
import { TabPort } from "../ports/tabs/tab-port.js";
import { nameText } from "../runtime/encode.js";
import { invalid, QuaystoreError } from "../runtime/errors.js";
import { fetchModule } from "../runtime/fetch-module.js";
import { type StoreOptions, StoreState } from "../runtime/store-state.js";

export { ManualClock } from "../runtime/clock.js";
export { PermanentError, QuaystoreError } from "../runtime/errors.js";
export type * from "../types.js";
export { StepError } from "../workflow/step-error.js";

/** The options of `connect`. `durability` and `transactionTimeout` apply while this tab is the owner. */
export interface ConnectOptions extends StoreOptions {
  /** What a commit survives: a crash of the browser (the default), or with `full`, a power cut too. */
  durability?: "normal" | "full";
  /** How long a transaction may stand idle before it is rolled back. The default is 10,000. */
  transactionTimeout?: number;
  /** How long the owner may stay silent, beyond `lockTimeout`, before the calls that wait for it fail. Default 60,000. */
  queryTimeout?: number;
}

/**
 * Connects to the database `name` in the origin's private file system. Any number of tabs may: one of them keeps it
 * open in a worker, and another takes over when that one closes or freezes. Each call gives a promise.
 */
export async function connect(name: string, options?: ConnectOptions): Promise<Store<true>> {
  if (name === ":memory:") throw invalid('tabs cannot share memory; use open(":memory:") from "quaystore"');
  if (!globalThis.navigator?.locks || !navigator.storage?.getDirectory || typeof Worker === "undefined") {
    throw new QuaystoreError(
      "Database",
      "there is no OPFS or no Web Locks here; connect() needs a browser page on HTTPS or localhost",
    );
  }
  await fetchModule();
  checkName("database name", nameText("database name", name));
  const state = new StoreState("connect", options);
  const port = new TabPort(state, name);
  try {
    await port.join();
    return new Store(port);
  } catch (error) {
    state.end();
    await port.close();
    throw error;
  }
}
