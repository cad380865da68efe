import { DurableObject } from "cloudflare:workers";
import { attach } from "quaystore";
import { dashboard } from "quaystore/dashboard";

export class Shop extends DurableObject {
  constructor(ctx, env) {
    super(ctx, env);
    this.store = attach(ctx.storage);
    const q = this.store.queue("q");
    q.configure({ history: 600_000, ordered: true, onDead: "block" });
    q.work((job) => job.payload);
    q.enqueue("later", { delay: 3_600_000, key: "k" });
    this.store.workflow("flow").start(null, { id: "r" });
    this.store.schedule("nightly", { spec: "@daily", queue: q, payload: 1 });
    this.store.stream("sales").publish(1);
    const authorize = (request) => request.headers.get("cookie") === "user=admin";
    this.handle = dashboard(this.store, { basePath: "/jobs", authorize });
  }

  fetch(request) {
    return this.handle(request);
  }

  alarm() {
    return this.store.runDue();
  }
}

export default { fetch: (request, env) => env.SHOP.getByName("shop").fetch(request) };
