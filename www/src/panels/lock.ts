import { byId, repeat, setText } from "../dom";
import type { Monitor } from "../monitor";
import type { Shop } from "../shop";
import { sleep } from "../time";

const TTL_MS = 4000;
const HOLD_MS = 3400;
const ASK_EVERY_MS = 300;

/** Longer than a background tab's slowed timers, so that a waiting tab gets its turn. */
const STAND_BACK_MS = 1200;

export function showLock({ store }: Shop, monitor: Monitor, tab: string): void {
  void repeat(ASK_EVERY_MS, async () => {
    if (!byId<HTMLInputElement>("compete").checked) return;
    const lock = await store.tryLock("till", { ttl: TTL_MS, owner: tab });
    if (!lock) return;
    await sleep(HOLD_MS);
    await lock.release();
    await sleep(STAND_BACK_MS);
  });

  monitor.watch(
    ({
      stats: {
        locks: [lock],
      },
    }) => {
      setText(byId("holder"), lock?.owner ?? "Free");
      setText(
        byId("token"),
        lock ? `${lock.owner === tab ? "(this one) " : ""}holds it, with token ${lock.token}` : "",
      );
      byId<HTMLProgressElement>("lease").value = lock ? (lock.expiresAt - Date.now()) / TTL_MS : 0;
    },
  );
}
