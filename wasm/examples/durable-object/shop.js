// POST an address to take an order. Its receipt is sent a second later, even if the object is gone by then.

import { DurableObject } from "cloudflare:workers";
import { attach } from "quaystore";

export class Shop extends DurableObject {
  constructor(ctx, env) {
    super(ctx, env);
    this.store = attach(ctx.storage);
    this.store.run("CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, email TEXT, sent INTEGER DEFAULT 0)");
    this.receipts = this.store.queue("receipts");
    this.receipts.work(({ payload }) => {
      this.store.run("UPDATE orders SET sent = 1 WHERE id = ?", [payload.order]);
    });
  }

  order(email) {
    return this.store.transaction((tx) => {
      const order = tx.run("INSERT INTO orders (email) VALUES (?)", [email]).lastInsertRowid;
      this.receipts.within(tx).enqueue({ order }, { delay: 1000 });
      return order;
    });
  }

  orders() {
    return this.store.all("SELECT * FROM orders");
  }

  async alarm() {
    await this.store.runDue();
  }
}

export default {
  async fetch(request, env) {
    const shop = env.SHOP.getByName("shop");
    return Response.json(request.method === "POST" ? await shop.order(await request.text()) : await shop.orders());
  },
};
