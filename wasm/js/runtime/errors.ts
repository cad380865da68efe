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

/** The text of whatever was thrown. It never fails, and is never long. @internal */
export function describe(thrown: unknown): string {
  try {
    const message = (thrown as { message?: unknown } | null | undefined)?.message;
    const isPlain = typeof thrown === "object" && thrown?.toString === Object.prototype.toString;
    const text = typeof message === "string" && message ? message : isPlain ? JSON.stringify(thrown) : String(thrown);
    return text.slice(0, 1 << 15).toWellFormed();
  } catch {
    return "an error that cannot be shown as text";
  }
}

/** @internal */
export function cannotOpen(path: string, error: unknown): unknown {
  if (!hasCode(error, "Database")) return error;
  return new QuaystoreError("Database", `cannot open ${JSON.stringify(path)}: ${error.message}`, {
    cause: error.cause,
  });
}
