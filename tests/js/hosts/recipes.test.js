// The manual's recipes that need more than to be run: signals, a reload, and load.

import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import process from "node:process";
import { test } from "node:test";
import { open } from "quaystore";
import { failure, until } from "../contract/expect.js";
import { folderWithPackages, recipe } from "../support/manual.js";
import { Child, run, runtimes } from "../support/processes.js";

const portOf = async (server) => {
  for (;;) {
    const port = /listening on (\d+)/.exec(await server.hear())?.[1];
    if (port) return Number(port);
  }
};
const options = (cwd) => ({ cwd, env: { ...process.env, PORT: "0", NO_COLOR: "1" } });

for (const signal of ["SIGINT", "SIGTERM"]) {
  test(`on ${signal} the server answers the request under way, closes its store and ends`, async (t) => {
    const cwd = folderWithPackages({ "server.mjs": recipe("server.js") });
    const server = new Child([...runtimes.node24, "server.mjs"], options(cwd));
    t.after(() => server.kill());
    const port = await portOf(server);
    const url = `http://127.0.0.1:${port}`;
    assert.equal(await (await fetch(url, { method: "POST", body: "first" })).text(), "job 1");
    const slow = http.request(url, { method: "POST", headers: { expect: "100-continue" } });
    await once(slow, "continue");
    server.process.kill(signal);
    await until(() =>
      fetch(url, { method: "POST" }).then(
        () => false,
        () => true,
      ),
    );
    const [response] = await once(slow.end("last"), "response");
    assert.deepEqual([response.resume().statusCode, response.headers.connection], [200, "close"]);
    assert.deepEqual(await server.ended, [0, null]);
    assert.deepEqual(fs.globSync("app.db*", { cwd }), ["app.db"]);
  });
}

test("node --watch starts that server again", async (t) => {
  const cwd = folderWithPackages({ "server.mjs": recipe("server.js") });
  const watcher = new Child([...runtimes.node24, "--watch", "server.mjs"], options(cwd));
  t.after(() => watcher.process.kill("SIGTERM") && watcher.ended);
  await portOf(watcher);
  // The watcher may learn of the file a moment after the server is up.
  const saving = setInterval(() => fs.appendFileSync(path.join(cwd, "server.mjs"), "\n"), 1500);
  await portOf(watcher).finally(() => clearInterval(saving));
});

test("a module that is loaded again keeps its store, and its new handler takes over", () => {
  const main = `import fs from "node:fs";
    await import("./jobs.mjs");
    fs.writeFileSync("jobs.mjs", fs.readFileSync("jobs.mjs", "utf8").replace("emailing", "mailing"));
    const { store, emails } = await import("./jobs.mjs?again");
    emails.enqueueMany(["a", "b"]);
    await store.runDue();
    await store.close();`;
  const cwd = folderWithPackages({ "jobs.mjs": recipe("jobs.js"), "main.mjs": main });
  assert.deepEqual(
    run([...runtimes.node24, "main.mjs"], { cwd })
      .split("\n")
      .sort(),
    ["mailing a", "mailing b"],
  );
});

test("without the recipe, Locked points to it", async () => {
  const file = path.join(folderWithPackages({}), "app.db");
  await using _ = await open(file);
  assert.match((await failure(() => open(file))).message, /globalThis.*"Hot reload"/);
});
