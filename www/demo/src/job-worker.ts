// A thread that runs jobs over its own connection, so that terminating it is a real crash.

import type { Job, StoreEvent } from "quaystore";
import { ITEMS, openShop, type Task } from "./shop";
import { sleep } from "./time";

export type ToWorker = { database: string; failurePercent: number } | "stop";
export type FromWorker = { problem: string };

const STOCKTAKE_MS = 1500;

let failurePercent = 0;
const opening = Promise.withResolvers<string>();
const stopping = Promise.withResolvers<void>();

self.onmessage = ({ data }: MessageEvent<ToWorker>) => {
  if (data === "stop") return stopping.resolve();
  opening.resolve(data.database);
  failurePercent = data.failurePercent;
};

function onEvent({ type, error }: StoreEvent): void {
  // A change of owner, for one, is mended by the next try.
  if (type === "error" && !(error as { retryable?: boolean }).retryable)
    postMessage({ problem: String(error) } satisfies FromWorker);
}

async function run(): Promise<void> {
  const { store, tasks, flyers } = await openShop(await opening.promise, onEvent);

  /** The tally commits with the acks, so no crash can make it wrong. */
  function finish(jobs: readonly Job<unknown, true>[], order?: number): Promise<void> {
    return store.transaction(async (tx) => {
      if (order !== undefined) await tx.run("UPDATE orders SET packed = 1 WHERE id = ?", [order]);
      await tx.run("UPDATE settings SET value = value + ? WHERE name = 'jobsDone'", [jobs.length]);
      await Promise.all(jobs.map((job) => job.within(tx).ack()));
    });
  }

  async function handle(job: Job<Task, true>): Promise<void> {
    const task = job.payload;
    await sleep(task.kind === "pack" ? (ITEMS.find(({ name }) => name === task.item)?.packMs ?? 0) : STOCKTAKE_MS);
    if (Math.random() * 100 < failurePercent) throw new Error("the label printer jammed");
    await finish([job], task.kind === "pack" ? task.order : undefined);
  }

  // With nothing fetched ahead, the jobs that are shown as running really are.
  tasks.work(handle, { concurrency: 2, prefetch: 0, worker: self.name });
  flyers.workBatch((jobs) => finish(jobs), { size: 100, worker: self.name });
  await stopping.promise;
  await store.close();
}

run().then(close, reportError);
