// Storage faults under the bundled SQLite: short reads and writes, failed calls, a full disk, and power cuts.
// QUAYSTORE_CUTS sets how many power cuts each durability gets.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { ManualClock, open, QuaystoreError } from "quaystore";
import { generator } from "../simulator/script.js";
import { Disk } from "../support/disk.js";
import { freshFolder } from "../support/files.js";

const CUTS = Number(process.env.QUAYSTORE_CUTS ?? 150);
const ORDERS = 24;
const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);

/** A store on a watched disk. Its WAL and cache are tiny, so that checkpoints, WAL reuse and spills all happen. */
async function shop(durability) {
  const folder = freshFolder();
  const disk = new Disk(folder);
  const store = await open(path.join(folder, "app.db"), { durability });
  store.run(
    "PRAGMA wal_autocheckpoint = 30; PRAGMA cache_size = 10; CREATE TABLE orders (n INTEGER PRIMARY KEY, note, sent)",
  );
  return { disk, store };
}

function takeOrder(store, n) {
  store.transaction((tx) => {
    tx.run("INSERT INTO orders VALUES (?, ?, 0)", [n, "x".repeat(n % 8 === 0 ? 50_000 : 50)]);
    store.queue("q").within(tx).enqueue(n);
    store.stream("s").within(tx).publish(n);
  });
}

function sendOldest(store) {
  const job = store.queue("q").claimOne();
  store.transaction((tx) => {
    tx.run("UPDATE orders SET sent = sent + 1 WHERE n = ?", [job.payload]);
    job.within(tx).ack();
  });
}

/** Opens what a power cut left, checks that it is whole, and gives its orders. */
async function ordersAfter(disk, count, survives) {
  const folder = freshFolder();
  disk.afterPowerCut(count, survives, folder);
  // Late enough for a claim that the cut interrupted to have lapsed.
  const store = await open(path.join(folder, "app.db"), { clock: new ManualClock(Date.now() + 3_600_000) });
  assert.deepEqual(store.all("PRAGMA integrity_check"), [{ integrity_check: "ok" }]);
  store.run("CREATE TABLE IF NOT EXISTS orders (n, sent)");
  const ordersWhere = (condition) => store.all(`SELECT n FROM orders WHERE ${condition} ORDER BY n`).map(({ n }) => n);
  const [orders, payloads] = [ordersWhere("true"), (items) => items.map(({ payload }) => payload)];
  assert.deepEqual(payloads(store.stream("s").read(0, 99)), orders, "an order was split from its event");
  assert.deepEqual(
    payloads(store.queue("q").claim(99)),
    ordersWhere("NOT sent"),
    "an order was split from its job or ack",
  );
  await store.close();
  fs.rmSync(folder, { recursive: true });
  return orders;
}

/** Cuts the power all through a store's life, and gives how many of the cuts lost an acknowledged order. */
async function cutsThatLose(durability) {
  const { disk, store } = await shop(durability);
  const acknowledgedAt = upTo(ORDERS).map((n) => {
    if (n % 2 === 0) sendOldest(store);
    takeOrder(store, n);
    return disk.log.length;
  });
  await store.close();
  disk.detach();

  let losses = 0;
  for (const seed of upTo(CUTS)) {
    const random = generator(seed);
    const [count, odds] = [Math.round((seed / CUTS) * disk.log.length), [0, 0.5, 0.9, 0.99][seed % 4]];
    const orders = await ordersAfter(disk, count, () => random() < odds);
    assert.deepEqual(orders, upTo(orders.length), "a commit outlived an older one");
    if (orders.length < acknowledgedAt.filter((at) => at <= count).length) losses++;
  }
  assert.deepEqual(await ordersAfter(disk, disk.log.length, () => false), upTo(ORDERS), "closing syncs everything");
  return losses;
}

test("with full durability, no power cut loses an acknowledged commit", async () => {
  assert.equal(await cutsThatLose("full"), 0);
});

test("with normal durability, a power cut leaves the file whole and takes only the newest commits", async () => {
  assert.ok((await cutsThatLose("normal")) > 0, "no cut was harsh enough to lose anything");
});

test("short reads and writes are carried on", async () => {
  const [{ disk, store }, random] = [await shop("full"), generator(1)];
  disk.interfere = (_kind, length) => Math.ceil(length * random());
  for (const n of upTo(ORDERS)) takeOrder(store, n);
  await store.close();
  disk.detach();
  assert.deepEqual(await ordersAfter(disk, disk.log.length, () => false), upTo(ORDERS));
});

/** Takes orders while `failing` calls of one kind fail, from the nth on. Gives how many were refused, if there was an nth. */
async function refusedByFailure({ kind, code, failing, named }, nth) {
  const { disk, store } = await shop("full");
  let calls = 0;
  disk.interfere = (called, length) => {
    calls += called === kind;
    if (called !== kind || calls < nth - 1 || calls >= nth + failing) return length;
    // The write before the failure gets half of its bytes through.
    if (calls < nth) return Math.ceil(length / 2);
    throw Object.assign(new Error(`${code}: the disk refused`), { code });
  };
  const [acknowledged, refused, cuts] = [[], [], []];
  for (const n of upTo(8)) {
    try {
      takeOrder(store, n);
      acknowledged.push(n);
      // A cut right after the order that may have met the failure.
      if (calls >= nth && cuts.length === 0) cuts.push([disk.log.length, [...acknowledged]]);
    } catch (error) {
      assert.ok(error instanceof QuaystoreError && error.code === "Database", error.stack);
      assert.match(error.message, named);
      refused.push(n);
    }
  }
  disk.interfere = (_kind, length) => length;
  takeOrder(store, 11);
  cuts.push([disk.log.length, [...acknowledged, 11]]);
  await store.close();
  disk.detach();
  for (const [count, expected] of [...cuts, [disk.log.length, [...acknowledged, 11]]]) {
    const orders = await ordersAfter(disk, count, () => false);
    assert.deepEqual(orders, expected, `${kind} ${nth} failed, and ${refused} were refused`);
  }
  return calls >= nth ? refused.length : undefined;
}

for (const [name, failure] of Object.entries({
  "a failed write": { kind: "write", code: "EIO", failing: 1, named: /I\/O error.*EIO/ },
  "a failed read": { kind: "read", code: "EIO", failing: 1, named: /EIO/ },
  "a failed sync": { kind: "sync", code: "EIO", failing: 1, named: /I\/O error.*EIO/ },
  "a full disk": { kind: "write", code: "ENOSPC", failing: 5, named: /ENOSPC/ },
})) {
  test(`${name} at any point is an error that names it, loses nothing, and can be gone on from`, async () => {
    const refusals = [];
    while (refusals.length === 0 || refusals.at(-1) !== undefined)
      refusals.push(await refusedByFailure(failure, refusals.length + 1));
    assert.ok(refusals.filter(Boolean).length >= 5, `too few failures were errors: ${refusals}`);
  });
}
