// A pool of our own, made with node-postgres from a connection string as the core reads it.

import { Server } from "../../../generated/postgres.js";
import { invalid } from "../../../runtime/errors.js";
import type { StoreState } from "../../../runtime/store-state.js";
import type { PostgresSettings } from "../settings.js";
import { type Address, type Sockets, tlsOptions } from "./address.js";
import type { Source } from "./driver.js";
import { type PgPool, pgSource } from "./pg.js";
import { type ClientClass, Routes } from "./routes.js";

interface Pg {
  Pool: new (options: object) => PgPool;
  Client: ClientClass;
}

/** Gives a pool that has not connected yet, and the function that ends it. */
export async function sourceAt(
  location: string,
  sockets: Sockets | undefined,
  state: StoreState,
): Promise<[Source, end: () => Promise<void>]> {
  if (!sockets) throw invalid("a browser cannot reach a Postgres URL; pass a PGlite");
  const server = new Server(location, (state.settings as PostgresSettings).pgEnvironment, sockets.environment);
  const address: Address = server.address();
  for (const warning of address.warnings) state.report(warning);
  const { Pool, Client } = (await sockets.importPg()) as Pg;
  const routes = new Routes(Client, server, address, await tlsOptions(address, sockets), sockets);
  const pool = new Pool({
    Client: routes.Client,
    allowExitOnIdle: sockets.hasProcess,
  });
  // The pool drops an idle connection that fails, and the next call makes a new one.
  pool.on("error", () => {});
  const { isBehindPooler, connectTimeoutMs, hosts } = address;
  const connectTimeout = connectTimeoutMs * hosts.length;
  const source = pgSource(pool, { connectTimeout, isBehindPooler, connecting: (connect) => routes.following(connect) });
  return [source, () => pool.end()];
}
