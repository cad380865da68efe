import { DurableObject } from "cloudflare:workers";
import { attach } from "quaystore";
import { measure, ours } from "./workloads.js";

export class Shop extends DurableObject {
  run(name) {
    const subject = ours(attach(this.ctx.storage, { onNextDue() {} }));
    // The runtime would otherwise make one commit of all these calls, after the timing.
    const committing = (call) => (given) => call(given) && this.ctx.storage.sync();
    const calls = { ...subject, enqueue: committing(subject.enqueue), enqueueMany: committing(subject.enqueueMany) };
    return measure(calls, name, { singly: 1000, batched: 20_000 });
  }
}

export default {
  fetch: async (request, env) => Response.json(await env.SHOP.getByName("bench").run(await request.text())),
};
