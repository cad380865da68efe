// The dashboard's page in Chromium, used as an operator would use it.
//
// With QUAYSTORE_SCREENSHOTS set to a folder, it saves a picture of each screen there.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import process from "node:process";
import { after, before, describe, test } from "node:test";
import { gzipSync } from "node:zlib";
import { ManualClock } from "quaystore";
import { expect, until } from "../contract/expect.js";
import { launch } from "../support/browser.js";
import { freshFolder, repository } from "../support/files.js";
import { ownServer, postgresTool } from "../support/postgres.js";
import { run, runtimes } from "../support/processes.js";
import { fillShop } from "./busy-shop.js";
import { freshStore, proxyTo, servers } from "./servers.js";

let browser;
before(async () => {
  browser = await launch("", { viewport: { width: 1280, height: 860 }, locale: "en-GB" });
  await browser.addCookies([{ name: "user", value: "admin", domain: "127.0.0.1", path: "/" }]);
});
after(() => browser.close());

const shows = (page, hasText, selector = "main") => page.locator(selector, { hasText }).first().waitFor();
const button = (page, name) => page.getByRole("button", { name, exact: true });
const inDialog = (page) => page.getByRole("dialog");

/** Opens a page, and fails the test on any error in it, or any request to another origin. */
async function visit(t, url, { mayFail = false } = {}) {
  const page = await browser.newPage();
  const trouble = [];
  page.on("request", (request) => new URL(request.url()).origin === new URL(url).origin || trouble.push(request.url()));
  page.on("pageerror", (error) => trouble.push(error));
  page.on("console", (message) => message.type() === "error" && !mayFail && trouble.push(message.text()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(trouble, []);
  });
  await page.goto(url);
  return page;
}

async function confirm(page, opener, confirmer) {
  await button(page, opener).click();
  await inDialog(page).and(page.locator(":not(:has([aria-disabled=true]))")).waitFor();
  await button(inDialog(page), confirmer).click();
  await inDialog(page).waitFor({ state: "detached" });
}

test("the committed page is what its source builds, and is at most 150 KB gzipped", () => {
  const folder = freshFolder();
  run([...runtimes.node24, path.join(repository, "www/dashboard/build.js"), folder]);
  for (const file of ["page.html", "policy.txt"]) {
    const committed = fs.readFileSync(path.join(repository, "native/src/api/dashboard", file));
    assert.ok(committed.equals(fs.readFileSync(path.join(folder, file))), "run `make dashboard`");
    assert.ok(gzipSync(committed).length <= 150_000);
  }
});

test("every screen shows a busy shop, in the light, in the dark and on a phone", async (t) => {
  const clock = new ManualClock(Date.now() - 59 * 60_000 - 15_000);
  const { store } = await freshStore("SQLite", { clock });
  await fillShop(store, clock);
  const server = await servers["node:http"](store);
  const page = await visit(t, `${server.url}/jobs`);
  t.after(() => Promise.all([server.stop(), store.close()]));
  const [dead] = store.queue("emails").search({ status: "dead", error: "ECONNREFUSED", limit: 1 }).jobs;
  const screens = {
    overview: ["", /exports.*No live worker.*10,000\+.*Paused until.*blocked by dead job.*checkout/s],
    queue: ["queue/emails?status=dead", /Dead jobs by error.*ECONNREFUSED.*mailbox unavailable.*and alike.*3 of 3/s],
    job: [`job/${dead.id}`, /"template": "receipt".*Attempt 1 failed.*Stack.*Attempt 3 failed/s],
    workflows: ["workflows", /checkout.*packing/s],
    runs: ["workflow/checkout", /order-1057/],
    run: ["workflow/checkout/order-1006", /charge the card.*payment.*pack.*cool off.*book a van.*times out in/s],
    workers: ["workers", /mailer-1/],
    schedules: ["schedules", /daily digest.*Europe\/Paris.*renewals/s],
    streams: ["streams", /accounts.*328 behind.*caught up/s],
    locks: ["locks", /reindex.*search-2/s],
  };
  for (const [look, width, colorScheme] of [
    ["light", 1280, "light"],
    ["dark", 1280, "dark"],
    ["phone", 360, "light"],
  ]) {
    await page.setViewportSize({ width, height: 860 });
    await page.emulateMedia({ colorScheme });
    for (const [name, [address, text]] of Object.entries(screens)) {
      await page.goto(`${server.url}/jobs#/${address}`);
      await shows(page, text);
      assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= width, `${name} is too wide`);
      const folder = process.env.QUAYSTORE_SCREENSHOTS;
      if (folder)
        await page.waitForTimeout(200).then(() => page.screenshot({ path: path.join(folder, `${name}-${look}.png`) }));
    }
  }
});

