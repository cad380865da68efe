// Tabs of two versions meet after a deploy. In Chromium, each version's tab works under the other's owner.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, test } from "node:test";
import { launch, serve } from "../support/browser.js";
import { freshFolder } from "../support/files.js";
import { release, today } from "./versions.js";

const site = freshFolder();
fs.symlinkSync(path.join(release.root, "tests/js"), path.join(site, "release"));
fs.symlinkSync(path.join(today.root, "tests/js"), path.join(site, "today"));
const origin = await serve(site);
const browser = await launch(freshFolder());
after(() => browser.close());

const rowsText = fs
  .globSync(path.join(release.root, "tests/contract/*.rows"))
  .map((file) => fs.readFileSync(file, "utf8"))
  .join("\n");

async function newPage(t) {
  const page = await browser.newPage();
  t.after(() => page.close());
  await page.goto(`${origin}/today/release/tabs/`);
  return page;
}

async function playRows(t, tab, owner) {
  const page = await newPage(t);
  const played = await page.evaluate((args) => tabs.playRows(...args), [rowsText, tab, owner]);
  const failures = played.filter(({ failure }) => failure).map(({ name, failure }) => `${name}: ${failure}`);
  assert.deepEqual(failures, []);
  assert.ok(played.length > 100, "the rows were not found");
  assert.deepEqual(await page.evaluate(() => [...new Set(tabs.workers)]), [owner]);
  return played;
}

/** The path and the type of every value inside `value`, down to `depth`. The items of an array share a path. */
function fieldsOf(value, path, depth) {
  if (value === undefined) return [];
  if (depth === 0) return [path];
  if (value === null || typeof value !== "object") return [`${path}: ${value === null ? "null" : typeof value}`];
  const nameOf = (key) => (Array.isArray(value) ? "[]" : `.${key}`);
  return Object.entries(value).flatMap(([key, item]) => fieldsOf(item, path + nameOf(key), depth - 1));
}

/** The fields of every request and every answer, by method. */
function shapesOf(played) {
  const requests = new Set();
  const answers = new Set();
  for (const { sent, answered } of played) {
    for (const asked of sent) {
      const { args, ...request } = asked.action.request ?? {};
      const method = request.method ?? asked.action.kind;
      // What a worker's batch holds depends on timing, so only the names of its parts are compared.
      const isBatch = method === "worker.work";
      const envelope = { ...asked, action: { ...asked.action, request } };
      for (const field of fieldsOf(envelope, method, Infinity)) requests.add(field);
      for (const field of fieldsOf(JSON.parse(args || "{}"), `${method} args`, isBatch ? 1 : Infinity))
        requests.add(field);

      const { answer } = answered.find((to) => to.channel.endsWith(asked.tab) && to.answer.id === asked.id) ?? {};
      const shown = isBatch ? answer?.reply?.[0] : answer;
      for (const field of fieldsOf(shown ?? {}, method, isBatch ? 1 : Infinity)) answers.add(field);
    }
  }
  return { requests: [...requests].sort(), answers: [...answers].sort() };
}

test("the release's contract rows hold across versions, in messages of the release's shape", async (t) => {
  const underToday = shapesOf(await playRows(t, "release", "today"));
  const underRelease = shapesOf(await playRows(t, "today", "release"));
  assert.ok(underToday.requests.includes("queue.claim args.count: number"), "no requests were seen");
  assert.ok(underToday.answers.includes("queue.enqueue.reply[][]: number"), "no answers were seen");
  // Today's tab may add fields, but only where the release's owner passes over what it does not know.
  const isPassedOver = (field) => /\.caller\.(protocol|progress):|^worker\.work args\./.test(field);
  const onlyIn = (these, those) => these.filter((field) => !those.includes(field));
  assert.deepEqual(onlyIn(underToday.requests, underRelease.requests), []);
  assert.deepEqual(
    onlyIn(underRelease.requests, underToday.requests).filter((field) => !isPassedOver(field)),
    [],
  );
  // The release's tab passes over this field. And a query that only reads now wakes nobody, so it has no topics.
  assert.deepEqual(onlyIn(underToday.answers, underRelease.answers), ["sql.run.failure.isLasting: boolean"]);
  assert.deepEqual(onlyIn(underRelease.answers, underToday.answers), ["sql.all.reply[][]: string"]);
});

