// Owning a file: the fence, the owner's socket, crashes, and paths that are not what they should be.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import process from "node:process";
import { test as plainTest } from "node:test";
import { open } from "quaystore";
import { observed, until } from "../contract/expect.js";
import { freshFile, freshFolder, inTests } from "../support/files.js";
import { actor, Child, run, runtimes, thisRuntime } from "../support/processes.js";

const test = (name, body) => plainTest(name, { timeout: 120_000 }, body);
const beside = (file) => fs.readdirSync(path.dirname(file)).sort();
const jobsIn = (file) => run(["sqlite3", file, "PRAGMA integrity_check; SELECT count(*) FROM quaystore_jobs"]);

async function opened(file, runtime = thisRuntime) {
  const other = actor(runtime, file);
  assert.equal(await other.ask("open"), '"ok"');
  return other;
}

test("a closed store, or one whose process exits, leaves an ordinary SQLite file", async () => {
  const file = freshFile();
  const store = await open(file);
  store.queue("q").enqueue(1);
  assert.deepEqual(store.all("PRAGMA journal_mode"), [{ journal_mode: "wal" }]);
  await store.close();
  assert.deepEqual(beside(file), ["app.db"]);
  const other = await opened(file);
  await other.ask("enqueue 2");
  assert.equal(await other.finish(), 0);
  assert.deepEqual([beside(file), jobsIn(file)], [["app.db"], "ok\n2"]);
});

test("a process whose store is closed exits, whatever was waiting", async () => {
  const other = await opened(freshFile());
  assert.deepEqual([await other.ask("wait"), await other.ask("close"), await other.finish()], ["null", "null", 0]);
});

test("a second opener on any runtime is told who holds the file, and after kill -9 the next one recovers", async () => {
  const deep = path.join(freshFolder(), "a folder with a long name ".repeat(7));
  fs.mkdirSync(deep);
  for (const file of [freshFile(), path.join(deep, "app.db")]) {
    for (const [index, runtime] of Object.keys(runtimes).entries()) {
      const owner = await opened(file, runtime);
      await owner.ask("enqueue x");
      await assert.rejects(open(file), {
        code: "Locked",
        message: new RegExp(`process ${owner.process.pid}\\..*shared: true`),
      });
      await owner.kill();
      const store = await open(file);
      assert.equal(store.queue("q").list().length, index + 1);
      await store.close();
    }
    assert.deepEqual(beside(file), ["app.db"]);
  }
});

test("an owner that is frozen still owns the file", async () => {
  const file = freshFile();
  const owner = await opened(file);
  process.kill(owner.process.pid, "SIGSTOP");
  await assert.rejects(open(file), { code: "Locked" });
  await owner.kill();
});

test("every path to a file leads to the same lock", async () => {
  const [file, link] = [freshFile(), freshFile()];
  fs.symlinkSync(file, link);
  const store = await open(link);
  await assert.rejects(open(file), { code: "Locked", message: /this very process/ });
  await store.close();
});

test("a hard link or a rename makes no second owner", async () => {
  const [file, link, moved] = [freshFile(), freshFile(), freshFile()];
  const { store, eventsOf } = await observed((options) => open(file, options));
  store.queue("q").enqueue(1);
  fs.linkSync(file, link);
  fs.renameSync(file, moved);
  // Those two have no name for an abstract socket in common.
  const unseen = { node20: "bun", bun: "node20" }[thisRuntime];
  for (const [index, runtime] of Object.keys(runtimes)
    .filter((name) => name !== unseen)
    .entries()) {
    const other = actor(runtime, index % 2 ? link : moved);
    assert.match(await other.ask("open"), /^Locked.*under another name/, runtime);
    await other.kill();
  }
  await store.close();
  assert.deepEqual([beside(link), jobsIn(moved), eventsOf("fileLost").length], [["app.db"], "ok\n1", 1]);
  const again = await observed((options) => open(link, options));
  await again.store.close();
  assert.match(again.eventsOf("warning")[0].detail, /other hard links/);
});

