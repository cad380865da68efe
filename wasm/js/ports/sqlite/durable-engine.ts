// The engine of a Durable Object, whose tables `deleteAll()` may take away at any time.
//
// An object with no data ceases to exist, and is not billed. So the tables come back only for a request that would
// store something. Any other, such as a read or the ack of a job that is gone, is answered by an empty database.

import type { Caller, Reply, Request } from "../../runtime/request.js";
import { BundledDriver } from "./drivers/bundled.js";
import type { DurableObjectDriver } from "./drivers/durable-object.js";
import { Engine, type Hooks } from "./engine.js";

export class DurableEngine extends Engine {
  readonly #storage: DurableObjectDriver;
  #isInstalling = false;

  constructor(driver: DurableObjectDriver) {
    super(driver);
    this.#storage = driver;
  }

  override perform(request: Request, caller?: Caller, hooks?: Hooks): Reply {
    const needsTables = request.own?.sql.toLowerCase().includes("quaystore_") ?? true;
    if (this.#isInstalling || !needsTables || !this.#storage.hasLostTables())
      return super.perform(request, caller, hooks);
    const reply = request.own ? undefined : unlessItWrites(request, caller);
    if (reply) return reply;
    this.#installAgain();
    return super.perform(request, caller, hooks);
  }

  #installAgain(): void {
    this.#isInstalling = true;
    try {
      this.driver.atomically(() => {
        this.install();
        this.#storage.restoreLastIds();
      });
    } finally {
      this.#isInstalling = false;
    }
  }
}

/** It is kept for as long as it stays empty. */
let empty: Engine | undefined;

function unlessItWrites(request: Request, caller?: Caller): Reply | undefined {
  if (!empty) {
    empty = new Engine(new BundledDriver());
    empty.install();
  }
  const before = empty.totalChanges();
  const reply = empty.perform(request, caller);
  if (empty.totalChanges() === before && request.method !== "store.install") return reply;
  empty.close();
  empty = undefined;
  return undefined;
}
