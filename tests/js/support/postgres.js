// Databases on the test server, and each driver's pool on them.

import path from "node:path";
import process from "node:process";
import { after } from "node:test";
import pg from "pg";
import { until } from "../contract/expect.js";
import { repository } from "./files.js";
import { Child, run, runtimes, rustActor } from "./processes.js";

export const serverUrl = process.env.QUAYSTORE_TEST_POSTGRES;
export const poolerUrl = process.env.QUAYSTORE_TEST_PGBOUNCER;

export const freshName = () => `t${crypto.randomUUID().replaceAll("-", "")}`;

/** Runs SQL on a connection of its own, and gives the rows. */
export async function query(url, sql, values) {
  if (!url) throw new Error("there is no test server; run this under tests/tools/postgres with");
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(sql, values).finally(() => client.end())).rows;
}

/** `url` with some of its parts replaced. */
export const changed = (url, parts) => Object.assign(new URL(url), parts).href;

const created = [];

/** Gives the URL of an empty database, which lasts until the tests of this file have ended. */
export async function freshDatabase() {
  const name = freshName();
  await query(serverUrl, `CREATE DATABASE ${name}`);
  created.push(name);
  return changed(serverUrl, { pathname: name });
}

after(
  async () => {
    for (const name of created) await query(serverUrl, `DROP DATABASE ${name} WITH (FORCE)`);
  },
  { timeout: 60_000 },
);

/** The same database, through PgBouncer. */
export const throughPooler = (url) => changed(poolerUrl, { pathname: new URL(url).pathname });

/** Runs `tests/tools/postgres`, and gives the words that it printed. */
export const postgresTool = (...args) => run([path.join(repository, "tests/tools/postgres"), ...args]).split(" ");

/** A server that lasts as long as the test. `verb` is `create` or `standby`. */
export function ownServer(t, verb = "create", ...args) {
  const [folder, url] = postgresTool(verb, ...args);
  t.after(() => postgresTool("remove", folder));
  return { folder, url, port: new URL(url).port };
}

/** A process in each language, and the command that opens its store. */
export const languages = {
  rust: { command: [rustActor], open: "open" },
  js: { command: [...runtimes.node24, path.join(repository, "tests/js/actors/actor.js")], open: "open postgres" },
};

/** Starts an actor on `location`, and gives it with what it answered when told to open its store. */
export async function actorAt(language, location, options) {
  const child = new Child([...languages[language].command, location], options);
  return [child, await child.ask(languages[language].open)];
}

/** Ends the other sessions of the database at `url` that meet `condition`, and waits until they are gone. */
export async function endSessions(url, condition) {
  const others = `datname = current_database() AND pid <> pg_backend_pid() AND ${condition}`;
  const ended = await query(url, `SELECT pid, pg_terminate_backend(pid) FROM pg_stat_activity WHERE ${others}`);
  const left = "SELECT FROM pg_stat_activity WHERE pid = ANY($1)";
  await until(async () => (await query(url, left, [ended.map(({ pid }) => pid)])).length === 0);
}
