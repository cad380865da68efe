// Several processes, runtimes and languages on one file. The safety polls are at 60 s.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { open } from "quaystore";
import { until } from "../contract/expect.js";
import { freshFile, freshFolder } from "../support/files.js";
import { actor, Child, run, rustActor } from "../support/processes.js";

const shared = (file) => open(file, { shared: true, safetyPoll: 60_000, lockTimeout: 20_000 });
const askAll = (actors, line) => Promise.all(actors.map((one) => one.ask(line)));
const killAll = (actors) => Promise.all(actors.map((one) => one.kill()));
const actors = (count, file) =>
  Array.from({ length: count }, (_, index) => actor(["node24", "bun", "deno"][index % 3], file));

test("a web process feeds two worker processes", async () => {
  const file = freshFile();
  const [web, workers] = [await shared(file), actors(2, file)];
  await askAll(workers, "open shared");
  await askAll(workers, "work");
  const ids = web.queue("q").enqueueMany(Array(40).keys());
  await until(() => web.queue("q").list().length === 0);
  const done = web
    .queue("done")
    .list()
    .map((job) => job.payload);
  assert.deepEqual(
    done.map(({ payload }) => payload).toSorted((a, b) => a - b),
    [...ids.keys()],
  );
  assert.equal(new Set(done.map(({ pid }) => pid)).size, 2);
  await killAll(workers);
  await web.close();
});

test("a Node producer feeds a Rust worker and back, with wakes both ways", async () => {
  const file = freshFile();
  const [store, rust, back] = [await shared(file), new Child([rustActor, file]), []];
  await rust.ask("open");
  await rust.ask("relay");
  store.queue("from rust").work((job) => void back.push(job.payload));
  for (const round of [1, 2, 3]) {
    store.queue("to rust").enqueue({ round });
    await until(() => back.length === round);
  }
  const heard = store.listen("c").next();
  await rust.ask("notify hello");
  assert.deepEqual([back, (await heard).value.payload], [[{ round: 1 }, { round: 2 }, { round: 3 }], "hello"]);
  await rust.kill();
  await store.close();
});

test("ten processes open one empty file at once, then read and write in turn, and lose a lock as a value", async () => {
  const file = freshFile();
  const all = actors(10, file);
  await askAll(all, "close");
  assert.deepEqual(await askAll(all, "open shared"), Array(10).fill('"ok"'));
  await all[0].ask("query CREATE TABLE counter AS SELECT 0 AS n");
  assert.deepEqual(await askAll(all, "count 50"), Array(10).fill("null"));
  assert.equal(await all[0].ask("query SELECT n FROM counter"), "[[500]]");

  const answers = await askAll(all, "lock");
  assert.deepEqual(
    answers.filter((answer) => answer !== "null"),
    ["1"],
  );
  const [holder] = all.splice(answers.indexOf("1"), 1);
  await holder.ask("query BEGIN IMMEDIATE");
  assert.deepEqual(await askAll(all, "lock"), Array(9).fill("null"));
  await killAll([holder, ...all]);
});

test("after an owner's crash, shared opens and the crate all recover the file at once", async () => {
  const file = freshFile();
  const [owner, rust] = [actor("node20", file), new Child([rustActor, file])];
  await owner.ask("open");
  await owner.ask("enqueue kept");
  await assert.rejects(shared(file), { code: "Locked" });
  assert.match(await rust.ask("open"), new RegExp(`^Locked.*process ${owner.process.pid},.*shared: true`));
  await owner.kill();
  const others = actors(3, file);
  await askAll(others, "close");
  others.push(rust, new Child([rustActor, file]));
  const [store, answers] = await Promise.all([shared(file), askAll(others, "open shared")]);
  assert.deepEqual(answers, Array(5).fill('"ok"'));
  await killAll(others.filter((other) => other !== rust));
  assert.equal(await rust.ask("query SELECT payload FROM quaystore_jobs"), '[["\\"kept\\""]]');
  await rust.kill();
  await store.close();
});

test("after Ctrl-C the command recovers the file, and the dead worker's job is ready at once", async () => {
  const folder = path.join(freshFolder(), "a folder with a long name ".repeat(7));
  fs.mkdirSync(folder);
  const file = path.join(folder, "app.db");
  const command = (...args) => run([path.join(path.dirname(rustActor), "quaystore"), "--db", file, ...args]);
  const owner = actor("node24", file);
  for (const line of ["open", "enqueue kept", "hang"]) await owner.ask(line);
  owner.process.kill("SIGINT");
  await owner.ended;
  // What a recovery leaves if it is cut off.
  fs.mkdirSync(`${file}-wal/recovery`);
  fs.linkSync(file, `${file}-wal/recovery/db`);

  fs.renameSync(file, `${file}.moved`);
  assert.throws(() => command("stats"), /is missing, but its last owner's WAL is there/);
  fs.renameSync(`${file}.moved`, file);
  assert.equal(command("work", "q", "--drain", "--", "sh", "-c", "cat; echo $QUAYSTORE_ATTEMPT"), '"kept"\n2');
  assert.deepEqual([fs.readdirSync(folder), fs.statSync(file).nlink], [["app.db"], 1]);
});

test("the crate and a shared open stay out of an owned file that has another name", async () => {
  const [file, link] = [freshFile(), freshFile()];
  const [store, rust] = [await open(file), new Child([rustActor, link])];
  fs.linkSync(file, link);
  assert.match(await rust.ask("open"), /^Locked.*under another name/);
  await assert.rejects(shared(link), { code: "Locked", message: /under another name/ });
  await store.close();
  assert.equal(await rust.ask("open"), '"ok"');
  await rust.kill();
});

test("the crate does not put a dead owner's WAL into a file that has a live one under another name", async () => {
  const [file, link] = [freshFile(), freshFile()];
  const [dead, rust] = [actor("node24", file), new Child([rustActor, file])];
  for (const line of ["open", "enqueue stale"]) await dead.ask(line);
  await dead.kill();
  fs.linkSync(file, link);
  await using _ = await open(link, { onEvent() {} });
  const before = fs.readFileSync(file);
  assert.match(await rust.ask("open"), /^Locked.*under another name/);
  await rust.kill();
  assert.deepEqual(fs.readFileSync(file), before);
});

test("a backup of a shared file that has been replaced is of the store's own data", async () => {
  const [file, other, copy] = [freshFile(), freshFile(), freshFile()];
  await (await open(other)).close();
  await using store = await open(file, { shared: true, onEvent() {} });
  store.queue("q").enqueue("own");
  fs.renameSync(other, file);
  await store.backup(copy);
  await using restored = await open(copy);
  assert.equal(restored.queue("q").claimOne().payload, "own");
});

test("a shared open survives a fence that goes up just after it has looked for one", async (t) => {
  const file = freshFile();
  await (await shared(file)).close();
  const { lstatSync } = fs;
  const looking = t.mock.method(fs, "lstatSync", (name, options) => {
    const found = lstatSync(name, options);
    if (name !== `${file}-wal`) return found;
    looking.mock.restore();
    fs.mkdirSync(name);
    return found;
  });
  const store = await shared(file);
  assert.equal(store.queue("q").enqueue(0), 1);
  await store.close();
});
