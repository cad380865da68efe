// `store.backup`, on each way to have a database.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test as plainTest } from "node:test";
import { open } from "quaystore";
import { sleep } from "../contract/expect.js";
import { freshFile, freshFolder } from "../support/files.js";
import { actor, thisRuntime } from "../support/processes.js";

const test = (name, body) => plainTest(name, { timeout: 120_000 }, body);

const ways = {
  "an owned file": () => open(freshFile()),
  memory: () => open(":memory:"),
  ...(thisRuntime !== "node20" && { "a shared file": (file = freshFile()) => open(file, { shared: true }) }),
};

/** Each order is either a job or shipped, so a copy that is no snapshot does not add up. */
function shop(store) {
  const queue = store.queue("orders", { visibilityTimeout: 1000 });
  queue.work((job) =>
    store.transaction((tx) => {
      tx.run("INSERT INTO shipped VALUES (?)", [job.payload]);
      job.within(tx).ack();
    }),
  );
  return () => store.transaction((tx) => queue.enqueue(tx.run("INSERT INTO orders DEFAULT VALUES").lastInsertRowid));
}

for (const [way, opening] of Object.entries(ways)) {
  test(`a backup of ${way} under load restores to a shop that ships each order once`, async () => {
    const store = await opening();
    store.run(`CREATE TABLE orders (n); INSERT INTO orders (rowid) VALUES (7); CREATE TABLE shipped (id UNIQUE);
      INSERT INTO shipped VALUES (7); CREATE TABLE filler AS SELECT zeroblob(20000000)`);
    const order = shop(store);
    for (let count = 0; count < 50; count++) order();
    const copies = [freshFile(), freshFile()];
    let isDone = false;
    const copying = Promise.all(copies.map((copy) => store.backup(copy))).finally(() => {
      isDone = true;
    });
    for (let turn = 0; !isDone; turn++) {
      await sleep(0);
      order();
      // Enough to bring on a checkpoint.
      if (turn === 1) store.run("UPDATE filler SET rowid = rowid + 1");
    }
    await copying;
    await store.close();
    for (const copy of copies) {
      assert.deepEqual(fs.readdirSync(path.dirname(copy)), ["app.db"]);
      const restored = await open(copy);
      shop(restored);
      while (restored.queue("orders").list().length > 0) await sleep(10);
      const ids = (sql) => restored.all(sql).flatMap(Object.values);
      const orders = ids("SELECT rowid FROM orders ORDER BY 1");
      assert.ok(orders.length > 50 && orders[0] === 7);
      assert.deepEqual([ids("SELECT id FROM shipped ORDER BY 1"), ids("PRAGMA integrity_check")], [orders, ["ok"]]);
      await restored.close();
    }
  });

  test(`a backup of ${way} overwrites nothing, and waits for an open transaction`, async () => {
    const [store, folder] = [await opening(), freshFolder()];
    for (const name of ["taken.db", "old.db-wal"]) fs.writeFileSync(path.join(folder, name), "");
    for (const [name, message] of [
      ["taken.db", /exists/],
      ["old.db", /exists/],
      ["no/copy.db", /folder does not exist/],
    ]) {
      await assert.rejects(store.backup(path.join(folder, name)), { code: "Database", message });
    }
    await assert.rejects(store.backup(new URL("file:///copy.db")), { code: "InvalidArgument" });
    store.run("BEGIN");
    store.queue("q").enqueue("rolled back");
    const copying = store.backup(path.join(folder, "it's a copy.db"));
    await sleep(20);
    store.run("ROLLBACK");
    await copying;
    await store.close();
    await assert.rejects(store.backup(path.join(folder, "late.db")), { code: "Closed" });
    assert.deepEqual(fs.readdirSync(folder).sort(), ["it's a copy.db", "old.db-wal", "taken.db"]);
    const restored = await open(path.join(folder, "it's a copy.db"));
    assert.deepEqual(restored.queue("q").list(), []);
    await restored.close();
  });
}

test("closing the store ends a backup of its file, and leaves no part of it", async () => {
  const [store, copy] = [await open(freshFile()), freshFile()];
  store.run("CREATE TABLE filler AS SELECT zeroblob(20000000)");
  const refused = assert.rejects(store.backup(copy), { code: "Closed" });
  while (fs.readdirSync(path.dirname(copy)).length === 0) await undefined;
  await store.close();
  await refused;
  assert.deepEqual(fs.readdirSync(path.dirname(copy)), []);
});

if (thisRuntime !== "node20") {
  test("a backup of a shared file ends though another process never stops writing", async () => {
    const [file, copy] = [freshFile(), freshFile()];
    const [store, other] = [await open(file, { shared: true }), actor("node24", file)];
    store.run("CREATE TABLE filler AS SELECT zeroblob(20000000); CREATE TABLE counter AS SELECT 0 AS n");
    await other.ask("open shared");
    other.ask("count 1000000000").catch(() => {});
    while (store.all("SELECT n FROM counter")[0].n === 0) await sleep(5);
    await store.backup(copy).finally(() => other.kill());
    await store.close();
    assert.ok(fs.statSync(copy).size > 20_000_000);
  });
}
