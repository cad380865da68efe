// Another process on a test's database. It obeys one command per line, and answers each with a line.

import process from "node:process";
import { createInterface } from "node:readline";
import { open } from "quaystore";
import { churn, say } from "./churn.js";
import { load, pile, wasmBytes } from "./load.js";

let store;
let lock;

/** Failures that the store survives are expected, since its server gets killed. */
async function connect(url, driver, options) {
  const pool = driver === "postgres.js" ? (await import("postgres")).default(url) : url;
  return (await import("quaystore/postgres")).connect(pool, { ...options, onEvent() {} });
}

const commands = {
  async open(mode) {
    const [location, options] = [process.argv[2], { safetyPoll: 60_000, lockTimeout: 20_000 }];
    if (location.startsWith("postgres:") || mode === "postgres") store = await connect(location, mode, options);
    else store = await open(location, { ...options, shared: mode === "shared" });
    return "ok";
  },
  close: () => store.close(),
  enqueue: (payload) => store.queue("q").enqueue(payload),
  notify: (payload) => store.notify("c", payload),
  query: async (sql) => (await store.all(sql)).map(Object.values),
  churn: (role) => churn(store, role),
  load: (ms) => load(store, Number(ms)),
  pile: (count) => pile(store, Number(count)),
  wasmBytes,
  exit: () => process.exit(0),
  lock() {
    lock = store.tryLock("l", { ttl: 600_000 });
    return lock?.token;
  },
  unlock: () => lock.release(),
  count(times) {
    for (let done = 0; done < times; done++) {
      store.transaction((tx) => tx.run("UPDATE counter SET n = ?", [tx.all("SELECT n FROM counter")[0].n + 1]));
    }
  },
  relay: () => void store.queue("to js").work((job) => store.queue("from js").enqueue(job.payload)),
  hang: () => new Promise((started) => store.queue("q").work(() => new Promise(() => started()))),
  listen: () => store.listen("c").then(() => 1),
  /** Works `q`, and records who did each job. */
  work() {
    store.queue("q").work(async (job) => {
      await new Promise((resolve) => setTimeout(resolve, 20));
      store.queue("done").enqueue({ payload: job.payload, pid: process.pid });
    });
  },
  /** Leaves one of everything waiting, for `close` to end. */
  async wait() {
    store.queue("q", { resultTtl: 1 }).work(() => {});
    store.runSchedules();
    store.listen("c").next();
    store.stream("s").subscribe("c").next();
    const later = store.queue("later", { resultTtl: 1 });
    later.waitFor(later.enqueue(0)).catch(() => {});
    store.withLock("l", { ttl: 1e9 }, () => new Promise(() => {}));
    store.withLock("l", { ttl: 1e9 }, () => {}).catch(() => {});
    await new Promise((resolve) => setTimeout(resolve, 30));
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [, command, rest] = /^(\S+) ?(.*)$/.exec(line);
  try {
    say(JSON.stringify((await commands[command](rest)) ?? null));
  } catch (error) {
    say(`${error.code}: ${error.message}`);
  }
}
