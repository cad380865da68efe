// A thread that runs jobs over its own connection, so that terminating it is a real crash.

import type { Job, StoreEvent } from "quaystore";
import { ITEMS, openShop, type Task } from "./shop";
import { sleep } from "./time";

export type ToWorker = { failurePercent: number } | "stop";
export type FromWorker = { reclaimed: number | undefined } | { problem: string };

const STOCKTAKE_MS = 1500;
const TALLY_EVERY_MS = 400;

let failurePercent = 0;
let acked = 0;

const tell = (message: FromWorker): void => postMessage(message);
const complain = (error: unknown): void => tell({ problem: String(error) });

function onEvent(event: StoreEvent): void {
  if (event.type === "acked") acked += event.count ?? 1;
  if (event.type === "reclaimed") tell({ reclaimed: event.id });
  if (event.type === "error") complain(event.error);
}

const stopAsked = new Promise<void>((resolve) => {
  self.onmessage = ({ data }: MessageEvent<ToWorker>) => {
    if (data === "stop") resolve();
    else failurePercent = data.failurePercent;
  };
});

async function run(): Promise<void> {
  const { store, tasks } = await openShop(onEvent);

  async function handle(job: Job<Task, true>): Promise<void> {
    const task = job.payload;
    if (task.kind === "pack") await sleep(ITEMS.find(({ name }) => name === task.item)?.packMs ?? 0);
    if (task.kind === "stocktake") await sleep(STOCKTAKE_MS);
    if (Math.random() * 100 < failurePercent) throw new Error("the label printer jammed");
    if (task.kind !== "pack") return;
    await store.transaction(async (tx) => {
      await tx.run("UPDATE orders SET packed = 1 WHERE id = ?", [task.order]);
      await job.within(tx).ack();
    });
  }

  // The chart's tally is written in batches, since a write for each job would cost more than the job.
  async function tally(): Promise<void> {
    const count = acked;
    acked = 0;
    if (count > 0) await store.run("UPDATE settings SET value = value + ? WHERE name = 'jobsDone'", [count]);
  }

  const worker = tasks.work(handle, { concurrency: 2, worker: self.name });
  const timer = setInterval(() => tally().catch(complain), TALLY_EVERY_MS);
  await stopAsked;
  await worker.stop();
  clearInterval(timer);
  await tally();
  await store.close();
}

run().catch(complain).finally(close);