test("a file that is deleted or replaced is reported once, and a backup rescues what it held", async () => {
  for (const fate of ["deleted", "replaced"]) {
    const [file, copy] = [freshFile(), freshFile()];
    const { store, eventsOf } = await observed((options) => open(file, options));
    store.queue("q").enqueue(1);
    fs.rmSync(file);
    if (fate === "replaced") fs.writeFileSync(file, "");
    await until(() => eventsOf("fileLost").length > 0);
    await store.backup(copy);
    await store.close();
    assert.deepEqual([eventsOf("fileLost"), jobsIn(copy)], [[{ type: "fileLost", name: file, detail: fate }], "ok\n1"]);
  }
});

test("a store whose folder was moved leaves the next owner's commits alone", async () => {
  const file = freshFile();
  const moved = await open(file, { onEvent() {} });
  moved.queue("q").enqueue(1);
  fs.renameSync(path.dirname(file), `${path.dirname(file)}.old`);
  fs.mkdirSync(path.dirname(file));
  const next = await opened(file);
  for (const payload of [1, 2]) await next.ask(`enqueue ${payload}`);
  await moved.close();
  await next.kill();
  for (const [each, count] of [
    [file, 2],
    [`${path.dirname(file)}.old/app.db`, 1],
  ]) {
    await (await open(each)).close();
    assert.equal(jobsIn(each), `ok\n${count}`);
  }
});

test("the last commits of a file that was moved after a crash are put aside, and can be put back", async () => {
  const [file, moved] = [freshFile(), freshFile()];
  const owner = await opened(file);
  await owner.ask("enqueue kept");
  await owner.kill();
  fs.renameSync(file, moved);
  const { store, eventsOf } = await observed((options) => open(file, options));
  await store.close();
  assert.match(eventsOf("warning")[0].detail, /app.db-orphaned-wal/);
  fs.renameSync(`${file}-orphaned-wal`, `${moved}-wal`);
  assert.equal(jobsIn(moved), "ok\n1");
});

test("a path that looks like something else is a path, and making its file warns", async () => {
  const [cwd, before] = [freshFolder(), process.cwd()];
  process.chdir(cwd);
  try {
    for (const [given, warnings] of [
      ["sqlite::memory:", 1],
      ["sqlite::memory:", 0],
      ["file:app.db", 1],
      ["app.db", 0],
    ]) {
      const { store, eventsOf } = await observed((options) => open(given, options));
      await store.close();
      assert.equal(eventsOf("warning").filter(({ detail }) => detail.includes(path.join(cwd, given))).length, warnings);
    }
    await assert.rejects(open("host=127.0.0.1 dbname=app"), {
      code: "InvalidArgument",
      message: /quaystore\/postgres/,
    });
    assert.deepEqual(fs.readdirSync(cwd).sort(), ["app.db", "file:app.db", "sqlite::memory:"]);
  } finally {
    process.chdir(before);
  }
});

test("of ten processes that open one empty file at once, exactly one gets it", async () => {
  const file = freshFile();
  const names = Object.keys(runtimes);
  const rivals = Array.from({ length: 10 }, (_, index) => actor(names[index % names.length], file));
  await Promise.all(rivals.map((rival) => rival.ask("close")));
  for (let round = 0; round < 5; round++) {
    const answers = await Promise.all(rivals.map((rival) => rival.ask("open")));
    assert.deepEqual(
      answers.filter((answer) => !answer.startsWith("Locked")),
      ['"ok"'],
    );
    const [winner] = rivals.splice(answers.indexOf('"ok"'), 1);
    await (round % 2 ? winner.finish() : winner.kill());
  }
  await Promise.all(rivals.map((rival) => rival.kill()));
});

test("native SQLite is fenced out while we have the file", async () => {
  const file = freshFile();
  const store = await open(file);
  store.queue("q").enqueue(1);
  assert.throws(() => jobsIn(file));
  store.queue("q").enqueue(2);
  await store.close();
  assert.equal(jobsIn(file), "ok\n2");
});

