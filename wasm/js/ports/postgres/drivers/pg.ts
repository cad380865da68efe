// node-postgres.

import { isReadOnly, listenSql, PoolerProbe } from "../../../generated/postgres.js";
import { reading } from "../failures.js";
import type { Connection, Ear, Link, Listen, Source, Table, Text } from "./driver.js";

interface Result {
  command: string | null;
  rowCount: number | null;
  fields: { name: string; dataTypeID: number }[];
  rows: Text[][];
}

/** The part of a `pg.Client` that we use. */
export interface PgClient {
  query(query: object | string): Promise<unknown>;
  connect(done?: (error?: unknown) => void): Promise<unknown>;
  end(): Promise<void>;
  on(event: "error", listener: (error: unknown) => void): unknown;
  on(event: "notification", listener: (sent: { channel: string; payload?: string }) => void): unknown;
  off(event: "error", listener: () => void): unknown;
  unref?(): void;
  getStartupConf?(): { application_name?: string };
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
  readonly #client: PoolClient;
  readonly #lose = (): void => {
    this.isLost = true;
  };

  constructor(client: PoolClient) {
    this.#client = client;
    // The pool does not watch a client that is out, and an error that nobody listens for ends the process.
    client.on("error", this.#lose);
  }

  /** After a failover its server may be a standby, and a new connection may find the primary. */
  readonly #loseIfReadOnly = (error: unknown): never => {
    const [sqlState] = reading(error);
    this.isLost ||= isReadOnly(sqlState);
    throw error;
  };

  async cell(sql: string, values: Text[], name?: string): Promise<unknown> {
    return (await query(this.#client, sql, values, name).catch(this.#loseIfReadOnly)).rows[0]?.[0];
  }

  async script(text: string): Promise<Pick<Table, "command" | "count">> {
    const sent = this.#client.query({ text, types: AS_SENT });
    const results = (await sent.catch(this.#loseIfReadOnly)) as Result | Result[];
    const last = Array.isArray(results) ? results.at(-1) : results;
    return { command: last?.command ?? "", count: last?.rowCount ?? 0 };
  }

  async table(sql: string, values: Text[]): Promise<Table> {
    const { command, rowCount, fields, rows } = await query(this.#client, sql, values).catch(this.#loseIfReadOnly);
    const columns = fields.map(({ name, dataTypeID }) => ({ name, type: dataTypeID }));
    return { command: command ?? "", count: rowCount ?? 0, columns, rows };
  }

  release(): void {
    this.#client.release(this.isLost);
    if (!this.isLost) this.#client.off("error", this.#lose);
  }
}

interface Reach {
  connectTimeout: number;
  isBehindPooler?: boolean;
  /** Goes round each making of a connection, and may repeat it. */
  connecting?<T>(connect: () => Promise<T>): Promise<T>;
}

/** Ends a connection without waiting, since a server that has gone silent would never acknowledge the end. */
export function hangUp(client: PgClient): void {
  client.end().catch(() => {});
}

export function pgSource(pool: PgPool, reach: Reach): Source {
  const { connectTimeout, isBehindPooler = false, connecting = (connect) => connect() } = reach;
  const connectBesidePool = (): Promise<PgClient> =>
    connecting(async () => {
      // The pool hides the password from a spread, and by default waits for a silent server for ever.
      const { password, connectionTimeoutMillis: own } = pool.options;
      const client = new pool.Client({
        fallback_application_name: "quaystore",
        ...pool.options,
        password,
        connectionTimeoutMillis: own || connectTimeout,
      });
      // An error may come while it closes.
      client.on("error", () => {});
      try {
        await client.connect();
        return client;
      } catch (error) {
        hangUp(client);
        throw error;
      }
    });
  return {
    size: pool.options.max,
    isInProcess: false,
    isBehindPooler,
    connectTimeout,
    get hasEnded() {
      return pool.ending;
    },
    async take() {
      try {
        return new PgConnection(await connecting(() => pool.connect()));
      } catch (error) {
        // The error has no code.
        if (Object(error).message === "timeout exceeded when trying to connect") return undefined;
        throw error;
      }
    },
    async openSpare() {
      const client = await connectBesidePool();
      const spare = new PgConnection(Object.assign(client, { release: () => hangUp(client) }));
      try {
        // The application's hooks may set a role.
        await pool.options.onConnect?.(client);
        pool.emit("connect", client);
        return spare;
      } catch (error) {
        hangUp(client);
        throw error;
      }
    },
    listen: (channels, ear) => listenWith(connectBesidePool, channels, ear),
  };
}

/** The client is beside the pool, which thus loses no connection for good. */
async function listenWith(connect: () => Promise<PgClient>, channels: string[], ear: Ear): ReturnType<Listen> {
  const client = await connect();
  client.on("error", ear.lost);
  client.on("notification", ({ channel, payload = "" }) => ear.hear(channel, payload));
  try {
    // Behind a transaction pooler, a LISTEN would stay on a session that other clients use.
    if (await sharesSessions(client, connect)) {
      hangUp(client);
      return undefined;
    }
    await client.query(channels.map((channel) => listenSql(channel, true)).join("; "));
  } catch (error) {
    hangUp(client);
    throw error;
  }
  client.unref?.();
  return async () => hangUp(client);
}

async function sharesSessions(first: PgClient, connect: () => Promise<PgClient>): Promise<boolean> {
  const probe = new PoolerProbe(first.getStartupConf?.().application_name ?? "");
  const clients = [first];
  try {
    let next: number | boolean = 0;
    while (typeof next === "number") {
      const client: PgClient = clients[next] ?? (await connect());
      clients[next] = client;
      next = probe.answer(String(await pgLink(client).cell(probe.question(), [])));
    }
    return next;
  } finally {
    probe.free();
    clients.slice(1).forEach(hangUp);
  }
}
