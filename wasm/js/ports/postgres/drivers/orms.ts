// The transactions of ORMs. Each is reached by its shape, so that none of them is a dependency.

import { invalid } from "../../../runtime/errors.js";
import type { OrmTransaction } from "../../transaction.js";
import { hasMethods, type Inside, onlyCell, type Text } from "./driver.js";

/** What `within` gets from `fromDrizzle` and the like. @internal */
export class Wrapped implements OrmTransaction {
  declare readonly "~brand": "OrmTransaction";
  readonly orm: string;
  readonly link: Inside;

  constructor(orm: string, rows: (sql: string, values: Text[]) => Promise<unknown>) {
    this.orm = orm;
    // Drizzle goes on sending the statements of a transaction that has ended. The others refuse them.
    const isSure = (): boolean => orm !== "Drizzle";
    this.link = { isSure, cell: async (sql, values) => onlyCell(await rows(sql, values)) };
  }
}

function refuse(orm: string, where: string): never {
  throw invalid(`from${orm}() takes the transaction that ${where} gives its callback, and not the database itself`);
}

/** Lets `within` take the `tx` of Drizzle's `db.transaction`. */
export function fromDrizzle(tx: object): OrmTransaction {
  if (!hasMethods(tx, "execute", "rollback")) refuse("Drizzle", "db.transaction()");
  const { execute } = tx as { execute(query: object): Promise<{ rows?: unknown }> };
  return new Wrapped("Drizzle", async (sql, params) => {
    const query = { toQuery: () => ({ sql, params }) };
    try {
      const result = await execute.call(tx, { getSQL: () => query });
      return result.rows ?? result;
    } catch (error) {
      // Drizzle's own error quotes the values.
      throw Object(error).cause ?? error;
    }
  });
}

/** Lets `within` take the `trx` of Kysely's `db.transaction().execute`. */
export function fromKysely(trx: object): OrmTransaction {
  if (!Object(trx).isTransaction || !hasMethods(trx, "executeQuery")) refuse("Kysely", "db.transaction().execute()");
  const { executeQuery } = trx as { executeQuery(query: object): Promise<{ rows: unknown }> };
  return new Wrapped("Kysely", async (sql, parameters) => {
    const query = { kind: "RawNode", sqlFragments: [sql], parameters: [] };
    return (await executeQuery.call(trx, { sql, parameters, query, queryId: { queryId: "quaystore" } })).rows;
  });
}

/** Lets `within` take the `trx` of `knex.transaction`. */
export function fromKnex(trx: object): OrmTransaction {
  if (!Object(trx).isTransaction || !hasMethods(trx, "raw")) refuse("Knex", "knex.transaction()");
  const { raw } = trx as { raw(sql: string, values: Text[]): Promise<{ rows: unknown }> };
  return new Wrapped("Knex", async (sql, values) => {
    // Knex takes a `?` for each use of a value.
    const used: Text[] = [];
    const marked = sql.replace(/\$(\d+)/g, (_, number) => {
      used.push(values[Number(number) - 1] ?? null);
      return "?";
    });
    try {
      return (await raw.call(trx, marked, used)).rows;
    } catch (error) {
      // It puts the statement before the server's message. Ours all end alike.
      if (error instanceof Error) error.message = error.message.replace(/^.* FROM each_row - /s, "");
      throw error;
    }
  });
}

/** Lets `within` take the `tx` of Prisma's interactive `$transaction`. */
export function fromPrisma(tx: object): OrmTransaction {
  if (hasMethods(tx, "$connect") || !hasMethods(tx, "$queryRawUnsafe")) refuse("Prisma", "prisma.$transaction()");
  const prisma = tx as { $queryRawUnsafe(sql: string, ...values: Text[]): Promise<unknown> };
  return new Wrapped("Prisma", async (sql, values) => {
    try {
      return await prisma.$queryRawUnsafe(sql, ...values);
    } catch (cause) {
      // The server's code and message are in the driver adapter's error if there is one, and otherwise in `meta`.
      const meta = Object(Object(cause).meta);
      const { originalCode = meta.code, originalMessage = meta.message } = Object(meta.driverAdapterError?.cause);
      if (!originalCode) throw cause;
      throw Object.assign(new Error(originalMessage, { cause }), { code: originalCode, severity: "ERROR" });
    }
  });
}