test("we stay out of a file that native SQLite has open, or died with", async () => {
  for (const [mode, holding] of [
    ["WAL", "INSERT INTO t VALUES (1);"],
    ["DELETE", "BEGIN IMMEDIATE;"],
  ]) {
    const file = freshFile();
    const shell = new Child(["sqlite3", file]);
    await shell.ask(`PRAGMA journal_mode = ${mode};`);
    await shell.ask(`CREATE TABLE t (n); ${holding} SELECT 1;`);
    await assert.rejects(open(file), {
      code: "Locked",
      message: new RegExp(`SQLite program, process ${shell.process.pid}`),
    });
    await shell.kill();
    if (mode === "WAL") await assert.rejects(open(file), { code: "Locked", message: /died.*sqlite3.*Do not delete/ });
    run(["sqlite3", file, "SELECT * FROM t"]);
    const store = await open(file);
    assert.equal(store.all("SELECT * FROM t").length, mode === "WAL" ? 1 : 0);
    await store.close();
  }
});

test("an idle native connection in rollback mode cannot write behind our back", async () => {
  const file = freshFile();
  const shell = new Child(["sh", "-c", 'exec sqlite3 "$0" 2>&1', file]);
  await shell.ask("CREATE TABLE t (n); SELECT 1;");
  const store = await open(file);
  assert.match(await shell.ask("INSERT INTO t VALUES (1);"), /unable to open/);
  await shell.kill();
  await store.close();
  assert.equal(jobsIn(file), "ok\n0");
});

test("a path is never a URI", async () => {
  const folder = freshFolder();
  await (await open(path.join(folder, "a.db?mode=ro"))).close();
  assert.deepEqual(fs.readdirSync(folder), ["a.db?mode=ro"]);
});

test("what is no database, or is too new, is left as it was", async () => {
  const tooNew = freshFile();
  await (await open(tooNew)).close();
  run(["sqlite3", tooNew, "UPDATE quaystore_format SET version = 99; PRAGMA journal_mode = DELETE"]);
  for (const content of ["x", "short", "a long letter\n".repeat(999), fs.readFileSync(tooNew)]) {
    const file = freshFile();
    fs.writeFileSync(file, content);
    await assert.rejects(
      open(file),
      typeof content === "string" ? { code: "Database", message: /not a database/ } : { code: "SchemaTooNew" },
    );
    assert.deepEqual([Buffer.compare(fs.readFileSync(file), Buffer.from(content)), beside(file)], [0, ["app.db"]]);
  }
});

test("a missing folder, a folder and a read-only file are named", async () => {
  await assert.rejects(open(path.join(freshFolder(), "no/app.db")), {
    code: "Database",
    message: /folder does not exist/,
  });
  await assert.rejects(open(freshFolder()), { code: "Database", message: /is a folder/ });
  const file = freshFile();
  await (await open(file)).close();
  fs.chmodSync(file, 0o444);
  // Root may write anything, unless it gives that right up.
  const asUser = process.getuid() === 0 ? ["setpriv", "--bounding-set=-dac_override"] : [];
  const other = new Child([...asUser, ...runtimes[thisRuntime], inTests("actors/actor.js"), file]);
  assert.match(await other.ask("open"), /^Database.*read-only/);
  await other.finish();
  assert.deepEqual(beside(file), ["app.db"]);
});

test("a full disk is an error, and loses nothing", async () => {
  const file = freshFile();
  // A limit on file size fails writes as a full disk does, and needs no rights.
  const limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 2000; exec "$@"', "-"];
  const other = new Child([...limited, ...runtimes[thisRuntime], inTests("actors/actor.js"), file]);
  await other.ask("open");
  const answers = [];
  await until(async () => /^\D/.test(answers[answers.push(await other.ask(`enqueue ${"x".repeat(30_000)}`)) - 1]));
  assert.match(answers.pop(), /^Database.*(disk is full|File too large)/);
  await other.kill();
  await (await open(file)).close();
  assert.equal(jobsIn(file), `ok\n${answers.length}`);
});

test("a transaction larger than the cache survives kill -9", async () => {
  const file = freshFile();
  const other = await opened(file);
  await other.ask("query PRAGMA cache_size = 10");
  await other.ask("query CREATE TABLE big (n UNIQUE)");
  await other.ask(
    "query WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) INSERT INTO big SELECT hex(randomblob(20)) FROM n",
  );
  await other.kill();
  const store = await open(file);
  assert.deepEqual(store.all("SELECT count(*) AS n, (SELECT * FROM pragma_integrity_check) AS state FROM big"), [
    { n: 20_000, state: "ok" },
  ]);
  await store.close();
});
