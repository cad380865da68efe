// Each driver's pool, set up as awkwardly as an application may: with parsers and transforms of its own.

import { PGlite } from "@electric-sql/pglite";
import pg from "pg";
import postgres from "postgres";
import { freshName } from "./postgres.js";

const mangled = () => "mangled";

function ofPostgresJs(url, max = 10) {
  const text = { to: 25, from: [25, 20, 16], parse: mangled, serialize: mangled };
  const sql = postgres(url, {
    max,
    transform: { ...postgres.camel, value: mangled },
    types: { text },
    fetch_types: false,
  });
  return { pool: sql, end: () => sql.end({ timeout: 1 }), transaction: (body) => sql.begin(body) };
}

/** Each gives the `pool`, `end()`, and `transaction(body)`, which gives `body` the driver's own transaction. */
export const drivers = {
  pg(url, max = 10) {
    const pool = new pg.Pool({ connectionString: url, max, types: { getTypeParser: () => mangled } });
    pool.on("error", () => {});
    async function transaction(body) {
      const client = await pool.connect();
      try {
        await client.query("BEGIN");
        const result = await body(client);
        await client.query("COMMIT");
        return result;
      } catch (error) {
        await client.query("ROLLBACK");
        throw error;
      } finally {
        client.release();
      }
    }
    return { pool, end: () => pool.end(), transaction };
  },
  "postgres.js": ofPostgresJs,
  PGlite() {
    const db = new PGlite({ parsers: { 25: mangled, 20: mangled }, serializers: { 25: mangled } });
    return { pool: db, end: () => db.close(), transaction: (body) => db.transaction(body) };
  },
};

/** A host for the contract suite. Unless `schema` is given, each store gets a fresh one. */
export function hostOn(api, pool, { schema: shared, ...always } = {}) {
  const schemas = new Map();
  return {
    api,
    schemas,
    async open(options) {
      const schema = shared ?? freshName();
      const store = await api.connect(pool, { ...options, ...always, schema });
      schemas.set(store, schema);
      return store;
    },
  };
}
