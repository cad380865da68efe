#!/usr/bin/env node

// The package's `quaystore` command. It has only `dashboard`, with the options of the crate's.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, isIP } from "node:net";
import process from "node:process";
import { parseArgs } from "node:util";
import { handlerOn } from "../dashboard/handler.js";
import { forNode } from "../dashboard/node-adapter.js";
import { describe } from "../runtime/errors.js";
import { openDatabase } from "./database.js";

const HELP = `Serve the dashboard on a database, and print the address to open

Usage: quaystore dashboard --db <PATH_OR_URL> [OPTIONS]

  --db <PATH_OR_URL>   A SQLite file, a postgres:// URL, or keywords such as "host=db dbname=app" [env: QUAYSTORE_DB]
  --schema <NAME>      The Postgres schema that holds the tables [default: quaystore] [env: QUAYSTORE_SCHEMA]
  --pg-environment     Let PGHOST, PGPORT, PGDATABASE and PGUSER fill in what a URL leaves out
  --port <PORT>        The port to listen on [default: a free one]
  --listen <ADDRESS>   The IP address to listen on [default: 127.0.0.1]
  --allow-host <NAME>  A host name to answer to, beside localhost; it may be repeated
  --read-only          Refuse every change

The other commands are in the crate's quaystore.`;

const OPTIONS = {
  db: { type: "string", default: process.env.QUAYSTORE_DB ?? "" },
  schema: { type: "string", default: process.env.QUAYSTORE_SCHEMA || "quaystore" },
  "pg-environment": { type: "boolean", default: false },
  port: { type: "string", default: "0" },
  listen: { type: "string", default: "127.0.0.1" },
  "allow-host": { type: "string", multiple: true, default: [] as string[] },
  "read-only": { type: "boolean", default: false },
  help: { type: "boolean", short: "h", default: false },
} as const;

function exit(code: number, message: string): never {
  console.error(`error: ${message}`);
  process.exit(code);
}

/** No message repeats a value, since a URL that is out of place may hold a password. */
function readArguments() {
  const { values, positionals } = parseArgs({ options: OPTIONS, allowPositionals: true });
  if (values.help) return values;
  if (positionals.join(" ") !== "dashboard") throw new Error("use quaystore dashboard --db <path or URL>; see --help");
  if (!values.db) throw new Error("no database is named; pass --db <path or URL> or set QUAYSTORE_DB");
  if (values.db === ":memory:") throw new Error("a database in memory would end with this command; name a file");
  if (!/^\d{1,5}$/.test(values.port) || Number(values.port) > 65_535) throw new Error("--port must be from 0 to 65535");
  if (!isIP(values.listen)) throw new Error("--listen must be an IP address, such as 0.0.0.0");
  return values;
}

/** The host of a URL that reaches a server which listens on `address`. */
function hostOf(address: string): string {
  if (address === "0.0.0.0" || address === "::") return "localhost";
  return address.includes(":") ? `[${address}]` : address;
}

async function serve(given: ReturnType<typeof readArguments>): Promise<void> {
  const database = await openDatabase(given.db, { schema: given.schema, pgEnvironment: given["pg-environment"] });
  const guard = { token: randomUUID().replaceAll("-", ""), hosts: given["allow-host"] };
  const handler = handlerOn(database, { authorize: () => true, readOnly: given["read-only"] }, guard);
  const server = createServer(forNode(handler));
  await once(server.listen(Number(given.port), given.listen), "listening");
  const stopped = Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);

  const { address, port } = server.address() as AddressInfo;
  console.log(`http://${hostOf(address)}:${port}/?token=${guard.token}`);
  await stopped;
  server.close();
  await database.close();
  process.exit(0);
}

let given: ReturnType<typeof readArguments>;
try {
  given = readArguments();
} catch (error) {
  exit(2, describe(error));
}
if (given.help) console.log(HELP);
else await serve(given).catch((error) => exit(1, describe(error)));
