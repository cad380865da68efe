// The packed package as users get it, outside the checkout.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { launch, serve } from "../support/browser.js";
import { freshFolder, inTests, repository } from "../support/files.js";
import { Child, run, runtimes } from "../support/processes.js";
import { app, SHOP_PRINTS, shop, version } from "../support/projects.js";

const tarball = path.join(repository, `target/npm/quaystore-${version}.tgz`);
const tool = (name) => ["node24", fs.realpathSync(inTests(`node_modules/.bin/${name}`))];

test("the tarball has no dependency or install script, and runs the demo on every runtime", () => {
  const cwd = app(tarball, shop);
  const manifest = JSON.parse(fs.readFileSync(path.join(cwd, "node_modules/quaystore/package.json")));
  assert.deepEqual([manifest.dependencies, manifest.scripts], [undefined, undefined]);
  for (const runtime of Object.values(runtimes)) assert.equal(run([...runtime, "orders.js"], { cwd }), SHOP_PRINTS);
});

test("a bundle of the demo runs with nothing beside it, and so does the CommonJS build", () => {
  const program = 'require("quaystore").open("app.db").then((store) => console.log(store.queue("q").enqueue(1)));';
  const [cwd, elsewhere] = [app(tarball, { ...shop, "main.cjs": program }), freshFolder()];
  const esbuild = [path.join(repository, "tests/tools/node_modules/.bin/esbuild"), "--bundle", "--platform=node"];
  run([...esbuild, "orders.js", "--format=esm", `--outfile=${elsewhere}/orders.mjs`], { cwd });
  assert.equal(run([...runtimes.node20, "orders.mjs"], { cwd: elsewhere }), SHOP_PRINTS);
  assert.equal(run([...runtimes.node24, "--no-experimental-require-module", "main.cjs"], { cwd }), "1");
});

test("the package installs a command, which has the dashboard alone", () => {
  const cwd = app(tarball, {});
  assert.match(run([path.join(cwd, "node_modules/.bin/quaystore"), "--help"], { cwd }), /Usage: quaystore dashboard/);
});

test("without the pg package, a URL says what to install", () => {
  const program = `import { connect } from "quaystore/postgres";
    await connect("postgres://me:secret@127.0.0.1/db").catch(({ code, message }) => console.log(code, message));`;
  const printed = run([...runtimes.node24, "main.js"], { cwd: app(tarball, { "main.js": program }) });
  assert.match(printed, /^InvalidArgument a URL needs the pg package; run `npm install pg`/);
  assert.doesNotMatch(printed, /secret/);
});

test("publint and Are the Types Wrong find nothing", () => {
  assert.match(run([...tool("publint"), "--strict", tarball]), /All good/);
  run([...tool("attw"), tarball, "--exclude-entrypoints", "browser"]);
  run([...tool("attw"), tarball, "--profile", "esm-only"]);
});

