// The contract suite on each driver. Node 24 plays them all, and every other runtime a URL.

import assert from "node:assert/strict";
import process from "node:process";
import { test } from "node:test";
import * as api from "quaystore/postgres";
import { failuresOf, suite } from "../contract/suite.js";
import { drivers, hostOn } from "../support/drivers.js";
import { rowsText } from "../support/files.js";
import { freshDatabase, throughPooler } from "../support/postgres.js";
import { thisRuntime } from "../support/processes.js";

const kinds = { "a URL": (url) => ({ pool: url }) };
if (thisRuntime === "node24") {
  Object.assign(kinds, drivers);
  kinds.PgBouncer = (url) => ({ pool: `${throughPooler(url)}?pgbouncer=true`, options: { listen: url } });
}

const cases = suite(rowsText, { isRemote: true, isPostgres: true });
const chosen = cases.filter(({ name }) => name.includes(process.env.QUAYSTORE_ROW ?? ""));

for (const [kind, start] of Object.entries(kinds)) {
  test(`the contract holds on ${kind}`, { timeout: 900_000 }, async () => {
    const { pool, options, end } = start(await freshDatabase());
    const cleaner = await api.connect(pool, options);
    const failures = [];
    try {
      for (const one of chosen) {
        const host = hostOn(api, pool, options);
        failures.push(...(await failuresOf(host, [one])));
        await cleaner.run(`SET LOCAL client_min_messages = warning; DROP TABLE IF EXISTS orders, t;
          DROP SCHEMA IF EXISTS ${[...host.schemas.values(), "no_schema"].join(", ")} CASCADE`);
      }
    } finally {
      await cleaner.close();
      await end?.();
    }
    assert.deepEqual(failures, []);
  });
}
