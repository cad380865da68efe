// The packed package in the smallest real project of each tool, with no configuration.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import process from "node:process";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { until } from "../contract/expect.js";
import { freshFolder, inTests } from "../support/files.js";
import { recipe } from "../support/manual.js";
import { freshDatabase, query } from "../support/postgres.js";
import { Child, run, runtimes } from "../support/processes.js";

const here = import.meta.dirname;
const tool = (name) => ["node24", path.join("node_modules/.bin", name)];
const env = { ...process.env, NEXT_TELEMETRY_DISABLED: "1", NO_COLOR: "1", DATABASE_URL: await freshDatabase() };

/** A project with every tool, and the package, installed as npm would have it: as files, and not behind a link. */
function project(files) {
  const cwd = freshFolder();
  run(["cp", "-a", "--reflink=auto", path.join(here, "node_modules"), cwd]);
  for (const [name, text] of Object.entries({ "package.json": "{}", ...files })) {
    fs.mkdirSync(path.dirname(path.join(cwd, name)), { recursive: true });
    fs.writeFileSync(path.join(cwd, name), text);
  }
  return cwd;
}

/** An async function's body, which gives "owned shared postgres". */
const RUN_A_JOB_ON_EACH = `
  const ran = [];
  const stores = { owned: await open("a.db"), shared: await open("b.db", { shared: true }), postgres: await connect(process.env.DATABASE_URL) };
  for (const [name, store] of Object.entries(stores)) {
    await store.queue("q").enqueue(name, { runAt: new Date(0) });
    store.queue("q").work((job) => void ran.push(job.payload));
    await store.runDue();
    await store.close();
  }
  return ran.join(" ");`;
const RAN = "owned shared postgres";
const IMPORTS = 'import { open } from "quaystore"; import { connect } from "quaystore/postgres";';
const REQUIRES = 'const { open } = require("quaystore"); const { connect } = require("quaystore/postgres");';
const main = `async function main() { ${RUN_A_JOB_ON_EACH} }`;
const check = `test("a job runs", async () => expect(await main()).toBe("${RAN}"), 60000);`;

const shared = project({
  "import.mjs": `${IMPORTS} ${main} main().then(console.log);`,
  "require.cjs": `${REQUIRES} ${main} main().then(console.log);`,
  "jest/a.test.js": `${REQUIRES} ${main} ${check}`,
  "vitest/a.test.mjs": `import { expect, test } from "vitest"; ${IMPORTS} ${main} ${check}`,
});
const inShared = { cwd: shared, env };
const esbuild = [path.join(shared, "node_modules/.bin/esbuild"), "--bundle", "--platform=node"];

for (const [name, command, runtime, output] of [
  ["esbuild, to ESM", [...esbuild, "import.mjs", "--format=esm", "--external:pg"], runtimes.node24, "out.mjs"],
  ["esbuild, to CommonJS", [...esbuild, "import.mjs", "--minify"], runtimes.node24, "out.cjs"],
  ["esbuild, from require", [...esbuild, "require.cjs"], runtimes.node24, "out.cjs"],
  ["bun build, for Bun", [...runtimes.bun, "build", "import.mjs", "--target=bun"], runtimes.bun, "out.js"],
  ["bun build, for Node", [...runtimes.bun, "build", "import.mjs", "--target=node"], runtimes.node24, "out.mjs"],
]) {
  test(`${name}: the bundle runs by itself`, () => {
    const cwd = freshFolder();
    run([...command, `--outfile=${path.join(cwd, output)}`], inShared);
    fs.mkdirSync(path.join(cwd, "node_modules"));
    if (command.includes("--external:pg"))
      fs.symlinkSync(inTests("node_modules/pg"), path.join(cwd, "node_modules/pg"));
    assert.equal(run([...runtime, output], { cwd, env }), RAN);
  });
}

test("Vite, building for a server with the package inside the bundle", () => {
  const config = 'export default { ssr: { noExternal: ["quaystore"] } };';
  fs.writeFileSync(path.join(shared, "ssr.config.mjs"), config);
  run([...tool("vite"), "build", "--config", "ssr.config.mjs", "--ssr", "import.mjs", "--outDir", "ssr"], inShared);
  assert.equal(run([...runtimes.node24, "ssr/import.mjs"], inShared), RAN);
});

test("plain require, with and without Node's own way to require a module", () => {
  for (const runtime of [runtimes.node24, [...runtimes.node24, "--no-experimental-require-module"], runtimes.bun]) {
    assert.equal(run([...runtime, "require.cjs"], inShared), RAN);
  }
});