for (const [kind, engine] of [
  ["Express", "SQLite"],
  ["axum", "Postgres"],
]) {
  describe(`on ${kind}, behind a proxy`, () => {
    let store;
    let server;
    let proxy;
    const at = (address) => `${proxy.url}/admin/queues#/${address}`;
    before(async () => {
      const fresh = await freshStore(engine);
      store = fresh.store;
      server = await servers[kind](store, fresh.location);
      proxy = await proxyTo(`${server.url}/jobs`);
    });
    after(() => Promise.all([proxy.stop(), server.stop(), store.close()]));

    async function deadJobs(q, payloads, errorOf) {
      await q.enqueueMany(payloads);
      for (const job of await q.claim(9999)) await job.fail(errorOf(job.payload));
    }

    test("an empty store says so, and its first queue appears by itself", async (t) => {
      const page = await visit(t, at(""));
      await shows(page, "There are no queues yet");
      await store.queue("first").enqueue(1);
      await shows(page, /first.*No live worker/s);
    });

    test("the jobs with one error are counted, asked about and redriven", async (t) => {
      const q = store.queue("mail");
      await deadJobs(
        q,
        Array.from({ length: 1210 }, (_, n) => n),
        (n) => (n < 1200 ? `order ${n} has no address` : "the shop has no address"),
      );
      const page = await visit(t, at("queue/mail?status=dead"));
      await page.locator(".groups a", { hasText: "order" }).click();
      await shows(page, /Only errors like.*\d+ jobs shown/s);
      await button(page, "Redrive").click();
      await shows(
        page,
        /Redrive: 1,200 jobs\?.*Every dead job of mail where the error is like “order # has no address”/s,
        "dialog",
      );
      await page.keyboard.press("Escape");
      assert.equal((await q.list({ state: "pending" })).length, 0);

      await confirm(page, "Redrive", "Redrive 1,200 jobs");
      await shows(page, "Redrove 1,200 jobs.", "#news");
      await shows(page, "No job matches");
      assert.equal((await q.list({ state: "dead" })).length, 10);
    });

    test("an action spares the jobs that came to match after it was counted", async (t) => {
      const q = store.queue("dying");
      await q.enqueueMany([1, 2, 3]);
      const [first, ...others] = await q.claim(3);
      await first.fail("no");
      const page = await visit(t, at("queue/dying?status=dead&order=oldest"));
      await button(page, "Delete").click();
      await shows(page, "Delete: 1 job?", "dialog");
      await Promise.all(others.map((job) => job.fail("no")));
      await button(page, "Delete 1 job").click();
      await shows(page, "Deleted 1 job.", "#news");
      await shows(page, new RegExp(`oldest first.*${others[0].id}Dead.*${others[1].id}Dead`, "s"));
    });

    test("rows stay in place while their statuses change, and a selection is steered by keyboard", async (t) => {
      const q = store.queue("steady");
      const [first, second, third] = await q.enqueueMany(["a", "b", "c"]);
      const page = await visit(t, at("queue/steady"));
      const box = page.getByLabel(`Select job ${second}`);
      await box.press("Space");
      const place = await box.boundingBox();
      await q.claimOne();
      await q.cancel(third);
      await q.enqueue("newer");
      await shows(page, /Gone.*Ready.*Running/s, "tbody");
      await button(page, "Show newer jobs").waitFor();
      assert.deepEqual(
        [await box.boundingBox(), await box.evaluate((box) => box === document.activeElement)],
        [place, true],
      );

      await button(page, "Reschedule").press("Enter");
      await shows(page, "Reschedule: 1 job?", "dialog");
      await page.keyboard.type("90");
      await page.keyboard.press("Enter");
      await shows(page, /newer.*Delayed.*due in 1.5 h/s, "tbody");
      expect([await store.job(first), await store.job(second)], [{ status: "running" }, { status: "delayed" }]);

      await page.getByLabel("Job id").fill(` #${second}`);
      await page.keyboard.press("Enter");
      await shows(page, `Job ${second}`, "h1");
      await confirm(page, "Run now", "Run 1 job now");
      await shows(page, "Ready", ".status");
      await confirm(page, "Delete", "Delete 1 job");
      await shows(page, "There is no such job");
    });

    test("text from jobs stays text, large integers are exact, and any name has an address", async (t) => {
      const html = "<img src=x onerror=alert(1)></script>/?#%";
      const json = `{"id":12345678901234567890123,"note":${JSON.stringify(html)},"price":1.10}`;
      const enqueue =
        engine === "Postgres"
          ? "SELECT quaystore.enqueue($1, $2, key => $1)"
          : "INSERT INTO quaystore_enqueue (queue, payload, key) VALUES ($1, $2, $1)";
      await store.run(enqueue, [html, json]);
      const job = await store.queue(html).claimOne();
      await job.fail(new Error(html));
      const page = await visit(t, at(""));
      await page.getByRole("link", { name: html }).click();
      await page.getByLabel("Payload contains").fill(" <img ");
      await page.keyboard.press("Enter");
      await page.reload();
      assert.equal(await page.getByLabel("Payload contains").inputValue(), "<img");
      await page.getByRole("link", { name: String(job.id), exact: true }).click();
      await shows(page, /"id": 12345678901234567890123,.*"price": 1\.10/s);
      await shows(page, html, ".timeline");
      assert.equal(await page.locator("img").count(), 0);
    });

    test("a queue is paused and resumed, and its controls are edited", async (t) => {
      const q = store.queue("tuned");
      await q.configure({ maxRunning: 5, history: 90 * 60_000 });
      const page = await visit(t, at("queue/tuned"));
      await confirm(page, "Pause", "Pause");
      await shows(page, "Paused until it is resumed");
      await confirm(page, "Resume", "Resume");

      await button(page, "Controls").click();
      await page.getByLabel("Starts", { exact: true }).fill("100");
      await button(page, "Save").click();
      await shows(page, "A rate needs the length of its window.", "dialog");
      await page.getByLabel("Starts: window", { exact: true }).fill("1");
      await page.getByLabel("Keys take turns").check();
      await q.configure({ maxRunning: 6 });
      await button(page, "Save").click();
      await shows(page, "Saved", "#news");
      const stats = (await store.stats()).queues.find(({ name }) => name === "tuned");
      expect(stats, {
        paused: false,
        controls: { maxRunning: 6, rate: { limit: 100, per: 60_000 }, fair: true, history: 90 * 60_000 },
      });
    });

    test("a run is signalled, retried and cancelled, and a schedule is fired", async (t) => {
      const flow = store.workflow("flow");
      let tries = 0;
      const worker = flow.work(async (run) => {
        const { payload } = await run.waitFor("payment", "paid");
        await run.step("ship", () => (++tries === 1 ? Promise.reject(new Error(`no van for ${payload.town}`)) : null), {
          maxAttempts: 1,
        });
        await run.sleep("rest", 3_600_000);
      });
      t.after(() => worker.stop());
      await flow.start(null, { id: "order/7" });
      const page = await visit(t, at("workflows"));
      await page.getByRole("link", { name: "flow", exact: true }).click();
      await page.getByRole("link", { name: "order/7" }).click();
      await button(page, "Signal").click();
      await page.getByLabel("Name").fill("paid");
      await page.getByLabel("Payload").fill('{"town": "Ely"}');
      await button(page, "Send").click();
      await shows(page, "no van for Ely");
      await confirm(page, "Retry", "Retry run");
      await shows(page, /rest.*wakes in/s);
      await confirm(page, "Cancel", "Cancel run");
      await shows(page, "Cancelled", ".status");

      await store.schedule("nightly", { spec: "@daily", queue: store.queue("reports"), payload: 1 });
      await page.getByRole("link", { name: "Schedules" }).click();
      await confirm(page, "Fire now", "Fire");
      assert.equal((await store.queue("reports").list()).length, 1);
    });

    test("a read-only dashboard offers no change, and one that redacts searches only what it shows", async (t) => {
      const q = store.queue("cards");
      await deadJobs(
        q,
        [{ card: "s3cret", town: "Ely" }, { card: "other", town: "Ely" }, { town: "Rye" }],
        ({ card }) => `refused ${card}`,
      );
      const page = await visit(t, `${server.url}/read-only#/queue/cards`);
      await shows(page, "3 jobs shown");
      assert.deepEqual(await page.locator("button:visible").allTextContents(), ["Search"]);

      await page.goto(`${server.url}/redacted#/queue/cards?payload=s3cret`);
      await shows(page, "No job matches");
      await page.goto(`${server.url}/redacted#/queue/cards?payload=Ely`);
      await shows(page, /2 jobs shown.*refused \*\*\*/s);
      await confirm(page, "Delete", "Delete 2 jobs");
      expect(await q.list(), [{ payload: { town: "Rye" } }]);
    });
  });
}

test("it says when the database is away, keeps what it showed, and recovers", async (t) => {
  const { folder, url } = ownServer(t);
  const server = await servers.axum(undefined, url);
  const store = await (await import("quaystore/postgres")).connect(url);
  await store.queue("before").enqueue(1);
  await store.close();
  const page = await visit(t, `${server.url}/jobs`, { mayFail: true });
  await shows(page, "before");

  postgresTool("stop", folder);
  await shows(page, /This is out of date.*Postgres.*before/s);
  await page.getByRole("link", { name: "Locks" }).click();
  await shows(page, "This cannot be shown");
  postgresTool("start", folder);
  await shows(page, "No lock is held");
  await until(async () => (await page.getByRole("alert").count()) === 0);

  await server.stop();
  await shows(page, "The server does not answer");
});
