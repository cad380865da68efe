// A transaction that the store begins for its caller.

import { Place } from "../../generated/postgres.js";
import { transactionEnded } from "../../runtime/errors.js";
import type { Reply, Request } from "../../runtime/request.js";
import type { StoreState } from "../../runtime/store-state.js";
import { monotonic } from "../../runtime/wait.js";
import type { Port } from "../port.js";
import { type Database, inSteps } from "./database.js";
import type { Connection } from "./drivers/driver.js";
import { fromDriver, inTime } from "./failures.js";
import { all, checkSql, run } from "./own-sql.js";
import { cleanUp, driveOn } from "./steps.js";

/** Its calls run one after another, in the order in which they were made. */
class TransactionPort implements Port<true> {
  readonly state: StoreState;
  readonly isRemote = true;
  readonly isProvisional = false;
  readonly checkSql = checkSql;
  /** The replies of its operations, whose wakes and events wait for the commit. */
  readonly replies: Reply[] = [];
  readonly #database: Database;
  readonly #connection: Connection;
  #last: Promise<void> = Promise.resolve();
  #failures: unknown[] = [];
  #isOpen = true;

  constructor(database: Database, connection: Connection) {
    this.state = database.state;
    this.#database = database;
    this.#connection = connection;
  }

  /** A refused argument is thrown at once, as on a file. It has reached no server, and so spoils nothing. */
  call<T, Output = T>(build: () => Request, read?: (output: Output) => T): Promise<T> {
    if (!this.#isOpen) return Promise.reject(transactionEnded());
    const request = build();
    const send = this.#prepare(request);
    const result = this.#last.then(() => timed(this.state, request, send, read));
    this.#last = result.then(
      () => {},
      (error: unknown) => void this.#failures.push(error),
    );
    return result;
  }

  #prepare(request: Request): () => Promise<unknown> {
    const { own } = request;
    if (own) return () => (request.method === "sql.all" ? all : run)(this.#usable(), own);
    const database = this.#database;
    const operation = database.check(request);
    const step = async (): Promise<Reply> => {
      const reply = await driveOn(this.#usable(), database.steps(operation, Place.StoreTransaction), database.settings);
      this.replies.push([null, reply[1], reply[2]]);
      return reply;
    };
    return () => inSteps(operation, step);
  }

  #usable(): Connection {
    this.state.refuseIfClosed();
    if (this.#failures.length > 0) throw transactionEnded();
    return this.#connection;
  }

  /** Waits for every call, also those that are made as earlier ones end. Gives the failures. */
  async end(): Promise<unknown[]> {
    for (let last: unknown; last !== this.#last; ) {
      last = this.#last;
      await last;
    }
    this.#isOpen = false;
    return this.#failures;
  }
}

/** Makes a request with `send`, and reports how long it took. */
export async function timed<T, Output>(
  state: StoreState,
  request: Request,
  send: () => Promise<unknown>,
  read?: (output: Output) => T,
): Promise<T> {
  const since = monotonic();
  let output: unknown;
  try {
    output = await send();
  } catch (error) {
    state.timed(request.method, since, error);
    throw error;
  }
  state.timed(request.method, since);
  return read ? read(output as Output) : (output as T);
}

/** Runs `body` between a BEGIN and a COMMIT, on a connection that it has to itself. */
export async function onConnection<T>(database: Database, body: (connection: Connection) => Promise<T>): Promise<T> {
  const { lender, settings } = database;
  const connection = await lender.take("ownSql", settings);
  const control = async (sql: string): Promise<void> => {
    await inTime(connection.script(sql), settings.queryTimeout, connection).catch((error) => {
      throw fromDriver(error);
    });
  };
  try {
    await control(database.beginForCaller());
    const result = await body(connection);
    await control(settings.commit);
    return result;
  } catch (error) {
    // The first error is the one that explains.
    if (!connection.isLost) await cleanUp(connection, settings.rollback, settings).catch(() => {});
    throw error;
  } finally {
    await lender.giveBack(connection);
  }
}

export async function transaction<T>(database: Database, body: (port: Port<true>) => T | Promise<T>): Promise<T> {
  const { state, lender, settings } = database;
  state.refuseIfClosed();
  await lender.transactions.take(settings.lockTimeout);
  const since = monotonic();
  let detail = "rolledBack";
  try {
    const [result, replies] = await onConnection(database, async (connection): Promise<[T, Reply[]]> => {
      const port = new TransactionPort(database, connection);
      const running = (async () => body(port))();
      await running.catch(() => {});
      const failures = await port.end();
      const result = await running;
      if (failures.length > 0) throw failures[0];
      state.refuseIfClosed();
      return [result, port.replies];
    });
    detail = "committed";
    for (const reply of replies) database.committed(reply);
    return result;
  } finally {
    lender.transactions.giveBack();
    state.emit({ type: "transaction", duration: monotonic() - since, detail });
  }
}