test("Jest", () => run([...tool("jest"), "jest/"], inShared));

test("Vitest", () => run([...tool("vitest"), "run", "vitest/"], inShared));

async function serving(t, cwd, ...args) {
  // In a group of its own, since it starts other processes.
  const server = new Child([...tool("next"), ...args, "--hostname", "127.0.0.1", "--port", "0"], {
    cwd,
    env,
    detached: true,
  });
  t.after(() => process.kill(-server.process.pid, "SIGKILL"));
  let url;
  while (!url) url = /http:\S+/.exec(await server.hear())?.[0];
  return async (page) => /<main>(.*?)<\/main>/.exec(await (await fetch(`${url}/${page}`)).text())?.[1];
}

for (const bundler of ["turbopack", "webpack"]) {
  const next = () =>
    project({
      "app/layout.js": "export default ({ children }) => <html><body>{children}</body></html>;",
      "app/each/page.js": `${IMPORTS} export const dynamic = "force-dynamic"; ${main}
        export default async function Page() { return <main>{await main()}</main>; }`,
      "jobs.js": recipe("jobs.js").replace('open("app.db")', 'open("app.db", { shared: true })'),
      "app/reload/page.js": `import { emails } from "../../jobs.js"; export const dynamic = "force-dynamic";
        export default function Page() { return <main>{\`first \${emails.enqueue("a")}\`}</main>; }`,
    });

  test(`Next.js with ${bundler}, built`, async (t) => {
    const cwd = next();
    assert.doesNotMatch(
      run(["sh", "-c", '"$@" 2>&1', "-", ...tool("next"), "build", `--${bundler}`], { cwd, env }),
      /Critical|not found|Failed/i,
    );
    const get = await serving(t, cwd, "start");
    assert.deepEqual([await get("each"), await get("reload")], [RAN, "first 1"]);
  });

  test(`Next.js with ${bundler}, through a hot reload`, async (t) => {
    const cwd = next();
    const edit = (file, from, to) =>
      fs.writeFileSync(path.join(cwd, file), fs.readFileSync(path.join(cwd, file), "utf8").replace(from, to));
    // An owned file would refuse a second store, so this shows that there is only one.
    edit("jobs.js", ", { shared: true }", "");
    const get = await serving(t, cwd, "dev", `--${bundler}`);
    assert.equal(await get("reload"), "first 1");
    edit("jobs.js", "emailing", "mailing");
    edit("app/reload/page.js", "first", "second");
    await until(async () => /^second \d+$/.test(await get("reload")));
  });
}

test("drizzle-kit push, with the manual's recipe, keeps our tables and views", async () => {
  const cwd = project({
    "package.json": '{ "type": "module" }',
    "drizzle.config.js": recipe("drizzle.config.js"),
    "schema.js": recipe("schema.js"),
    "fill.js": 'import { open } from "quaystore"; (await open("app.db")).queue("q").enqueue(1);',
  });
  const stored = (sql) => {
    using db = new DatabaseSync(path.join(cwd, "app.db"));
    return db.prepare(sql).all().flatMap(Object.values);
  };
  run([...runtimes.node24, "fill.js"], { cwd });
  const ours = "SELECT sql FROM sqlite_master WHERE name LIKE 'quaystore%' ORDER BY name";
  const before = stored(ours);
  for (const expected of [/Changes applied/, /No changes detected/])
    assert.match(run([...tool("drizzle-kit"), "push"], { cwd, env }), expected);
  assert.deepEqual(
    [stored(ours), stored("SELECT count(*) FROM quaystore_jobs UNION ALL SELECT count(*) FROM orders")],
    [before, [1, 0]],
  );
});

test("drizzle-kit push leaves our schema alone on Postgres", async () => {
  run([...runtimes.node24, "import.mjs"], inShared);
  const schema =
    'import { integer, pgTable } from "drizzle-orm/pg-core"; export const orders = pgTable("orders", { total: integer() });';
  fs.writeFileSync(path.join(shared, "schema.ts"), schema);
  run(
    [...tool("drizzle-kit"), "push", "--dialect=postgresql", "--schema=schema.ts", `--url=${env.DATABASE_URL}`],
    inShared,
  );
  await query(env.DATABASE_URL, "SELECT quaystore.enqueue('after', '1'), (SELECT count(*) FROM orders)");
});
