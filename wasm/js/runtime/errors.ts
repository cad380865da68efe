import { recogniseCopies } from "./copies.js";

/** What kind of thing went wrong. Later versions may add more. */
export type ErrorCode =
  | "InvalidName"
  | "ReservedName"
  | "InvalidArgument"
  | "InvalidSpec"
  | "PayloadTooLarge"
  | "Codec"
  | "Busy"
  | "Locked"
  | "SchemaTooNew"
  | "Closed"
  | "ClaimLost"
  | "OffsetConflict"
  | "Timeout"
  | "JobDead"
  | "JobGone"
  | "Database"
  | (string & {});

/** Every failure of quaystore's own, with a `code` for programs and a message for people. */
export class QuaystoreError extends Error {
  override readonly name = "QuaystoreError";
  /** What kind of failure this is. */
  readonly code: ErrorCode;
  /** Whether the call changed nothing and may succeed if made again; in a transaction, the whole of that. */
  readonly retryable: boolean;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
    this.retryable = code === "Busy";
  }
}

/** An error that no retry can mend. A handler that throws one, or an error caused by one, makes its job dead at once. */
export class PermanentError extends Error {
  override name = "PermanentError";
}

recogniseCopies(QuaystoreError, "QuaystoreError");
recogniseCopies(PermanentError, "PermanentError");

/** @internal */
export function invalid(message: string): QuaystoreError {
  return new QuaystoreError("InvalidArgument", message);
}

/** @internal */
export function closed(): QuaystoreError {
  return new QuaystoreError("Closed", "the store is closed; open it again to go on");
}

/** @internal */
export function transactionEnded(): QuaystoreError {
  return new QuaystoreError("Closed", "the transaction has ended or was rolled back; begin a new one");
}

/** @internal */
export function hasCode(error: unknown, code: ErrorCode): error is QuaystoreError {
  return error instanceof QuaystoreError && error.code === code;
}

/** Failures of the database that no waiting will mend, such as a missing table. @internal */
export const lasting = new WeakSet<Error>();

/** The text of whatever was thrown. It never fails, and is never long. @internal */
export function describe(thrown: unknown): string {
  try {
    return textOf(thrown)
      .slice(0, 1 << 15)
      .toWellFormed();
  } catch {
    return "an error that cannot be shown as text";
  }
}

/** It goes by a value's shape, since one from another realm, such as a `vm` context, is no instance of our classes. */
function textOf(thrown: unknown): string {
  if (typeof thrown !== "object" || thrown === null) return String(thrown);
  const { message, code, status } = thrown as Record<string, unknown>;
  if (typeof message === "string" && message) return message;
  const own = typeof thrown.toString === "function" ? String(thrown) : "[object Object]";
  if (own.includes("[object Object]")) return fieldsText(thrown);
  if (own === "[object Map]" || own === "[object Set]") return fieldsText([...(thrown as Iterable<unknown>)]);
  // An error with no message, or a `Response`, has the cause in one of these.
  const clue = [code, status].find((value) => typeof value === "string" || typeof value === "number");
  return clue === undefined ? own : `${own} (${clue})`;
}

/** JSON, even of an object that holds itself or a bigint. */
function fieldsText(thrown: object): string {
  const seen = new Set<unknown>();
  return JSON.stringify(thrown, (_key, value: unknown) => {
    if (typeof value === "bigint") return String(value);
    if (typeof value !== "object" || value === null) return value;
    if (seen.has(value)) return "[seen before]";
    seen.add(value);
    return "stack" in value && "message" in value ? String(value) : value;
  });
}

/** @internal */
export function cannotOpen(path: string, error: unknown): unknown {
  if (!hasCode(error, "Database")) return error;
  return new QuaystoreError("Database", `cannot open ${JSON.stringify(path)}: ${error.message}`, {
    cause: error.cause,
  });
}
