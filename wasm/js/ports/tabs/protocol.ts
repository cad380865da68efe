// What tabs and the owner's worker say to each other, over BroadcastChannels.
//
// Each owner has an id and a channel of its own. A tab sends a request to an owner at most once, and again to each new
// owner until it is answered. A write commits a receipt, from which a later owner answers it.
//
// Tabs of two versions meet after a deploy, so the names below never change. An owner says which protocol it speaks
// when it announces itself, and a tab says so in each call's `caller`. Both then keep to the lower of the two.

import { describe, lasting, QuaystoreError } from "../../runtime/errors.js";
import type { Caller, Reply, Request } from "../../runtime/request.js";

/** The names of one database's channels and Web Locks. */
export function names(database: string) {
  const prefix = `quaystore:${encodeURIComponent(database)}`;
  return {
    /** Heard by every tab and the owner. */
    everyone: `${prefix}:everyone`,
    /** Held by the tab whose worker is the owner. */
    ownerLock: `${prefix}:owner`,
    owner: (id: string): string => `${prefix}:owner:${id}`,
    /** A tab's channel, and the lock that it holds for as long as it lives. */
    tab: (id: string): string => `${prefix}:tab:${id}`,
  };
}

export type Broadcast =
  { kind: "whoOwns" } | { kind: "owner"; owner: string; protocol?: number } | { kind: "wakes"; topics: string[] };

export type Action =
  { kind: "call"; request: Request; caller: Caller } | { kind: "begin" } | { kind: "commit" } | { kind: "rollback" };

export interface Asked {
  tab: string;
  id: number;
  /** The tab's oldest unanswered request. Receipts before it can go. */
  oldestOpen: number;
  /** Whether an earlier owner was sent it too. */
  isResent: boolean;
  /** The id of the `begin` of the transaction that it belongs to. */
  within: number | undefined;
  lockTimeout: number;
  action: Action;
}

export type Answered = { owner: string; id: number } & ({ reply: Reply } | { failure: Failure });

/** What a page tells its worker to start it. */
export interface Start {
  database: string;
  pragmas: string;
  transactionTimeout: number;
}

/** An error as plain data. Cloning one would lose its class and its code. */
export interface Failure {
  code: string;
  message: string;
  cause?: string;
  /** Given only for a `Database` error that is no outage. */
  isLasting?: true;
}

export function toFailure(error: unknown): Failure {
  if (!(error instanceof QuaystoreError)) return { code: "Database", message: describe(error) };
  return {
    code: error.code,
    message: error.message,
    cause: error.cause === undefined ? undefined : describe(error.cause),
    ...(error.code === "Database" && lasting.has(error) && { isLasting: true }),
  };
}

export function fromFailure({ code, message, cause, isLasting }: Failure): QuaystoreError {
  const error = new QuaystoreError(code, message, cause === undefined ? undefined : { cause: new Error(cause) });
  if (isLasting) lasting.add(error);
  return error;
}
