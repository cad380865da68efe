import { repeat } from "./dom";
import { placeOrder } from "./order";
import { CUSTOMERS, ITEMS, readSettings, type Shop } from "./shop";

const ORDER_EVERY_MS = 1300;

const pick = <T>(choices: readonly T[]): T => choices[Math.floor(Math.random() * choices.length)] as T;

/** Places made-up orders, so that there is something to watch. */
export function simulateShoppers(shop: Shop): void {
  void repeat(ORDER_EVERY_MS / 4, async () => {
    if (!(await readSettings(shop)).shoppers) return;
    // The limiter is shared, so more tabs do not mean more shoppers.
    const { allowed } = await shop.store.rateLimit("shoppers", { limit: 1, per: ORDER_EVERY_MS });
    if (allowed) await placeOrder(shop, { customer: pick(CUSTOMERS), item: pick(ITEMS).name, note: "" });
  });
}
