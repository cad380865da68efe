// Running whatever is due, once.

import { needsAnotherRound } from "../generated/quaystore.js";
import type { StorePort } from "../ports/port.js";
import { optionalSignal, record } from "../runtime/encode.js";
import { hasCode } from "../runtime/errors.js";
import { checked } from "../runtime/options.js";
import type { Request } from "../runtime/request.js";
import { breathe, monotonic } from "../runtime/wait.js";
import { Worker } from "../worker/worker.js";
import { TICK } from "./schedule.js";

/** What `runDue` did. */
export interface RunDue {
  /** How many handlers finished. */
  ran: number;
  /** When to run again. It leaves out jobs that are ready on queues with no worker here. */
  nextDueAt: number | null;
}

/** @internal */
export const NEXT_DUE: Request = { method: "store.nextDueAt" };

function workers(port: StorePort<boolean>): Worker[] {
  return [...port.state.runners].filter((runner) => runner instanceof Worker);
}

/** @internal */
export function nextDueForWorkers(port: StorePort<boolean>): Request {
  return { ...NEXT_DUE, args: JSON.stringify({ served: workers(port).map(({ queue }) => queue.storedName) }) };
}

/** @internal */
export async function runDue(
  port: StorePort<boolean>,
  options?: { timeout?: number; signal?: AbortSignal },
): Promise<RunDue> {
  const { signal: given, ...plain } = record(options);
  const signal = optionalSignal(given);
  const until = monotonic() + checked<{ timeout: number }>("runDue", plain).timeout;
  signal?.throwIfAborted();
  // A schedule that cannot fire must not keep the jobs that are due from running.
  const ticked = port.background(TICK, signal, until);
  await ticked.catch((error) => {
    if (!hasCode(error, "Database")) throw error;
  });
  let ran = 0;
  let round: number;
  do {
    const counts = await Promise.all(workers(port).map((worker) => worker.drain(until, signal)));
    signal?.throwIfAborted();
    round = counts.reduce((sum, count) => sum + count, 0);
    ran += round;
  } while (needsAnotherRound(round, monotonic() < until));
  await ticked;
  await breathe();
  return { ran, nextDueAt: await port.background(nextDueForWorkers(port), signal, until) };
}
