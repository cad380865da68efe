// Running whatever is due, once.

import { optionalSignal, record } from "./encode.js";
import type { Request } from "./engine.js";
import type { StorePort } from "./port.js";
import { TICK } from "./schedule.js";
import { checked } from "./shared.js";
import { monotonic } from "./wait.js";
import { Worker } from "./worker.js";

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
  return [...port.shared.runners].filter((runner) => runner instanceof Worker);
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
  const [signal, until] = [optionalSignal(given), monotonic() + checked<{ timeout: number }>("runDue", plain).timeout];
  signal?.throwIfAborted();
  await port.background(TICK, signal, until);
  let [ran, round] = [0, 0];
  // A handler may have enqueued for a worker that had already found nothing.
  do {
    const counts = await Promise.all(workers(port).map((worker) => worker.drain(until, signal)));
    signal?.throwIfAborted();
    round = counts.reduce((sum, count) => sum + count, 0);
    ran += round;
  } while (round > 0 && monotonic() < until);
  return { ran, nextDueAt: await port.background(nextDueForWorkers(port), signal, until) };
}
