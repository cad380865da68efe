// The bundled SQLite's VFS gathers a commit's WAL frames. What reaches the disk must still be what SQLite wrote.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { open } from "quaystore";
import { generator } from "../simulator/script.js";
import { Disk } from "../support/disk.js";
import { freshFolder } from "../support/files.js";

const [HEADER, FRAME] = [24, 24 + 4096];

async function watched(t) {
  const folder = freshFolder();
  const disk = new Disk(folder);
  const store = await open(path.join(folder, "app.db"));
  t.after(() => store.close().finally(() => disk.detach()));
  return { disk, store };
}

/** The rows of `query` as they would be if the process died after `count` changes. */
async function afterDeath(disk, count, query) {
  const folder = freshFolder();
  disk.afterPowerCut(count, () => true, folder);
  const store = await open(path.join(folder, "app.db"));
  assert.deepEqual(store.all("PRAGMA integrity_check"), [{ integrity_check: "ok" }]);
  const rows = store.all(query);
  await store.close();
  fs.rmSync(folder, { recursive: true });
  return rows;
}

test("an enqueue writes its three frames at once, and then the header that commits them", async (t) => {
  const { disk, store } = await watched(t);
  const before = disk.log.length;
  store.queue("q").enqueue(1);
  const writes = disk.log.slice(before);
  assert.deepEqual(
    writes.map(({ at, bytes }) => [at - writes[0].at, bytes.length]),
    [
      [0, 3 * FRAME],
      [2 * FRAME, HEADER],
    ],
  );
  const payloads = "SELECT payload FROM quaystore_jobs";
  assert.deepEqual(await afterDeath(disk, before + 1, payloads), []);
  assert.deepEqual(await afterDeath(disk, before + 2, payloads), [{ payload: "1" }]);
});

test("transactions of any size, which spill, rewrite their pages or roll back, are on disk as they end", async (t) => {
  const [{ disk, store }, random] = [await watched(t), generator(1)];
  const below = (bound) => Math.floor(random() * bound);
  const sums = "SELECT count(*), sum(id * version) FROM pages";
  store.run("PRAGMA wal_autocheckpoint = 500; CREATE TABLE pages (id INTEGER PRIMARY KEY, version, filling)");
  for (let version = 1; version <= 40; version++) {
    store.run(`PRAGMA cache_size = ${[10, 30, 500][version % 3]}`);
    const [first, count, undone] = [below(100), 1 + below(120), new Error("undone")];
    const attempt = () =>
      store.transaction((tx) => {
        for (const pass of [0, 1]) {
          for (let id = first; id < first + count; id++)
            tx.run("REPLACE INTO pages VALUES (?, ?, zeroblob(3000))", [id, 2 * version + pass]);
        }
        if (version % 5 === 0) throw undone;
      });
    if (version % 5 === 0) assert.throws(attempt, undone);
    else attempt();
    assert.deepEqual(await afterDeath(disk, disk.log.length, sums), store.all(sums), `transaction ${version}`);
  }
});
