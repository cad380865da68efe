// The sliders, switches and buttons around the board.

import type { Crew } from "../crew";
import { announce, byId, formatCount, setText, showProblem } from "../dom";
import type { Monitor } from "../monitor";
import { type Shop, saveSetting, type Task } from "../shop";

const FLOOD = 100_000;

/** Small enough that other calls get a turn between batches. */
const BATCH = 2000;

async function flood({ tasks }: Shop): Promise<void> {
  const button = byId("flood");
  // Unlike `disabled`, this lets the button keep the keyboard's focus.
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  try {
    for (let added = 0; added < FLOOD; added += BATCH) {
      button.style.setProperty("--progress", `${(100 * added) / FLOOD}%`);
      const flyers = Array.from({ length: BATCH }, (_, index): Task => ({ kind: "flyer", number: added + index + 1 }));
      await tasks.enqueueMany(flyers, { priority: -1 });
    }
    announce(`Added ${formatCount(FLOOD)} flyers at a low priority, so orders still go first.`);
  } finally {
    button.ariaDisabled = null;
    button.style.removeProperty("--progress");
  }
}

async function crash({ tasks }: Shop, crew: Crew): Promise<void> {
  const running = await tasks.list({ state: "processing" });
  const name = crew.crash(running.map((job) => job.worker));
  if (!name) return announce("This tab has no worker to crash.");
  const wasBusy = running.some((job) => job.worker === name);
  announce(wasBusy ? `${name} was killed. Its jobs come back at once.` : `${name} was killed while idle.`);
}

export function showControls(shop: Shop, monitor: Monitor, crew: Crew): void {
  const { tasks } = shop;
  const workers = byId<HTMLInputElement>("workers");
  const failure = byId<HTMLInputElement>("failure");
  monitor.bind(
    workers,
    ({ settings }) => settings.workers,
    (count) => saveSetting(shop, "workers", count),
  );
  monitor.bind(
    failure,
    ({ settings }) => settings.failurePercent,
    (percent) => saveSetting(shop, "failurePercent", percent),
  );
  monitor.bind(
    byId("paused"),
    ({ queue }) => Number(queue?.paused ?? false),
    (on) => (on ? tasks.pause() : tasks.resume()),
  );
  monitor.bind(
    byId("ordered"),
    ({ settings }) => settings.ordered,
    // A queue's settings cannot be read back, so the switch has a copy.
    (on) => Promise.all([tasks.configure({ ordered: on === 1 }), saveSetting(shop, "ordered", on)]),
  );
  monitor.watch(({ settings }) => {
    crew.adjust(settings.workers, settings.failurePercent);
    setText(byId("workers-value"), String(settings.workers));
    setText(byId("failure-value"), `${settings.failurePercent}%`);
  });

  byId("crash").onclick = () => monitor.act(() => crash(shop, crew));
  byId("flood").onclick = () => flood(shop).catch(showProblem);
  byId("redrive").onclick = () =>
    monitor.act(async () => announce(`Dead jobs given a fresh start: ${formatCount((await tasks.redrive()).length)}.`));
  byId("purge").onclick = () =>
    monitor.act(async () => announce(`Waiting jobs discarded: ${formatCount(await tasks.purge("pending"))}.`));
}