test("the types check a strict program, and refuse wrong ones", () => {
  const cwd = app(tarball, {
    "main.ts": `import { open, type Job, type Store } from "quaystore";
      import type { ChildRuns, ParentRun, StepKind, StepStatus, StoreWithin, WorkflowWorkOptions } from "quaystore";
      import { connect, StepError, type Workflow } from "quaystore/browser";
      import { connect as connectPostgres, fromKysely } from "quaystore/postgres";
      import { dashboard, forNode, type NodeRequest, type RedactField } from "quaystore/dashboard";
      import * as v from "valibot";
      import * as z from "zod";
      await using store = await open(":memory:");
      const q = store.queue<{ to: string }>("q");
      const id: number = store.transaction((tx) => q.within(tx).enqueue({ to: "a" }));
      const job: Job<{ to: string }> | null = q.claimOne();
      const tabs: Store<true> = await connect("app");
      const later: Promise<number> = tabs.transaction(async (tx) => await tabs.queue("q").within(tx).enqueue(1));
      const onPostgres: Store<true> = await connectPostgres("postgres://", { schema: "jobs", listen: false });
      const ids: number[] = await onPostgres.queue("q").within(fromKysely({})).enqueueMany([1]);
      // @ts-expect-error
      onPostgres.queue("q").within({});
      // @ts-expect-error
      onPostgres.queue("q").within({ orm: "Kysely" });
      const handle: (request: Request) => Promise<Response> = dashboard(onPostgres, { authorize: () => false });
      // @ts-expect-error
      dashboard(store, {});
      const forAdmins = dashboard(store, { authorize: (_, user: { isAdmin: boolean }) => user.isAdmin });
      forAdmins(new Request("http://app/"), { isAdmin: true });
      // @ts-expect-error
      forAdmins(new Request("http://app/"));
      forNode(dashboard(store, { authorize: (_, incoming) => incoming.method === "GET" }));
      forNode(dashboard(store, { authorize: (_, incoming: NodeRequest & { user: string }) => incoming.user === "a" }));
      forNode(dashboard(store, { authorize: () => true }));
      const flow = store.workflow<{ total: number }, string>("flow");
      flow.work(async (run) => (await run.step("double", () => run.input.total * 2)).toFixed());
      const result: string = await flow.result(flow.start({ total: 1 }));
      // @ts-expect-error
      flow.start({ total: "1" });
      const inTabs: Workflow<number, number, true> = tabs.workflow("flow");
      flow.work(async (run) => (await run.child("child", flow, { total: 1 })).trim());
      // @ts-expect-error
      flow.work((run) => run.child("child", q, null));
      store.schedule("n", { spec: "@daily", workflow: flow, payload: { total: 1 } });
      // @ts-expect-error
      store.schedule("n", { spec: "@daily", workflow: flow, queue: "q" });
      // @ts-expect-error
      store.schedule("n", { spec: "@daily", workflow: flow, maxAttempts: 1 });
      // @ts-expect-error
      store.stats().workflows[0]?.controls.history;
      const dates = store.queue("dates", { payloadSchema: z.string().transform((text) => new Date(text)) });
      dates.work((job) => job.payload.getTime());
      const stored: string | undefined = dates.search().jobs[0]?.payload;
      store.schedule("n", { spec: "@daily", queue: dates, payload: "2030-01-31" });
      // @ts-expect-error
      dates.enqueue(new Date());
      const lengths = store.outbox("lengths", { payloadSchema: v.pipe(v.string(), v.transform((text) => text.length)) });
      const length: number | undefined = lengths.claimOne()?.payload;
      // @ts-expect-error
      lengths.enqueue(1);
      // @ts-expect-error
      q.enqueue({ to: id });
      // @ts-expect-error
      q.enqueue({ to: "a" }, { dealy: 5 });`,
  });
  for (const name of ["valibot", "zod"])
    fs.symlinkSync(inTests(`node_modules/${name}`), path.join(cwd, "node_modules", name));
  run(
    [
      path.join(repository, "tests/tools/node_modules/.bin/tsc"),
      "--strict",
      "--noEmit",
      "--module",
      "nodenext",
      "--target",
      "es2022",
      "main.ts",
    ],
    { cwd },
  );
});

const wasmModule = (name) => fs.readFileSync(inTests(`node_modules/quaystore/wasm/dist/generated/${name}_bg.wasm`));

// Its budget is 650 KB, which it misses: see docs/performance.md. This keeps it from growing further unseen.
test("the module is at most 750 KB gzipped", () => {
  const { length } = gzipSync(wasmModule("quaystore"));
  assert.ok(length <= 750_000, `${length} bytes`);
});

test("the module for Postgres holds no SQLite", () => {
  const holdsSqlite = (name) => wasmModule(name).includes("database disk image is malformed");
  assert.deepEqual([holdsSqlite("quaystore"), holdsSqlite("postgres")], [true, false]);
});

test("a job runs in a new Vite app with no set-up, in dev and built", async (t) => {
  const cwd = app(tarball, {
    "index.html": '<script type="module" src="./main.js"></script>',
    "main.js": `import { open } from "quaystore";
      import { connect } from "quaystore/browser";
      const ran = (store) => new Promise((resolve) => {
        store.queue("q").enqueue("ran");
        store.queue("q").work((job) => resolve(job.payload));
      });
      Promise.all([open(":memory:").then(ran), connect("app").then(ran)]).catch(String).then((all) => { document.title = all; });`,
  });
  assert.doesNotMatch(run(["sh", "-c", '"$@" 2>&1', "-", ...tool("vite"), "build"], { cwd }), /externalized|warn/i);
  const bundled = fs.readdirSync(path.join(cwd, "dist/assets")).join();
  assert.match(bundled, /quaystore_bg/);
  const scripts = bundled.split(",").map((name) => fs.readFileSync(path.join(cwd, "dist/assets", name), "latin1"));
  assert.ok(!scripts.some((text) => text.includes("<!doctype html>")), "nor any of the dashboard's page");
  assert.doesNotMatch(bundled, /postgres/, "an app that does not import Postgres bundles none of it");
  const dev = new Child([...tool("vite"), "--host", "127.0.0.1", "--port", "0"], {
    cwd,
    env: { ...process.env, NO_COLOR: "1" },
  });
  const browser = await launch(freshFolder());
  t.after(() => Promise.all([dev.kill(), browser.close()]));
  let devUrl;
  while (!devUrl) devUrl = /http:\S+/.exec(await dev.hear())?.[0];
  for (const url of [devUrl, await serve(path.join(cwd, "dist"))]) {
    const page = await browser.newPage();
    await page.goto(url);
    await page.waitForFunction(() => document.title);
    assert.equal(await page.title(), "ran,ran");
  }
});
