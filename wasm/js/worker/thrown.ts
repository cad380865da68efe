// Reading what a handler threw, which may be anything at all.

import { describeError } from "../generated/quaystore.js";
import { describe, PermanentError } from "../runtime/errors.js";

/** The core reads no more than this many either. A chain may be a circle. */
const MAX_CAUSES = 16;

/** What was thrown, and then what lies behind it, depth first. `behind` gives the next ones for one of them. */
function walk(thrown: unknown, behind: (error: Record<string, unknown>) => unknown[]): unknown[] {
  const all: unknown[] = [];
  const visit = (error: unknown): void => {
    if (all.length >= MAX_CAUSES || all.includes(error)) return;
    all.push(error);
    try {
      if (typeof error !== "object" || error === null) return;
      for (const next of behind(error as Record<string, unknown>)) if (next != null) visit(next);
    } catch {
      // A getter that throws ends that branch.
    }
  };
  visit(thrown);
  return all;
}

/** Besides a `cause`, an `AggregateError` has its members, an event its error, and a `SuppressedError` two. */
function everythingBehind(error: Record<string, unknown>): unknown[] {
  const members = Array.isArray(error.errors) ? error.errors.slice(0, MAX_CAUSES) : [];
  const suppressed = error.name === "SuppressedError" ? [error.suppressed, error.error] : [];
  const carried = Object(error.error).message ? [error.error] : [];
  return [error.cause, ...members, ...suppressed, ...carried];
}

/** The text to store as a job's last error. */
export function describeChain(thrown: unknown): string {
  return describeError(walk(thrown, everythingBehind).map(describe));
}

/** The stacks of what was thrown and of its causes, if it has any. The core cuts the text to fit. */
export function stackOf(thrown: unknown): string | undefined {
  try {
    const stacks = walk(thrown, (error) => [error.cause]).map((error) => Object(error).stack);
    const texts = stacks.filter((stack) => typeof stack === "string").map(describe);
    return texts.join("\nCaused by: ") || undefined;
  } catch {
    // A getter may throw.
    return undefined;
  }
}

/** Only causes count. Another member of an `AggregateError` may be worth a retry. */
export function isPermanent(thrown: unknown): boolean {
  try {
    return walk(thrown, (error) => [error.cause]).some((error) => error instanceof PermanentError);
  } catch {
    // A revoked proxy throws when asked.
    return false;
  }
}

/** What was thrown, and then its causes. */
export function causesOf(thrown: unknown): unknown[] {
  try {
    return walk(thrown, (error) => [error.cause]);
  } catch {
    // A getter may throw.
    return [];
  }
}
