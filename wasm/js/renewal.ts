// Keeping a lock or a claim while the caller's own function runs.

import type { Request } from "./engine.js";
import { Renewal } from "./generated/quaystore.js";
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
  const renewal = new Renewal(ttl, since);
  while (!over.signal.aborted && !shared.isClosed) {
    const askedAt = shared.elapsed();
    if (askedAt < renewal.askAt()) {
      await waiter.wait(renewal.askAt() - askedAt);
      continue;
    }
    let cancel = (): void => {};
    const lapsed = new Promise<false>((resolve) => {
      cancel = after(renewal.patience(askedAt), () => resolve(false));
    });
    try {
      if (!(await Promise.race([port.background<boolean>(renew, over.signal), lapsed]))) break;
      renewal.landed(askedAt);
    } catch (error) {
      if (over.signal.aborted || !renewal.failed(shared.elapsed())) break;
      shared.survived("renew", error);
    } finally {
      cancel();
    }
  }
  renewal.free();
  waiter.end();
  const wasLost = !over.signal.aborted;
  over.abort();
  return wasLost;
}
