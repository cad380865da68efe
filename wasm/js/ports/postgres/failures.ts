// A driver's errors as ours.

import { noAnswer, postgresFailure } from "../../generated/postgres.js";
import { describe, QuaystoreError } from "../../runtime/errors.js";
import { after } from "../../runtime/wait.js";

/** The SQLSTATE, if the server answered, and the message. Errors of the network have a `code` too, but no severity. */
export function reading(thrown: unknown): [sqlstate: string | undefined, message: string] {
  const { code, severity, errors } = Object(thrown);
  // A host with several addresses fails with one error for each.
  const message = describe(Array.isArray(errors) ? (errors[0] ?? thrown) : thrown);
  return [severity && typeof code === "string" ? code : undefined, message];
}

/** A copy of a driver's error with no detail and no parameters, which could quote a payload. */
export function withoutValues(thrown: unknown): Error {
  const { code, severity, constraint, constraint_name } = Object(thrown);
  return Object.assign(new Error(reading(thrown)[1]), { code, severity, constraint: constraint ?? constraint_name });
}

/** Gives `error` the driver's own as its cause. */
export function causedBy<E>(error: E, cause: unknown): E {
  return Object.defineProperty(error, "cause", { value: cause, writable: true, configurable: true });
}

export function fromDriver(thrown: unknown): QuaystoreError {
  return thrown instanceof QuaystoreError ? thrown : causedBy(postgresFailure(...reading(thrown)), thrown);
}

export function poolHasEnded(): QuaystoreError {
  return new QuaystoreError("Closed", "the pool has been ended; close the store before its pool");
}

/** Waits for `exchange` for up to `ms`. Then it takes the connection for lost, and rejects. */
export function inTime<T>(exchange: Promise<T>, ms: number, connection: { isLost: boolean }): Promise<T> {
  return new Promise((resolve, reject) => {
    const cancel = after(ms, () => {
      connection.isLost = true;
      reject(noAnswer(ms));
    });
    exchange.then(resolve, reject).then(cancel);
  });
}

/** Waits for `work` for up to `ms`, whatever comes of it. */
export async function atMost(ms: number, work: Promise<unknown> | undefined): Promise<void> {
  if (work) await inTime(work, ms, { isLost: false }).catch(() => {});
}
