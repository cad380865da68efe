// The package and the crate as users get them, outside the checkout.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { launch, serve } from "../support/browser.js";
import { freshFolder, inTests, repository } from "../support/files.js";
import { Child, run, runtimes } from "../support/processes.js";

const { version } = JSON.parse(fs.readFileSync(path.join(repository, "package.json")));
const tarball = path.join(repository, `target/npm/quaystore-${version}.tgz`);
const tool = (name) => ["node24", fs.realpathSync(inTests(`node_modules/.bin/${name}`))];

const SHOP_PRINTS = `order 1 placed by a@example.com
order by b@example.com rolled back: the card was declined
order 2 placed by c@busy.example
order 3 placed by d@invalid
emailed a@example.com on attempt 1
emailed c@busy.example on attempt 2
after a restart, the email to d@invalid is dead: no such domain
after a restart, the email to a@example.com is pending: due next week`;

function project(files) {
  const cwd = freshFolder();
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(cwd, name)), { recursive: true });
    fs.writeFileSync(path.join(cwd, name), text);
  }
  return cwd;
}

function app(source, files, env = process.env) {
  const cwd = project({ "package.json": '{ "type": "module" }', ...files });
  run(["npm", "install", source], { cwd, env });
  return cwd;
}

const inRepository = (file) => fs.readFileSync(path.join(repository, file), "utf8");
const shop = { "orders.js": inRepository("wasm/examples/orders.js") };

/** A repository that holds the working tree as it is now, uncommitted changes too. */
function gitUrl() {
  const [cwd, files] = [
    freshFolder(),
    run(["git", "ls-files", "-co", "--exclude-standard"], { cwd: repository }).split("\n"),
  ];
  for (const file of files.filter((file) => fs.existsSync(path.join(repository, file))))
    fs.cpSync(path.join(repository, file), path.join(cwd, file));
  run(
    ["sh", "-c", "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm copy"],
    { cwd },
  );
  return `file://${cwd}`;
}

/** Compiled dependencies are kept between runs. Ours are compiled afresh, since their paths change. */
const cargoEnv = { ...process.env, CARGO_TARGET_DIR: path.join(repository, "target") };

test("the tarball has no dependency or install script, and runs the demo on every runtime", () => {
  const cwd = app(tarball, shop);
  const manifest = JSON.parse(fs.readFileSync(path.join(cwd, "node_modules/quaystore/package.json")));
  assert.deepEqual([manifest.dependencies, manifest.scripts], [undefined, undefined]);
  for (const runtime of Object.values(runtimes)) assert.equal(run([...runtime, "orders.js"], { cwd }), SHOP_PRINTS);
});

test("without the pg package, a URL says what to install", () => {
  const program = `import { connect } from "quaystore/postgres";
    await connect("postgres://me:secret@127.0.0.1/db").catch(({ code, message }) => console.log(code, message));`;
  const printed = run([...runtimes.node24, "main.js"], { cwd: app(tarball, { "main.js": program }) });
  assert.match(printed, /^InvalidArgument a URL needs the pg package; run `npm install pg`/);
  assert.doesNotMatch(printed, /secret/);
});

test("the package installs from a git URL", () => {
  assert.equal(run(["node20", "orders.js"], { cwd: app(`git+${gitUrl()}`, shop, cargoEnv) }), SHOP_PRINTS);
});

test("the crate builds and runs from cargo package and from a git URL", () => {
  const packages = ["-p", "quaystore-core", "-p", "quaystore"];
  run(["cargo", "package", "--quiet", "--allow-dirty", "--no-verify", ...packages], { cwd: repository, env: cargoEnv });
  const unpacked = freshFolder();
  for (const name of ["quaystore-core", "quaystore"])
    run(["tar", "-xzf", `${repository}/target/package/${name}-${version}.crate`, "-C", unpacked]);
  const patch = `[patch.crates-io]\nquaystore-core = { path = "${unpacked}/quaystore-core-${version}" }`;
  for (const [source, more] of [
    [`path = "${unpacked}/quaystore-${version}"`, patch],
    [`git = "${gitUrl()}"`, ""],
  ]) {
    const cwd = project({
      "src/main.rs": inRepository("native/examples/orders.rs"),
      "Cargo.toml": `[package]\nname = "shop"\nedition = "2024"\n[dependencies]\nquaystore = { ${source} }
        serde = { version = "1", features = ["derive"] }\ntempfile = "3"\ntokio = { version = "1", features = ["full"] }\n${more}`,
    });
    // These projects choose their own versions of the dependencies, which compile faster without debug information.
    const env = { ...cargoEnv, CARGO_PROFILE_DEV_DEBUG: "false" };
    assert.equal(run(["cargo", "run", "--quiet"], { cwd, env }), SHOP_PRINTS);
  }
});

test("publint and Are the Types Wrong find nothing", () => {
  assert.match(run([...tool("publint"), "--strict", tarball]), /All good/);
  run([...tool("attw"), "--profile", "esm-only", tarball]);
});

test("the types check a strict program, and refuse wrong ones", () => {
  const cwd = app(tarball, {
    "main.ts": `import { open, type Job, type Store } from "quaystore";
      import { connect } from "quaystore/browser";
      import { connect as connectPostgres, fromKysely } from "quaystore/postgres";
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
      q.enqueue({ to: id });
      // @ts-expect-error
      q.enqueue({ to: "a" }, { dealy: 5 });`,
  });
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

test("the module is at most 650 KB gzipped", () => {
  const { length } = gzipSync(wasmModule("quaystore"));
  assert.ok(length <= 650_000, `${length} bytes`);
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
