// Keeping a lock or a claim while the caller's own function runs.

import type { Request } from "./engine.js";
import { afterFailures, renewAfter } from "./generated/quaystore.js";
import { Waiter } from "./hub.js";
import type { StorePort } from "./port.js";
import { after } from "./wait.js";

/** Renews until `over` is aborted. Gives true if first it is refused, or no renewal lands for a whole TTL. */
export async function keep(
  port: StorePort<boolean>,
  renew: Request,
  ttl: number,
  since: number,
  over: AbortController,
): Promise<boolean> {
  const shared = port.shared;
  // Nothing wakes this topic but a manual clock's move, or the store's close.
  const waiter = new Waiter(shared.hub, "clock", over.signal);
  let [renewedAt, renewAt, failures] = [since, since + renewAfter(ttl), 0];
  while (!over.signal.aborted && !shared.isClosed) {
    const askedAt = shared.elapsed();
    if (askedAt < renewAt) {
      await waiter.wait(renewAt - askedAt);
      continue;
    }
    let cancel = (): void => {};
    const lapsed = new Promise<false>((resolve) => {
      // However late this is, the database gets its chance to answer.
      cancel = after(Math.max(renewedAt + ttl - askedAt, failures > 0 ? 0 : renewAfter(ttl)), () => resolve(false));
    });
    try {
      if (!(await Promise.race([port.background<boolean>(renew, over.signal), lapsed]))) break;
      [renewedAt, renewAt, failures] = [askedAt, askedAt + renewAfter(ttl), 0];
    } catch (error) {
      if (over.signal.aborted || shared.elapsed() >= renewedAt + ttl) break;
      shared.survived("renew", error);
      renewAt = Math.min(shared.elapsed() + afterFailures(++failures), renewedAt + ttl);
    } finally {
      cancel();
    }
  }
  waiter.end();
  const wasLost = !over.signal.aborted;
  over.abort();
  return wasLost;
}
