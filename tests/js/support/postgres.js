// Databases on the test server, and each driver's pool on them.

import process from "node:process";
import { after } from "node:test";
import pg from "pg";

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
