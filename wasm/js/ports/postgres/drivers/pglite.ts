// PGlite: Postgres in this process, with one connection.

import { listenSql } from "../../../generated/postgres.js";
import type { Connection, Link, Listen, Source, Table, Text } from "./driver.js";

interface Result {
  command?: string;
  rowCount?: number;
  fields: { name: string; dataTypeID: number }[];
  rows: Text[][];
}

/** The part of a PGlite transaction that we use. */
export interface PgliteTransaction {
  query(sql: string, values: Text[], options: object): Promise<Result>;
  exec(sql: string): Promise<Result[]>;
}

/** The part of a PGlite that we use. */
export interface Pglite extends PgliteTransaction {
  readonly closed: boolean;
  readonly parsers?: object;
  transaction(body: (tx: PgliteTransaction) => Promise<void>): Promise<void>;
  onNotification(hear: (channel: string, message: string) => void): () => void;
}

const TEXT = 25;
const ONLY_TEXT = { rowMode: "array", parsers: { [TEXT]: String }, serializers: { [TEXT]: String } };

export function pgliteLink(tx: PgliteTransaction): Link {
  return { cell: async (sql, values) => (await tx.query(sql, values, ONLY_TEXT)).rows[0]?.[0] };
}

function summary(result: Result | undefined): Pick<Table, "command" | "count"> {
  return { command: result?.command ?? "", count: result?.rowCount ?? 0 };
}

function connectionOf(db: Pglite, tx: PgliteTransaction, release: () => Promise<void>): Connection {
  return {
    ...pgliteLink(tx),
    isLost: false,
    script: async (sql) => summary((await tx.exec(sql)).at(-1)),
    async table(sql, values) {
      const asSent = Object.fromEntries(Object.keys(db.parsers ?? {}).map((type) => [type, String]));
      const result = await tx.query(sql, values, { rowMode: "array", parsers: asSent, serializers: asSent });
      const columns = result.fields.map(({ name, dataTypeID }) => ({ name, type: dataTypeID }));
      return { ...summary(result), columns, rows: result.rows };
    },
    release,
  };
}

/**
 * PGlite keeps the application's own queries out only while the callback of `db.transaction` runs. So we commit that
 * transaction at once, and stay in its callback until the connection is released.
 */
function take(db: Pglite): Promise<Connection> {
  return new Promise((taken, failed) => {
    const held: Promise<void> = db.transaction(async (tx) => {
      await tx.exec("COMMIT");
      await new Promise<void>((leaveCallback) => {
        const release = (): Promise<void> => {
          leaveCallback();
          // PGlite writes to its storage once the callback has ended.
          return held.catch(() => {});
        };
        taken(connectionOf(db, tx, release));
      });
    });
    held.catch(failed);
  });
}

/** All stores share the one session, so a channel is left only by its last listener. */
function listener(db: Pglite): Listen {
  const counts = new Map<string, number>();
  const count = (channel: string, change: number): number => {
    const total = (counts.get(channel) ?? 0) + change;
    if (total > 0) counts.set(channel, total);
    else counts.delete(channel);
    return total;
  };
  return async (channels, ear) => {
    await db.exec(channels.map((channel) => listenSql(channel, true)).join("; "));
    for (const channel of channels) count(channel, 1);
    const forget = db.onNotification(ear.hear);
    return async () => {
      forget();
      const left = channels.filter((channel) => count(channel, -1) === 0);
      await db.exec(left.map((channel) => listenSql(channel, false)).join("; ")).catch(() => {});
    };
  };
}

export function pgliteSource(db: Pglite): Source {
  return {
    size: 1,
    isInProcess: true,
    isBehindPooler: false,
    get hasEnded() {
      return db.closed;
    },
    take: () => take(db),
    listen: listener(db),
  };
}
