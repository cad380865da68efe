// The worker that the workerd tests drive. A request's body is `[object's name, method, ...arguments]`.

import { DurableObject } from "cloudflare:workers";
import * as api from "quaystore";
import { failuresOf, suite } from "../contract/suite.js";

export class Shop extends DurableObject {
  /** A name that starts with `worker` gets one, and with `own` its owner keeps the alarm. */
  constructor(ctx, env) {
    super(ctx, env);
    this.told = [];
    this.alarms = 0;
    this.errors = [];
    if (!/^(worker|own)/.test(ctx.id.name ?? "worker")) return;
    const onNextDue = ctx.id.name?.startsWith("own") ? (at) => void this.told.push(at) : undefined;
    this.store = api.attach(ctx.storage, {
      onNextDue,
      onEvent: ({ error }) => error && this.errors.push(error.message),
    });
    this.store.run("CREATE TABLE IF NOT EXISTS ran (what, attempts, at)");
    this.queue = this.store.queue("q", { backoffBase: 1500, visibilityTimeout: 1500 });
    const handler = ({ payload, attempts }) => {
      if (attempts === 1 && payload === "retries") throw new Error("once");
      if (attempts === 1 && payload === "hangs") return new Promise(() => {});
      if (payload === "deletes all") return this.ctx.storage.deleteAll();
      this.store.run("INSERT INTO ran VALUES (?, ?, ?)", [payload, attempts, Date.now()]);
    };
    this.queue.work(handler, { autoStart: !ctx.id.name?.endsWith("by runDue") });
    if (ctx.id.name?.endsWith("with a workflow")) this.#workOnRuns();
  }

  #workOnRuns() {
    const note = (what) => (tx) => tx.run("INSERT INTO ran VALUES (?, 1, ?)", [what, Date.now()]);
    this.store.workflow("flow").work(async (run) => {
      await run.transaction("before", note("before"));
      await run.sleep("nap", 2500);
      await run.transaction("after", note("after"));
    });
  }

  statusOf(id) {
    return this.store.workflow("flow").get(id).status;
  }

  startRun() {
    return this.store.workflow("flow").start(null);
  }

  alarm() {
    this.alarms++;
    return this.store.runDue();
  }

  play(text, index) {
    const stores = [];
    const open = (options) => stores[stores.push(api.attach(this.ctx.storage, options)) - 1];
    // These stores hold no timers while idle, so they need the alarm.
    this.store = { runDue: () => Promise.allSettled(stores.map((store) => store.runDue())) };
    return failuresOf({ api, open }, [suite(text, { hasAlarm: true })[index]]);
  }

  enqueue(...jobs) {
    for (const [payload, options] of jobs) this.queue.enqueue(payload, options);
  }

  schedule(spec) {
    this.store.schedule("n", { spec, queue: this.queue, payload: "scheduled" });
  }

  /** With the object's own SQL, in the object's own transaction. */
  order(commits) {
    try {
      this.ctx.storage.transactionSync(() => {
        this.ctx.storage.sql.exec("INSERT INTO ran VALUES ('row', 0, 0)");
        this.queue.enqueue("job");
        if (!commits) throw new Error("undo");
      });
    } catch (error) {
      if (commits) throw error;
    }
  }

  /** In the object's async transaction, whose body outlasts a timer. */
  async orderSlowly(payload, options, commits) {
    const body = async () => {
      this.queue.enqueue(payload, options);
      await scheduler.wait(50);
      if (!commits) throw new Error("undo");
    };
    await this.ctx.storage.transaction(body).catch(() => {});
  }

  sql(sql) {
    return this.ctx.storage.sql.exec(sql).toArray();
  }

  counts() {
    return { alarms: this.alarms, errors: this.errors, jobs: this.queue.list().map(({ id }) => id) };
  }

  /** The store does not hear of this job, so it sets no alarm for it. */
  hangInRunDue() {
    this.ctx.storage.sql.exec(
      `INSERT INTO quaystore_enqueue (queue, payload) VALUES ('q', '"hangs"');
      UPDATE quaystore_jobs SET visibility_ms = 1500`,
    );
    this.store.runDue();
  }

  enqueueBySql() {
    this.ctx.storage.sql.exec(`INSERT INTO quaystore_enqueue (queue, payload) VALUES ('q', '"by SQL"')`);
    return this.store.runDue();
  }

  async state() {
    const ran = this.store.all("SELECT * FROM ran ORDER BY what");
    return {
      ran,
      jobs: this.queue.list().map((job) => job.state),
      alarm: await this.ctx.storage.getAlarm(),
      told: this.told,
    };
  }

  async deleteAll() {
    await this.ctx.storage.deleteAll();
    return this.ctx.storage.getAlarm();
  }

  loseAlarm() {
    return this.ctx.storage.deleteAlarm();
  }

  evict() {
    this.ctx.abort();
  }
}

export default {
  async fetch(request, env) {
    const [name, method, ...args] = await request.json();
    if (name === "memory")
      return Response.json(await failuresOf({ api, open: (options) => api.open(":memory:", options) }, suite(args[0])));
    if (name === "file") return Response.json(await api.open("app.db").catch((error) => error.message));
    return Response.json((await env.SHOP.getByName(name)[method](...args)) ?? null);
  },
};
