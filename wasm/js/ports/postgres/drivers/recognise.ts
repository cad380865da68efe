// Telling which driver an object is of, by its shape.

import { invalid } from "../../../runtime/errors.js";
import type { PostgresSettings } from "../settings.js";
import { hasMethods, type Inside, type Source } from "./driver.js";
import { Wrapped } from "./orms.js";
import { type PgClient, type PgPool, pgLink, pgSource } from "./pg.js";
import { type Pglite, type PgliteTransaction, pgliteLink, pgliteSource } from "./pglite.js";
import { type Sql, type SqlPool, sqlLink, sqlSource } from "./postgres-js.js";

function isPgPool(value: unknown): value is PgPool {
  return hasMethods(value, "connect", "query") && "totalCount" in Object(value);
}

function isSqlPool(value: unknown): value is SqlPool {
  return hasMethods(value, "unsafe", "reserve", "listen");
}

function isPglite(value: unknown): value is Pglite {
  return hasMethods(value, "exec", "transaction", "onNotification");
}

export function sourceOf(pool: unknown, { connectTimeout, rollback }: PostgresSettings): Source {
  if (isPgPool(pool)) return pgSource(pool, { connectTimeout });
  if (isSqlPool(pool)) return sqlSource(pool, rollback);
  if (isPglite(pool)) return pgliteSource(pool);
  throw invalid(
    "connect() takes a pg.Pool, a postgres.js sql, a PGlite or a postgres:// URL; a single pg.Client will not do, " +
      "and for an ORM, pass the pool that is under it",
  );
}

/** The way into a transaction of the caller's driver or ORM. */
export function linkInto(tx: unknown): Inside {
  if (tx instanceof Wrapped) return tx.link;
  if (isPgPool(tx)) throw notATransaction("a client from pool.connect() on which you have run BEGIN");
  if (isSqlPool(tx)) throw notATransaction("the sql that sql.begin() gives its callback");
  if (isPglite(tx)) throw notATransaction("the tx that db.transaction() gives its callback");
  // Version 3, which has no `batch`, does not refuse the statements of a transaction that has ended.
  if (hasMethods(tx, "unsafe", "savepoint")) return { ...sqlLink(tx as Sql), isSure: () => hasMethods(tx, "batch") };
  if (hasMethods(tx, "query", "exec", "rollback"))
    return { ...pgliteLink(tx as PgliteTransaction), isSure: () => true };
  if (hasMethods(tx, "query", "escapeLiteral")) return insideTransaction(tx as PgClient);
  throw invalid(
    "within() takes a transaction of this store, pg, postgres.js or PGlite; wrap an ORM's in fromDrizzle(), " +
      "fromKysely(), fromKnex() or fromPrisma()",
  );
}

function notATransaction(instead: string): Error {
  return invalid(`within() needs a transaction, and this is a whole pool or database; pass ${instead}`);
}

function insideTransaction(client: PgClient): Inside {
  return {
    ...pgLink(client),
    isSure() {
      // A query that is under way may be a BEGIN or a ROLLBACK. Older versions do not tell the status.
      const status = client.readyForQuery && client.getTransactionStatus?.();
      if (status !== "I") return Boolean(status);
      throw invalid('the client is in no transaction; await client.query("BEGIN") first, and each call before COMMIT');
    },
  };
}
