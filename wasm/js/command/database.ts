// The command's way to its database.

import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Store } from "../api/store.js";
import { BRIDGE, type Bridge, VISITING } from "../runtime/bridge.js";
import { hasCode } from "../runtime/errors.js";

/** How long a file is left alone between two visits, so that an application which waits for it gets it. */
const BETWEEN_VISITS = 30;

/** A database that the dashboard can ask. */
export interface Database extends Bridge {
  close(): Promise<void>;
}

async function onPostgres(url: string, options: { schema?: string; pgEnvironment?: boolean }): Promise<Database> {
  const { connect } = await import("../hosts/postgres-node.js");
  const store = await connect(url, { ...options, migrate: false, listen: false });
  return { ...store[BRIDGE](), close: () => store.close() };
}

/** The file is open only while a request is answered. */
async function onFile(path: string): Promise<Database> {
  const { open } = await import("../hosts/node.js");
  let last: Promise<unknown> = Promise.resolve();
  function visit<T>(use: (store: Store) => Promise<T> | undefined): Promise<T | undefined> {
    const next = last.then(async () => {
      const store = await open(path, { [VISITING]: true });
      try {
        return await use(store);
      } finally {
        await store.close();
      }
    });
    last = next.catch(() => {}).then(() => sleep(BETWEEN_VISITS));
    return next;
  }

  // The rules of HTTP need a store, but no file.
  const rules = (await open(":memory:"))[BRIDGE]();
  await visit(() => undefined).catch((error) => {
    throw hasCode(error, "Locked") ? new Error(rules.failure(error.code, error.message).message) : error;
  });
  return {
    ...rules,
    ask: (...request) => visit((store) => store[BRIDGE]().ask(...request)) as ReturnType<Bridge["ask"]>,
    close: async () => void (await last),
  };
}

/** Opens a database that exists. It creates and migrates nothing. */
export async function openDatabase(
  location: string,
  options: { schema?: string; pgEnvironment?: boolean },
): Promise<Database> {
  const isPostgres = /^\s*postgres(ql)?:\/\//i.test(location) || (location.includes("=") && !existsSync(location));
  return isPostgres ? onPostgres(location, options) : onFile(location);
}
