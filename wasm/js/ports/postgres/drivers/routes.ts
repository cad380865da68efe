// Which of an address's hosts node-postgres connects to, and how.

import { noHostWillDo, noSessionInTime, type Server, wrongKindOfSession } from "../../../generated/postgres.js";
import { fromDriver, inTime } from "../failures.js";
import { type Address, clientOptions, type Host, isSocket, type Sockets } from "./address.js";
import { type LoggingIn, requireChannelBinding } from "./channel-binding.js";
import { hangUp, type PgClient, pgLink } from "./pg.js";

interface Attempt {
  host: number;
  kind: string;
  /** A query that gives a reason if the session will not do. */
  check: string | null;
}

/** One way to try to connect. */
interface Route {
  attempt: Attempt;
  /** Whether to go without TLS, because the server has none and the mode is `prefer`. */
  isPlain: boolean;
}

/** `pg.Client`, as far as we build on it. */
export type ClientClass = new (
  options: object,
) => PgClient & LoggingIn & { connectionParameters: { options?: string; replication?: string } };

/** node-postgres's message for a server that has no TLS. The error has no code. */
const NO_TLS = "The server does not support SSL connections";

/** How each failure to connect came about. */
const routeOf = new WeakMap<object, Route>();

/** New clients all take the current route. When that fails, a search finds the next. */
export class Routes {
  readonly Client: new (
    ignored: object,
  ) => PgClient;
  readonly #server: Server;
  readonly #address: Address;
  #current: Route;
  #isSecondBest = false;
  #followers = 0;
  #searching: Promise<void> | undefined;

  constructor(Base: ClientClass, server: Server, address: Address, tls: object | undefined, sockets: Sockets) {
    this.#server = server;
    this.#address = address;
    this.#current = this.#firstRoute();
    const optionsOf = ({ attempt, isPlain }: Route): object => {
      const host = address.hosts[attempt.host] as Host;
      return clientOptions(address, host, isPlain || isSocket(host) ? undefined : tls, sockets);
    };
    const current = (): Route => this.#current;
    const succeeded = (route: Route): void => server.succeeded(route.attempt);

    this.Client = class extends Base {
      readonly #route: Route;

      constructor({ route = current() }: { route?: Route }) {
        super(optionsOf(route));
        this.#route = route;
        // The driver has filled these in from the environment.
        Object.assign(this.connectionParameters, { options: address.options ?? undefined, replication: undefined });
      }

      /** The pool passes a callback. */
      override connect(done?: (error?: unknown) => void): Promise<unknown> {
        const connecting = this.#connect();
        return done ? connecting.then(() => done(), done) : connecting;
      }

      async #connect(): Promise<void> {
        const ignore = (): void => {};
        this.on("error", ignore);
        try {
          const checkBinding = address.tls.channelBinding === "require" ? requireChannelBinding(this) : undefined;
          await super.connect();
          checkBinding?.();
          await checkSession(this, this.#route.attempt, address);
          succeeded(this.#route);
        } catch (thrown) {
          this.connection.stream.destroy();
          const error =
            Object(thrown).message === "timeout expired" ? noSessionInTime(address.connectTimeoutMs) : thrown;
          routeOf.set(Object(error), this.#route);
          throw error;
        }
      }
    };
  }

  #attempts(): Attempt[] {
    return this.#server.attempts(Math.random() * 2 ** 32);
  }

  #firstRoute(): Route {
    return { attempt: this.#attempts()[0] as Attempt, isPlain: false };
  }

  /** Calls `connect`. If that fails to make a connection, finds a route that works and calls it once more. */
  async following<T>(connect: () => Promise<T>): Promise<T> {
    // A second best, such as a standby, serves only the calls that were there when it was found.
    if (this.#isSecondBest && this.#followers === 0) {
      this.#current = this.#firstRoute();
      this.#isSecondBest = false;
    }
    this.#followers++;
    try {
      return await this.#connectOrSearch(connect);
    } finally {
      this.#followers--;
    }
  }

  async #connectOrSearch<T>(connect: () => Promise<T>): Promise<T> {
    try {
      return await connect();
    } catch (error) {
      const failed = routeOf.get(Object(error));
      if (!failed) throw error;
      // No search is needed if another call has found a new route meanwhile.
      if (failed === this.#current) {
        this.#searching ??= this.#search(failed, error).finally(() => {
          this.#searching = undefined;
        });
        await this.#searching;
      }
      return await connect();
    }
  }

  async #search(failed: Route, failure: unknown): Promise<void> {
    const attempts = this.#attempts();
    const errors: unknown[] = [];
    for (const attempt of attempts) {
      const hasJustFailed = attempt.host === failed.attempt.host && attempt.kind === failed.attempt.kind;
      let error = hasJustFailed && !failed.isPlain ? failure : await this.#try({ attempt, isPlain: false });
      // node-postgres has no `prefer`.
      if (this.#address.tls.mode === "prefer" && Object(error).message === NO_TLS) {
        error = await this.#try({ attempt, isPlain: true });
      }
      this.#isSecondBest = error === undefined && attempt.kind !== attempts[0]?.kind;
      if (error === undefined) return;
      errors.push(error);
    }
    if (this.#address.hosts.length === 1) throw errors.at(-1);
    const hosts = Uint32Array.from(attempts, ({ host }) => host);
    const messages = errors.map((error) => fromDriver(error).message);
    throw noHostWillDo(hosts, messages);
  }

  /** Makes it the current route if it works, and otherwise gives its error. */
  async #try(route: Route): Promise<unknown> {
    const client = new this.Client({ route });
    try {
      await client.connect();
    } catch (error) {
      return error;
    }
    hangUp(client);
    this.#current = route;
    return undefined;
  }
}

async function checkSession(client: PgClient, { check }: Attempt, address: Address): Promise<void> {
  if (check === null) return;
  const reason = await inTime(pgLink(client).cell(check, []), address.connectTimeoutMs, { isLost: false });
  if (reason !== undefined) throw wrongKindOfSession(String(reason));
}
