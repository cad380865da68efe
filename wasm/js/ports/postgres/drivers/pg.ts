// node-postgres.

import { listenSql } from "../../../generated/postgres.js";
import type { Connection, Ear, Link, Source, Table, Text } from "./driver.js";

interface Result {
  command: string | null;
  rowCount: number | null;
  fields: { name: string; dataTypeID: number }[];
  rows: Text[][];
}

/** The part of a `pg.Client` that we use. */
export interface PgClient {
  query(query: object | string): Promise<unknown>;
  connect(): Promise<unknown>;
  end(): Promise<void>;
  on(event: "error", listener: (error: unknown) => void): unknown;
  on(event: "notification", listener: (sent: { channel: string; payload?: string }) => void): unknown;
  off(event: "error", listener: () => void): unknown;
  unref?(): void;
  readonly readyForQuery?: boolean;
  getTransactionStatus?(): string | null;
}

interface PoolClient extends PgClient {
  release(destroy?: boolean): void;
}

/** The part of a `pg.Pool` that we use. */
export interface PgPool {
  readonly options: {
    max: number;
    password?: unknown;
    connectionTimeoutMillis?: number;
    onConnect?(client: PgClient): unknown;
  };
  readonly ending: boolean;
  readonly Client: new (options: object) => PgClient;
  connect(): Promise<PoolClient>;
  end(): Promise<void>;
  on(event: "error", listener: () => void): unknown;
  emit(event: "connect", client: PgClient): unknown;
}

const AS_SENT = { getTypeParser: () => String };

async function query(client: PgClient, text: string, values: Text[], name?: string): Promise<Result> {
  // The extended protocol, even with no values, so that the server refuses a second statement.
  const config = { text, values, name, rowMode: "array", types: AS_SENT, queryMode: "extended" };
  return (await client.query(config)) as Result;
}

export function pgLink(client: PgClient): Link {
  return { cell: async (sql, values, name) => (await query(client, sql, values, name)).rows[0]?.[0] };
}

class PgConnection implements Connection {
  isLost = false;
  readonly cell: Link["cell"];
  readonly #client: PoolClient;
  readonly #lose = (): void => {
    this.isLost = true;
  };

  constructor(client: PoolClient) {
    this.#client = client;
    this.cell = pgLink(client).cell;
    // The pool does not watch a client that is out, and an error that nobody listens for ends the process.
    client.on("error", this.#lose);
  }

  async script(text: string): Promise<Pick<Table, "command" | "count">> {
    const results = (await this.#client.query({ text, types: AS_SENT })) as Result | Result[];
    const last = Array.isArray(results) ? results.at(-1) : results;
    return { command: last?.command ?? "", count: last?.rowCount ?? 0 };
  }

  async table(sql: string, values: Text[]): Promise<Table> {
    const { command, rowCount, fields, rows } = await query(this.#client, sql, values);
    const columns = fields.map(({ name, dataTypeID }) => ({ name, type: dataTypeID }));
    return { command: command ?? "", count: rowCount ?? 0, columns, rows };
  }

  release(): void {
    this.#client.release(this.isLost);
    if (!this.isLost) this.#client.off("error", this.#lose);
  }
}

export function pgSource(pool: PgPool, connectTimeout: number, isBehindPooler = false): Source {
  const clientBesidePool = (): PgClient => {
    // The pool hides the password from a spread, and by default waits for a silent server for ever.
    const { password, connectionTimeoutMillis: own } = pool.options;
    return new pool.Client({ ...pool.options, password, connectionTimeoutMillis: own || connectTimeout });
  };
  return {
    size: pool.options.max,
    isInProcess: false,
    isBehindPooler,
    get hasEnded() {
      return pool.ending;
    },
    async take() {
      try {
        return new PgConnection(await pool.connect());
      } catch (error) {
        // The error has no code.
        if (Object(error).message === "timeout exceeded when trying to connect") return undefined;
        throw error;
      }
    },
    async openSpare() {
      const client = clientBesidePool();
      const close = (): void => void client.end().catch(() => {});
      const spare = new PgConnection(Object.assign(client, { release: close }));
      // An error may come while it closes.
      client.on("error", () => {});
      try {
        await client.connect();
        // The application's hooks may set a role.
        await pool.options.onConnect?.(client);
        pool.emit("connect", client);
        return spare;
      } catch (error) {
        close();
        throw error;
      }
    },
    listen: (channels, ear) => listenWith(clientBesidePool(), channels, ear),
  };
}

/** The client is beside the pool, which thus loses no connection for good. */
async function listenWith(client: PgClient, channels: string[], ear: Ear): Promise<() => Promise<void>> {
  // A server that has gone silent would never acknowledge it.
  const end = async (): Promise<void> => void client.end().catch(() => {});
  client.on("error", ear.lost);
  client.on("notification", ({ channel, payload = "" }) => ear.hear(channel, payload));
  try {
    await client.connect();
    await client.query(channels.map((channel) => listenSql(channel, true)).join("; "));
  } catch (error) {
    await end();
    throw error;
  }
  client.unref?.();
  return end;
}