test("receipts store what the release's did", async (t) => {
  const page = await newPage(t);
  const released = await page.evaluate(() => tabs.receiptsOf("release"));
  assert.match(released.claim.reply, /"w"/);
  const stored = await page.evaluate(() => tabs.receiptsOf("today"));
  // Only today's tab gets these fields of a schedule, and a receipt is read only for the tab that it is of.
  for (const receipt of Object.values(stored)) {
    receipt.reply = receipt.reply.replace(/,"(key|dedupeKey|lastFiredAt|workflow)":(null|false)(?=.*\["t"\])/g, "");
  }
  assert.deepEqual(stored, released);
});

for (const [first, second] of [
  ["release", "today"],
  ["today", "release"],
]) {
  /** Gives the pages of an owner and of a tab that waits to take over. Each has a `store`. */
  async function ownerAndTab(t) {
    const name = crypto.randomUUID();
    const pages = [];
    for (const version of [first, second]) {
      const page = await newPage(t);
      const connect = async (args) => {
        globalThis.store = await tabs.connect(...args);
      };
      await page.evaluate(connect, [version, name]);
      pages.push(page);
    }
    return pages;
  }

  test(`a worker in a "${second}" tab is woken by a "${first}" owner`, async (t) => {
    const [owner, tab] = await ownerAndTab(t);
    await tab.evaluate(async () => {
      globalThis.ran = [];
      await store.queue("q").enqueue("first");
      store.queue("q").work((job) => void ran.push(job.payload));
      await tabs.until(async () => (await store.queue("q").list()).length === 0);
    });
    await owner.evaluate(() => store.queue("q").enqueue("second"));
    await tab.evaluate(() => tabs.until(() => ran.length === 2));
    assert.deepEqual(await tab.evaluate(() => ran), ["first", "second"]);
  });

  test(`a "${second}" tab gets through a backlog, a trim and a wait under a "${first}" owner`, async (t) => {
    const [, tab] = await ownerAndTab(t);
    const got = await tab.evaluate(async () => {
      const q = store.queue("q", { resultTtl: 60_000 });
      const ids = await q.enqueueMany(Array(2500).fill(0), { delay: 50 });
      await tabs.until(async () => (await store.nextDueAt()) < Date.now());
      const claimed = await q.claim(2);
      const result = q.waitFor(ids.at(-1));
      q.work(() => "done");
      await store.stream("s").publishMany([1, 2, 3]);
      await store.stream("s").trim(2);
      const { value } = await (await store.stream("s").subscribe("c")).next();
      return [claimed.length, await result, value.offset, "missed" in value];
    });
    assert.deepEqual(got, [2, "done", 3, false]);
  });

  test(`a "${second}" tab takes over from a "${first}" owner, and answers lost replies from its receipts`, async (t) => {
    const [owner, tab] = await ownerAndTab(t);
    await owner.evaluate(() => store.run("CREATE TABLE orders (n)"));
    const answers = tab.evaluate(async () => {
      tabs.loseAnswers();
      const [id, [row]] = await Promise.all([
        store.queue("q").enqueue("once"),
        store.all("INSERT INTO orders VALUES (x'07') RETURNING n, 1 << 60 AS big"),
      ]);
      const jobs = await store.queue("q").list();
      const orders = await store.all("SELECT * FROM orders");
      return { id, byte: row.n[0], big: row.big, jobs: jobs.length, orders: orders.length, workers: tabs.workers };
    });
    await owner.evaluate(() => tabs.until(async () => (await store.all("SELECT * FROM orders")).length === 1));
    await owner.close();
    assert.deepEqual(await answers, { id: 1, byte: 7, big: 1n << 60n, jobs: 1, orders: 1, workers: [second] });
  });
}
