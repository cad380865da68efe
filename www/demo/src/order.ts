import type { Order, Shop } from "./shop";

/** The ids that an order's writes were given. */
export interface Receipt {
  order: number;
  job: number;
  offset: number;
}

class Declined extends Error {}

/** Gives nothing if it is rolled back: the ids that it had then go to the next order. */
export async function placeOrder(
  { store, tasks, sales }: Shop,
  wanted: Order,
  { isYours = false, rollsBack = false } = {},
): Promise<Receipt | undefined> {
  try {
    return await store.transaction(async (tx) => {
      const insert = "INSERT INTO orders (customer, item, note) VALUES (?, ?, ?)";
      const order = Number((await tx.run(insert, [wanted.customer, wanted.item, wanted.note])).lastInsertRowid);
      const sale = { order, ...wanted };
      const job = await tasks.within(tx).enqueue({ kind: "pack", ...sale }, { key: wanted.customer });
      await tx.run("UPDATE orders SET job = ? WHERE id = ?", [job, order]);
      if (isYours) await tx.run("INSERT INTO your_orders VALUES (?)", [order]);
      const offset = await sales.within(tx).publish(sale);
      await tx.notify("orders", sale);
      if (rollsBack) throw new Declined();
      return { order, job, offset };
    });
  } catch (error) {
    if (error instanceof Declined) return undefined;
    throw error;
  }
}
