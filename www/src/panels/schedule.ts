import { byId, setText } from "../dom";
import type { Monitor } from "../monitor";
import type { Shop, Task } from "../shop";
import { secondsUntil } from "../time";

const NAME = "stocktake";
const EVERY_S = 15;

export async function showSchedule({ store, tasks }: Shop, monitor: Monitor): Promise<void> {
  // A page that was shut overnight owes one stocktake, not one for each that it missed.
  await store.schedule<Task>(NAME, {
    spec: `@every ${EVERY_S}s`,
    queue: tasks,
    payload: { kind: "stocktake" },
    missed: "once",
  });
  store.runSchedules();

  monitor.bind(
    byId("scheduled"),
    ({ schedules: [schedule] }) => Number(!schedule?.paused),
    (on) => (on ? store.resumeSchedule(NAME) : store.pauseSchedule(NAME)),
  );
  monitor.watch(({ schedules: [schedule] }) => {
    const nextAt = schedule && !schedule.paused ? schedule.nextAt : null;
    setText(byId("countdown"), nextAt ? `${secondsUntil(nextAt)} s` : "Paused");
    setText(byId("countdown-unit"), nextAt ? "until the next job" : "");
    byId<HTMLProgressElement>("until").value = nextAt ? (nextAt - Date.now()) / (EVERY_S * 1000) : 0;
  });
}
