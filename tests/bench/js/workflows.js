// `workflows.js <subject> <case> <location>`: one run of a workflow row, printed as a number.
// Each checks that every step ran exactly once.

import assert from "node:assert/strict";
import { openStore, poolOfTen } from "./stores.js";
import { email } from "./workloads.js";

const [subject, name, location] = process.argv.slice(2);
const isPostgres = location.startsWith("postgres");

const STEPS = 10;
const RUNS = name === "steps-1" ? 100 : 320;
const AT_ONCE = name === "steps-1" ? 1 : 32;

const ran = [];

/** The workflow that every subject runs. `step(name, body)` is that subject's durable call. */
async function tenSteps(run, step) {
  for (let index = 0; index < STEPS; index++) {
    const n = run * STEPS + index;
    await step(`step ${index}`, async () => {
      ran.push(n);
      return email(n);
    });
  }
}

/** Calls `start` for each run, from `AT_ONCE` tasks, and then waits for `finish`. Gives steps per second. */
async function measure(start, finish) {
  const began = performance.now();
  let next = 0;
  const startSome = async () => {
    while (next < RUNS) await start(next++);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, startSome));
  await finish?.();
  const seconds = (performance.now() - began) / 1000;
  assert.deepEqual([ran.length, new Set(ran).size], [RUNS * STEPS, RUNS * STEPS]);
  return ran.length / seconds;
}

const drain = (store) => store.runDue({ timeout: 3_600_000 });

/** Gives milliseconds for each child. */
async function children(store, count) {
  const child = store.workflow("child");
  const parent = store.workflow("parent");
  child.work((run) => email(run.input), { concurrency: AT_ONCE, autoStart: false });
  const inputs = Array.from({ length: count }, (_, n) => n);
  parent.work(async (run) => (await run.children("all", child, inputs)).map(({ value }) => value.n), {
    autoStart: false,
  });
  const once = async () => {
    const began = performance.now();
    const id = await parent.start(null);
    await drain(store);
    assert.deepEqual(await parent.result(id), inputs);
    return performance.now() - began;
  };
  // Both sizes make 10,000 children in all, so that each is as warm as the other.
  let total = 0;
  for (let made = 0; made < 10_000; made += count) total += await once();
  return total / 10_000;
}

/** Suspending a million runs one by one would take Postgres half an hour, so one that waits is copied. */
async function copyWaitingRuns(count) {
  const pool = await poolOfTen(location);
  const copies = `generate_series(2001, ${2000 + count}) n`;
  const changes = { jobs: "'id', n", runs: "'job_id', n, 'id', n", journal: "'run', n" };
  for (const [table, change] of Object.entries(changes)) {
    await pool.query(`INSERT INTO quaystore.${table} SELECT copy.*
      FROM (SELECT original FROM quaystore.${table} original LIMIT 1) one, ${copies},
        jsonb_populate_record(one.original, jsonb_build_object(${change})) copy`);
  }
  await pool.query(`SELECT setval('quaystore.job_ids', ${2000 + count})`);
  // The server would otherwise do these while we measure.
  for (const command of ["VACUUM ANALYZE", "CHECKPOINT"]) await pool.query(command);
}

const subjects = {
  async npm() {
    const store = await openStore(location);
    if (name.startsWith("children")) return children(store, { "children-1k": 1000, "children-10k": 10_000 }[name]);
    const workflow = store.workflow("w");
    const steps = (run) => tenSteps(run.input, (step, body) => run.step(step, body));
    workflow.work((run) => (run.input === null ? run.waitFor("wait", "never") : steps(run)), {
      concurrency: AT_ONCE,
      autoStart: false,
    });
    const waiting =
      { "beside-1k": 1000, "beside-1m": 1_000_000, "memory-100k": 100_000, "memory-1m": 1_000_000 }[name] ?? 0;
    const toSuspend = isPostgres ? Math.min(waiting, 1000) : waiting;
    for (let made = 0; made < toSuspend; made += 1000) {
      await workflow.startMany(new Array(1000).fill(null));
      await drain(store);
    }
    if (waiting > toSuspend) await copyWaitingRuns(waiting - toSuspend);
    const rate = await measure(
      (run) => workflow.start(run),
      () => drain(store),
    );
    return name.startsWith("memory") ? process.resourceUsage().maxRSS / 1000 : rate;
  },

  /** Its `result()` polls slowly, so the run ends when its worker has stopped after the last step. */
  async openworkflow() {
    const { OpenWorkflow } = await import("openworkflow");
    const backend = isPostgres
      ? await (await import("openworkflow/postgres")).BackendPostgres.connect(location)
      : (await import("openworkflow/sqlite")).BackendSqlite.connect(location);
    const client = new OpenWorkflow({ backend });
    const done = Promise.withResolvers();
    let left = RUNS;
    const workflow = client.defineWorkflow({ name: "w" }, async ({ input, step }) => {
      await tenSteps(input.run, (name, body) => step.run({ name }, body));
      if (--left === 0) done.resolve();
    });
    const worker = client.newWorker({ concurrency: AT_ONCE });
    const finish = async () => {
      await worker.start();
      await done.promise;
      await worker.stop();
    };
    return measure((run) => workflow.run({ run }), finish);
  },

  /** Each run is called directly, which is its fastest way: it passes through no queue. */
  async dbos() {
    const { DBOS } = await import("@dbos-inc/dbos-sdk");
    const steps = (run) => tenSteps(run, (name, body) => DBOS.runStep(body, { name }));
    const workflow = DBOS.registerWorkflow(steps, { name: "w" });
    DBOS.setConfig({ name: "bench", systemDatabaseUrl: location, logLevel: "error", runAdminServer: false });
    await DBOS.launch();
    return measure(workflow);
  },

  /** One prepared insert for each step. */
  async "bare-steps"() {
    const table = "CREATE TABLE steps (run bigint, name text, value text, PRIMARY KEY (run, name))";
    let insert;
    if (isPostgres) {
      const pool = await poolOfTen(location);
      await pool.query(table);
      insert = (values) => pool.query({ name: "insert", text: "INSERT INTO steps VALUES ($1, $2, $3)", values });
    } else {
      const db = new (await import("better-sqlite3")).default(location);
      db.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; ${table}`);
      const statement = db.prepare("INSERT INTO steps VALUES (?, ?, ?)");
      insert = (values) => statement.run(values);
    }
    return measure((run) => tenSteps(run, async (step, body) => insert([run, step, JSON.stringify(await body())])));
  },
};

console.log(await subjects[subject]());
process.exit(0);
