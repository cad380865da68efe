// Reading what a handler threw, which may be anything at all.

import { describeError } from "../generated/quaystore.js";
import { describe, PermanentError } from "../runtime/errors.js";

/** The core reads no more than this many either. A chain may be a circle. */
const MAX_CAUSES = 16;

/** What was thrown, and the errors that caused it. */
function chain(thrown: unknown): unknown[] {
  const all = [thrown];
  try {
    let error = thrown;
    while (all.length < MAX_CAUSES && error instanceof Error && error.cause != null) {
      error = error.cause;
      all.push(error);
    }
  } catch {
    // A `cause` that throws ends the chain.
  }
  return all;
}

/** The text to store as a job's last error. */
export function describeChain(thrown: unknown): string {
  return describeError(chain(thrown).map(describe));
}

export function isPermanent(thrown: unknown): boolean {
  try {
    return chain(thrown).some((error) => error instanceof PermanentError);
  } catch {
    // A revoked proxy throws when asked.
    return false;
  }
}
