// What the port needs of a driver. Every value crosses as text, so the application's type parsers play no part.

/** A value as Postgres writes it. */
export type Text = string | null;

/** Somewhere to send the core's statements. Its methods reject with the driver's own errors. */
export interface Link {
  /** Gives the only column of the only row. With a `name`, the statement may be kept prepared. */
  cell(sql: string, values: Text[], name?: string): Promise<unknown>;
}

/** A link into a transaction of the caller's. */
export interface Inside extends Link {
  /** Whether a statement that is sent now either runs in that transaction, or is refused. */
  isSure(): boolean;
}

/** What a statement of the user's own gave. */
export interface Table {
  /** The first word of the server's tag, such as `INSERT`. */
  command: string;
  count: number;
  columns: { name: string; type: number }[];
  rows: Text[][];
}

/** A connection that we have to ourselves until we release it. */
export interface Connection extends Link {
  /** Whether it is of no more use. */
  isLost: boolean;
  /** Runs statements that take no values. Gives what the last one did, but no rows. */
  script(sql: string): Promise<Pick<Table, "command" | "count">>;
  table(sql: string, values: Text[]): Promise<Table>;
  /** Gives it back, or if it is lost, has it closed. It never fails. */
  release(): Promise<void> | void;
}

/** Who is told of what a listening connection hears. */
export interface Ear {
  hear(channel: string, message: string): void;
  lost(error: unknown): void;
}

/**
 * Starts listening on `channels`, and gives the function that ends it. That never fails. It gives `undefined` if it
 * has found a transaction pooler in the way.
 */
export type Listen = (channels: string[], ear: Ear) => Promise<(() => Promise<void>) | undefined>;

/** A pool of connections. */
export interface Source {
  /** The most that it has. */
  readonly size: number;
  /** Whether the server is in this process, so that nothing but we can hold up its one connection for long. */
  readonly isInProcess: boolean;
  /** Whether it is set up to keep no prepared statements. */
  readonly isBehindPooler: boolean;
  /** How long it may take to find a server, if that is known. */
  readonly connectTimeout?: number;
  /** Whether its owner has ended it, as far as can be seen. */
  readonly hasEnded: boolean;
  /** Gives `undefined` if the pool itself has tired of waiting. */
  take(): Promise<Connection | undefined>;
  /** Opens a connection beside the pool, where the driver can. Releasing it closes it. */
  openSpare?(): Promise<Connection>;
  readonly listen: Listen;
}

/** The only column of the first of `rows`, under whatever name a plugin has given it. */
export function onlyCell(rows: unknown): unknown {
  return Object.values(Object(Object(rows)[0]))[0];
}

/** Whether `value` has all of `methods`. */
export function hasMethods(value: unknown, ...methods: string[]): boolean {
  return methods.every((method) => typeof Object(value)[method] === "function");
}
