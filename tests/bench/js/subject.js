// `subject.js <subject> <case> <location>`: one run on Node, printed as a number.

import path from "node:path";
import { release, today } from "../../js/release/versions.js";
import { poolOfTen } from "./stores.js";
import { measure, ours } from "./workloads.js";

const [subject, name, location] = process.argv.slice(2);
const quiet = { error() {}, warn() {}, info() {}, debug() {} };
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Runs a peer's worker until it has handled `count` jobs and `stop` has seen their acks through. */
async function untilHandled(count, handle, start) {
  const done = Promise.withResolvers();
  let left = count;
  const stop = await start((payload) => {
    handle(payload);
    if (--left === 0) done.resolve();
  });
  await done.promise;
  await stop();
}

async function measurePackage(entry) {
  const started = performance.now();
  const store = await (await import(entry)).open(location);
  if (name !== "start") return measure(ours(store), name);
  store.queue("q").enqueue(0);
  return performance.now() - started;
}

/** Both versions are found before the clock starts, and are loaded alike. */
const entryOf = (version) => path.join(version.package, "wasm/dist/hosts/node.js");

const ON_POSTGRES = { singly: 3000 };

const subjects = {
  npm: () => measurePackage(entryOf(today)),

  release: () => measurePackage(entryOf(release)),

  async "npm-pg"() {
    const { connect } = await import("quaystore/postgres");
    return measure(ours(await connect(await poolOfTen(location))), name, ON_POSTGRES);
  },

  /** One prepared insert for each job, into a table with the one index that a queue needs. */
  async "bare-pg"() {
    const pool = await poolOfTen(location);
    await pool.query(`CREATE TABLE jobs (id bigserial PRIMARY KEY, queue text, run_at timestamptz DEFAULT now(), payload text);
      CREATE INDEX ON jobs (queue, run_at, id)`);
    const text = "INSERT INTO jobs (queue, payload) VALUES ('q', $1) RETURNING id";
    const enqueue = (payload) => pool.query({ name: "insert", text, values: [JSON.stringify(payload)] });
    async function drain(handle) {
      for (const row of (await pool.query("DELETE FROM jobs RETURNING payload")).rows) handle(JSON.parse(row.payload));
    }
    return measure({ enqueue, drain }, name, ON_POSTGRES);
  },

  async bullmq() {
    const { createPostgresBackend, Queue, Worker } = await import("bullmq");
    const options = { connection: { connectionString: location, max: 10, migrate: true } };
    const queue = new Queue("q", options, createPostgresBackend);
    await queue.waitUntilReady();
    const start = (handle) => {
      const worker = new Worker(
        "q",
        async (job) => handle(job.data),
        { ...options, concurrency: 8 },
        createPostgresBackend,
      );
      return () => worker.close();
    };
    const drain = (handle, count) => untilHandled(count, handle, start);
    return measure({ enqueue: (payload) => queue.add("q", payload), drain }, name, ON_POSTGRES);
  },

  async plainjob() {
    const [{ default: Database }, { better, defineQueue, defineWorker }] = [
      await import("better-sqlite3"),
      await import("plainjob"),
    ];
    const queue = defineQueue({ connection: better(new Database(location)), logger: quiet });
    const start = (handle) => {
      const worker = defineWorker("q", (job) => handle(JSON.parse(job.data)), { queue, logger: quiet });
      worker.start();
      return () => worker.stop();
    };
    const drain = (handle, count) => untilHandled(count, handle, start);
    const calls = {
      enqueue: (payload) => queue.add("q", payload),
      enqueueMany: (payloads) => queue.addMany("q", payloads),
      drain,
    };
    return measure(calls, name, { batched: name === "drain" ? 10_000 : 50_000 });
  },

  /** With a local queue and batched completions, as its documentation advises for speed. */
  async "graphile-worker"() {
    const { Logger, makeWorkerUtils, run } = await import("graphile-worker");
    const options = { connectionString: location, logger: new Logger(() => () => {}) };
    const utils = await makeWorkerUtils(options);
    await utils.migrate();
    const worker = {
      concurrentJobs: 24,
      maxPoolSize: 25,
      localQueue: { size: 500 },
      completeJobBatchDelay: 0,
      failJobBatchDelay: 0,
    };
    const start = async (handle) => {
      await run({ ...options, noHandleSignals: true, preset: { worker }, taskList: { q: handle } });
      const isEmpty = () =>
        utils.withPgClient(
          async (client) => (await client.query("SELECT FROM graphile_worker.jobs LIMIT 1")).rowCount === 0,
        );
      return async () => {
        while (!(await isEmpty())) await sleep(2);
      };
    };
    const enqueueMany = (payloads) => utils.addJobs(payloads.map((payload) => ({ identifier: "q", payload })));
    const drain = async (handle, count) => {
      await utils.withPgClient((client) => client.query("ANALYZE graphile_worker._private_jobs"));
      await untilHandled(count, handle, start);
    };
    return measure({ enqueue: (payload) => utils.addJob("q", payload), enqueueMany, drain }, name, {
      singly: 1500,
      batched: 30_000,
    });
  },

  async "pg-boss"() {
    const boss = new (await import("pg-boss")).PgBoss(location);
    await boss.start();
    await boss.createQueue("q");
    async function drain(handle) {
      for (;;) {
        const jobs = await boss.fetch("q", { batchSize: 1000 });
        if (jobs.length === 0) return;
        for (const job of jobs) handle(job.data);
        await boss.complete(
          "q",
          jobs.map((job) => job.id),
        );
      }
    }
    const enqueueMany = (payloads) =>
      boss.insert(
        "q",
        payloads.map((data) => ({ data })),
      );
    return measure({ enqueue: (payload) => boss.send("q", payload), enqueueMany, drain }, name, {
      singly: 1000,
      batched: 15_000,
    });
  },

  async chromium() {
    const [{ launch, serve }, { repository }] = [
      await import("../../js/support/browser.js"),
      await import("../../js/support/files.js"),
    ];
    const browser = await launch(location);
    const page = await browser.newPage();
    await page.goto(`${await serve(`${repository}/tests`)}/bench/js/page.html`);
    const rate = await page.evaluate((name) => globalThis.measureInPage(name), name);
    await browser.close();
    return rate;
  },

  async workerd() {
    const server = await (await import("../../js/support/workerd.js")).built(import.meta.dirname)();
    const rate = await (await fetch(server.url, { method: "POST", body: name })).json();
    await server.kill();
    return rate;
  },
};

console.log(await subjects[subject]());
process.exit(0);
