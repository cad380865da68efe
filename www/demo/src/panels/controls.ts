// The sliders and buttons that make trouble.

import type { JobFilter, Matched } from "quaystore";
import type { Crew } from "../crew";
import { announce, byId, formatCount, repeat, setText } from "../dom";
import type { Monitor } from "../monitor";
import { readSettings, type Shop, saveSetting } from "../shop";

const FLOOD = 100_000;

/** Small enough that other calls get a turn between batches. */
const BATCH = 2000;

/** What is left to add is stored, so a discard in any tab stops the flood. */
function addSomeFlyers({ store, flyers }: Shop): Promise<void> {
  return store.transaction(async (tx) => {
    const { flyersToAdd } = await readSettings(tx);
    const length = Math.min(BATCH, flyersToAdd);
    await flyers
      .within(tx)
      .enqueueMany(Array.from({ length }, (_, index) => ({ number: FLOOD - flyersToAdd + index + 1 })));
    await saveSetting(tx, "flyersToAdd", flyersToAdd - length);
  });
}

async function discard({ store, tasks, flyers }: Shop): Promise<void> {
  await saveSetting(store, "flyersToAdd", 0);
  const waiting: JobFilter = { status: ["ready", "delayed", "retrying", "heldBack"] };
  let count = 0;
  for (const queue of [tasks, flyers]) {
    let step: Matched | undefined;
    while (step?.cursor !== null) {
      step = await queue.cancelWhere({ ...waiting, cursor: step?.cursor ?? null });
      count += step.count;
    }
  }
  announce(`Waiting jobs discarded: ${formatCount(count)}.`);
}

async function crash({ tasks }: Shop, crew: Crew): Promise<void> {
  const running = await tasks.list({ state: "processing" });
  const name = crew.crash(running.map((job) => job.worker));
  if (!name) return announce("This tab has no worker to crash.");
  const fates = running
    .filter((job) => job.worker === name)
    .map(({ id, attempts, maxAttempts }) =>
      attempts < maxAttempts ? `Job ${id} comes back.` : `Job ${id} was on its last try, and goes dead.`,
    );
  announce(`${name} was killed. ${fates.join(" ") || "It was packing nothing."}`);
}

export function showControls(shop: Shop, monitor: Monitor, crew: Crew): void {
  const { store } = shop;
  let isFlooding = false;
  monitor.bind(
    byId("workers"),
    ({ settings }) => settings.workers,
    (count) => saveSetting(store, "workers", count),
  );
  monitor.bind(
    byId("failure"),
    ({ settings }) => settings.failurePercent,
    (percent) => saveSetting(store, "failurePercent", percent),
  );
  monitor.watch(({ settings: { workers, failurePercent, jobsDone, flyersToAdd } }) => {
    crew.adjust(workers, failurePercent);
    setText(byId("workers-value"), String(workers));
    setText(byId("failure-value"), `${failurePercent}%`);
    setText(byId("done"), formatCount(jobsDone));
    isFlooding = flyersToAdd > 0;
    // Unlike `disabled`, this lets the button keep the keyboard's focus.
    byId("flood").ariaDisabled = isFlooding ? "true" : null;
    byId("flood").style.setProperty("--progress", `${100 - (100 * flyersToAdd) / FLOOD}%`);
  });

  void repeat(50, async () => isFlooding && addSomeFlyers(shop));
  byId("crash").onclick = () => monitor.act(() => crash(shop, crew));
  byId("flood").onclick = () => isFlooding || monitor.act(() => saveSetting(store, "flyersToAdd", FLOOD));
  byId("discard").onclick = () => monitor.act(() => discard(shop));
}
