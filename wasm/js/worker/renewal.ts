// Keeping a lock or a claim while the caller's own function runs.

import { Renewal } from "../generated/quaystore.js";
import type { StorePort } from "../ports/port.js";
import { Waiter } from "../runtime/hub.js";
import type { Request } from "../runtime/request.js";
import { after } from "../runtime/wait.js";

/** Renews until `over` is aborted. Gives true if first it is refused, or no renewal lands for a whole TTL. */
export async function keep(
  port: StorePort<boolean>,
  renew: Request,
  ttl: number,
  since: number,
  over: AbortController,
): Promise<boolean> {
  const state = port.state;
  // Nothing wakes this topic but a manual clock's move, or the store's close.
  const waiter = new Waiter(state.hub, "clock", over.signal);
  const renewal = new Renewal(ttl, since);
  while (!over.signal.aborted && !state.isClosed) {
    const askedAt = state.elapsed();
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
      if (over.signal.aborted || !renewal.failed(state.elapsed())) break;
      state.survived("renew", error);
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
