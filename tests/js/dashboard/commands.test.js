// `quaystore dashboard`, from the crate and from the package.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { describe, test } from "node:test";
import { open } from "quaystore";
import { expect } from "../contract/expect.js";
import { freshFile, inTests, repository } from "../support/files.js";
import { freshDatabase, query } from "../support/postgres.js";
import { Child, runtimes } from "../support/processes.js";
import { clientOf, freshStore, request } from "./servers.js";

const script = inTests("node_modules/quaystore/wasm/dist/command/main.js");
const commands = {
  "the crate's command": [path.join(repository, "target/debug/quaystore")],
  "the package's on Node 24": [...runtimes.node24, script],
  "the package's on Node 20": [...runtimes.node20, script],
};
const queue = { kind: "queue", name: "q" };

async function fileWithAJob() {
  const file = freshFile();
  const store = await open(file);
  store.queue("q").enqueue(1);
  await store.close();
  return file;
}

for (const [name, [program, ...command]] of Object.entries(commands)) {
  async function start(t, ...args) {
    const child = new Child([program, ...command, "dashboard", ...args]);
    t.after(() => child.kill());
    const url = await child.hear();
    return { child, url, api: clientOf(url) };
  }

  function refusal(...args) {
    const { status, stderr } = spawnSync(program, [...command, "dashboard", ...args], {
      encoding: "utf8",
      timeout: 60_000,
    });
    return `${status} ${stderr}`;
  }

  describe(name, () => {
    test("it serves loopback, to whoever has its token and names no stranger's host", async (t) => {
      const { child, url, api } = await start(t, "--db", await fileWithAJob(), "--allow-host", "jobs.test");
      assert.match(url, /^http:\/\/127\.0\.0\.1:\d+\/\?token=[\da-f]{32}$/);
      const { origin, port } = new URL(url);
      const statusAt = async (url, host) => (await request(url, { headers: host && { host } })).status;
      const wrong = [`${origin}/`, `${origin}/?read=queues`, `${origin}/?token=`, url.slice(0, -1), `${url}0`];
      for (const address of wrong) assert.equal(await statusAt(address), 403, address);
      for (const host of ["example.com", "localhost.example.com", "127.0.0.1.example.com"])
        assert.equal(await statusAt(url, host), 403, host);
      for (const host of [`localhost:${port}`, "[::1]:9000", "JOBS.test"])
        assert.equal(await statusAt(url, host), 200, host);
      assert.equal((await api.post("pause", { queue }, { origin: "https://example.com" })).status, 403);
      await api.write("pause", { queue });
      expect(await api.read("queues"), {
        queues: [{ counts: { ready: { count: 1 } }, reasons: [{ type: "paused" }, {}] }],
      });

      child.process.kill("SIGTERM");
      assert.equal((await child.ended)[0], 0);
    });

    test("it serves Postgres, on the address that it is given, and can be read-only", async (t) => {
      const { store, location } = await freshStore("Postgres");
      await store.queue("q").enqueue(1);
      await store.close();
      const { url, api } = await start(t, "--db", location, "--read-only", "--listen", "127.0.0.2");
      assert.match(url, /^http:\/\/127\.0\.0\.2:/);
      expect(await api.read("jobs", { queue }), { rows: [{ payload: "1" }] });
      assert.equal((await api.post("pause", { queue })).status, 403);
    });

    test("it creates and migrates nothing", async (t) => {
      const file = freshFile();
      assert.match(refusal("--db", file), /^1 .*does not exist/);
      assert.deepEqual(fs.readdirSync(path.dirname(file)), []);
      fs.writeFileSync(file, "");
      assert.match(refusal("--db", file), /^1 .*no quaystore tables/);
      assert.deepEqual([fs.statSync(file).size, fs.readdirSync(path.dirname(file))], [0, ["app.db"]]);

      const url = await freshDatabase();
      assert.match(refusal("--db", url), /^1 .*no quaystore tables/);
      assert.deepEqual(await query(url, "SELECT FROM pg_namespace WHERE nspname = 'quaystore'"), []);

      const released = path.join(repository, "tests/formats/1/sqlite.db");
      fs.copyFileSync(released, file);
      const { api } = await start(t, "--db", file);
      assert.ok((await api.read("queues")).queues.length > 0);
      assert.ok((await api.read("schedules")).rows.length > 0);
      assert.match((await api.get("workers")).text, /quaystore migrate/);
      assert.ok(fs.readFileSync(file).equals(fs.readFileSync(released)));
    });

    test("the application can take its file at any time, and the dashboard then says to mount the handler", async (t) => {
      const file = await fileWithAJob();
      const { api } = await start(t, "--db", file);
      let isAsking = true;
      const ask = async () => {
        while (isAsking) await api.get("queues");
      };
      const asking = Promise.all([ask(), ask()]);
      for (let round = 0; round < 25; round++) {
        const store = await open(file);
        store.queue("q").enqueue(round);
        await store.close();
        await api.get("locks");
      }
      isAsking = false;
      await asking;

      const owner = await open(file);
      const { status, text } = await api.get("queues");
      assert.deepEqual(
        [status, /another process owns .* mount the dashboard's handler there/.test(text)],
        [503, true],
        text,
      );
      await owner.close();
      expect(await api.read("queues"), { queues: [{ counts: { ready: { count: 26 } } }] });
    });

    test("it says to mount the handler if the file is owned when it starts", async () => {
      const file = await fileWithAJob();
      const owner = await open(file);
      const child = new Child([program, ...command, "dashboard", "--db", file], { stdio: "pipe" });
      const said = Buffer.concat(await child.process.stderr.toArray()).toString();
      assert.deepEqual([(await child.ended)[0], said.includes("mount the dashboard's handler")], [1, true], said);
      await owner.close();
    });

    test("wrong arguments are named, and no password is printed", () => {
      assert.match(refusal(), /^2 .*no database is named/);
      assert.match(refusal("--db", "a.db", "--port", "99999"), /^2 .*port/s);
      assert.match(refusal("--db", "a.db", "--listen", "everywhere"), /^2 .*listen/s);
      for (const args of [["--db", "postgre://me:s3cret@db/app"], ["postgres://me:s3cret@db/app"]]) {
        assert.match(refusal(...args), /^[12] /);
        assert.doesNotMatch(refusal(...args), /s3cret/);
      }
    });
  });
}
