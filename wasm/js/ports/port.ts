import type { Request } from "../runtime/request.js";
import type { callerSql } from "../runtime/sql.js";
import type { StoreState } from "../runtime/store-state.js";

/** A call's result: the value itself, or a promise of it on a store from `connect()`. */
export type Answer<T, Remote extends boolean> = Remote extends true ? Promise<T> : T;

/** Where a handle's calls go: a store, or one of its transactions. @internal */
export interface Port<Remote extends boolean> {
  readonly state: StoreState;
  readonly isRemote: Remote;
  /** Whether a call now would join somebody else's transaction, which may undo it without our knowing. */
  readonly isProvisional: boolean;
  /** Checks the user's own SQL, if the engine is not SQLite. */
  readonly checkSql?: typeof callerSql;
  /** Gives a port into a transaction of the caller's driver or ORM, on an engine that can have one. */
  into?(tx: unknown): Port<Remote> | undefined;
  /** Builds a request and makes it. A failure to build is thrown or rejected like any other. */
  call<T, Output = T>(build: () => Request, read?: (output: Output) => T): Answer<T, Remote>;
}

/** @internal */
export interface StorePort<Remote extends boolean> extends Port<Remote> {
  /** Whose claims a worker marks its own as, if the end of this store could be proved to the next one. */
  readonly holder: string | undefined;
  /** If a transaction is open on the connection, resolves once it has ended. It rejects at the monotonic time `giveUpAt`. */
  whenFree(signal?: AbortSignal, giveUpAt?: number): Promise<void> | undefined;
  /** Makes a request once no transaction is open, without blocking the thread. */
  background<Output>(request: Request, signal?: AbortSignal, giveUpAt?: number): Promise<Output>;
  transaction<T>(body: (port: Port<Remote>) => T | Promise<T>): Answer<T, Remote>;
  /** Sees to it that renewals find a connection, until the function that it gives is called once. Throws if it cannot. */
  reserveForRenewals?(): () => void;
  /** Copies the database to a file, where the host has files. */
  backUp?(path: string): Promise<void>;
  /** Called after each request that may have changed what is due. */
  onChange: (request: Request) => void;
  close(): Promise<void> | void;
}
