import type { Order, Shop } from "./shop";

/** The ids that an order's writes were given, which count for nothing unless it committed. */
export interface Receipt {
  committed: boolean;
  order: number;
  job: number;
  offset: number;
}

class Declined extends Error {
  constructor(readonly receipt: Receipt) {
    super("card declined");
  }
}

export async function placeOrder({ store, tasks, sales }: Shop, wanted: Order, rollBack = false): Promise<Receipt> {
  try {
    return await store.transaction(async (tx) => {
      const insert = "INSERT INTO orders (customer, item, note) VALUES (?, ?, ?)";
      const order = Number((await tx.run(insert, [wanted.customer, wanted.item, wanted.note])).lastInsertRowid);
      const sale = { order, ...wanted };
      const job = await tasks.within(tx).enqueue({ kind: "pack", ...sale }, { key: wanted.customer });
      await tx.run("UPDATE orders SET job = ? WHERE id = ?", [job, order]);
      const offset = await sales.within(tx).publish(sale);
      await tx.notify("orders", sale);
      if (rollBack) throw new Declined({ committed: false, order, job, offset });
      return { committed: true, order, job, offset };
    });
  } catch (error) {
    if (error instanceof Declined) return error.receipt;
    throw error;
  }
}
