// The bundled SQLite's VFS gathers a commit's WAL frames. What reaches the disk must still be what SQLite wrote.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";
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

// Were it held back, a full disk could fail a later read instead, after which the transaction could still commit.
test("a page that spills from the cache is written at once", async (t) => {
  const { disk, store } = await watched(t);
  store.run("PRAGMA cache_size = 10; CREATE TABLE big (filling)");
  const before = disk.log.length;
  store.transaction((tx) => {
    tx.run("INSERT INTO big VALUES (zeroblob(200000))");
    const lengths = new Set(disk.log.slice(before).map(({ bytes }) => bytes.length));
    assert.deepEqual(lengths, new Set([HEADER, FRAME - HEADER]));
  });
});

for (const pageSize of [512, 4096, 16_384]) {
  test(`with ${pageSize}-byte pages, transactions that spill, rewrite or roll back are on disk as they end`, async (t) => {
    const [{ disk, store }, random] = [await watched(t), generator(pageSize)];
    const [below, undone] = [(bound) => Math.floor(random() * bound), new Error("undone")];
    store.run(`PRAGMA journal_mode = DELETE; PRAGMA page_size = ${pageSize}; VACUUM; PRAGMA journal_mode = WAL`);
    assert.deepEqual(store.all("PRAGMA page_size"), [{ page_size: pageSize }]);
    store.run("PRAGMA wal_autocheckpoint = 100; CREATE TABLE pages (id INTEGER PRIMARY KEY, filling)");
    const expected = [];
    for (let round = 1; round <= 15; round++) {
      store.run(`PRAGMA cache_size = ${[10, 20, 500][round % 3]}`);
      const ids = Array.from({ length: 1 + below(40) }, (_, index) => round + index);
      const row = (id, mark) => ({ id, filling: "".padEnd(pageSize * 0.6, `${round}${mark}${id} `) });
      const write = (tx, mark) => {
        for (const id of ids) tx.run("REPLACE INTO pages VALUES (?, ?)", Object.values(row(id, mark)));
      };
      const attempt = () =>
        store.transaction((tx) => {
          write(tx, "a");
          tx.run("SAVEPOINT s");
          write(tx, "b");
          tx.run("ROLLBACK TO s");
          write(tx, "c");
          if (round % 5 === 0) throw undone;
        });
      if (round % 5 === 0) assert.throws(attempt, undone);
      else {
        attempt();
        for (const id of ids) expected[id] = row(id, "c");
      }
      const found = await afterDeath(disk, disk.log.length, "SELECT * FROM pages ORDER BY id");
      assert.ok(isDeepStrictEqual(found, expected.filter(Boolean)), `round ${round}`);
    }
  });
}
