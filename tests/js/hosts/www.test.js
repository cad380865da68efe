// The demo page as `make www/dist` builds it, used in Chromium as a visitor would use it.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { preview } from "vite";
import { launch } from "../support/browser.js";

const root = fileURLToPath(new URL("../../../www", import.meta.url));
let server;
let origin;

before(async () => {
  assert.ok(existsSync(join(root, "dist/index.html")), "run `make www/dist` first");
  server = await preview({ root, logLevel: "silent", preview: { host: "127.0.0.1", port: 0 } });
  origin = `http://127.0.0.1:${server.httpServer.address().port}/`;
});

after(() => server?.close());

const shows = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const card = (page, lane, id) => page.locator(`.lane.${lane} [data-job="${id}"]`);
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const packed = (page, note) => shows(page, "#orders li", new RegExp(`${note}packed`));

async function openTab(context) {
  const page = await context.newPage();
  await page.goto(origin);
  await shows(page, "#role", /^Tab \d/);
  return page;
}

async function setFailureRate(page, percent) {
  await page.getByLabel("Failure rate").fill(String(percent));
  await shows(page, "#failure-value", new RegExp(`^${percent}%`));
}

/** Places an order, and gives its job's id. */
async function order(page, note, { item = "Rope", customer = "Ada" } = {}) {
  await page.getByRole("radio", { name: item }).check();
  await page.locator("#customer").selectOption(customer);
  await page.getByLabel("Gift note").fill(note);
  const previous = await page.locator("#writes li").first().elementHandle();
  await page.getByLabel("Gift note").press("Enter");
  await previous.waitForElementState("hidden");
  return /Job #(\d+)/.exec(await page.locator("#writes").textContent())[1];
}

/** Runs `body` on a fresh, paused shop with no jobs. It fails on any error, or request to another origin. */
function visit(name, body, options) {
  test(name, async (t) => {
    // A temporary profile has its files on disk, as a visitor's does. A private window's are in memory, and far slower.
    const context = await launch("", { reducedMotion: "reduce", ...options });
    t.after(() => context.close());
    const trouble = [];
    context.on("request", (request) => request.url().startsWith(origin) || trouble.push(request.url()));
    context.on("weberror", (error) => trouble.push(error.error()));
    // A request that the page's content policy blocks is reported here.
    context.on("console", (message) => message.type() === "error" && trouble.push(message.text()));

    const page = await openTab(context);
    await page.getByLabel("Pause", { exact: true }).check();
    await page.getByLabel("Simulate shoppers").uncheck();
    await page.getByLabel("Run the schedule").uncheck();
    await setFailureRate(page, 0);
    // A job that was claimed before the pause may yet come back for a retry.
    await shows(page, ".running .count", /^0$/);
    await press(page, "Discard waiting jobs");
    await shows(page, "#news", "discarded");
    await page.locator(".card").first().waitFor({ state: "detached" });

    await body(page, context);
    for (const open of context.pages()) trouble.push(...(await open.locator("#problem:visible").allTextContents()));
    assert.deepEqual(trouble, []);
  });
}

// Most of the time goes on waiting for backoffs and leases, so visits overlap.
describe("the demo page", { concurrency: 3 }, () => {
  visit("an order's four writes commit together, or none does", async (page) => {
    const job = await order(page, "kept");
    await shows(page, "#outcome", "Committed");
    await card(page, "pending", job).waitFor();
    await shows(page, "#orders", "kept");
    await shows(page, "#events", "kept");
    await shows(page, "#heard", "Rope for Ada");

    await page.locator("#heard").evaluate((heard) => {
      globalThis.allHeard = [];
      const note = (records) => records.map((record) => allHeard.push(record.addedNodes[0].textContent));
      new MutationObserver(note).observe(heard, { childList: true });
    });
    await page.getByLabel("Roll it back").check();
    await order(page, "dropped", { customer: "Bo" });
    await shows(page, "#outcome", "Rolled back");

    // Once a later order shows everywhere, the one before it would have too.
    await page.getByLabel("Roll it back").uncheck();
    await card(page, "pending", await order(page, "later", { customer: "Cleo" })).waitFor();
    await shows(page, "#events", "later");
    await shows(page, "#orders", "later");
    await shows(page, "#heard", "Cleo");
    assert.doesNotMatch(await page.locator("main").textContent(), /dropped/);
    assert.equal(await page.locator(".card").count(), 2);
    assert.equal((await page.evaluate(() => allHeard)).length, 1);
  });

  visit("a failing job waits, dies and is redriven", async (page) => {
    await setFailureRate(page, 100);
    const job = await order(page, "unlucky");
    await page.getByLabel("Pause", { exact: true }).uncheck();
    await card(page, "retrying", job).waitFor();
    await card(page, "dead", job).press("Enter");
    await shows(page, "#details", /3 of 3.*printer jammed/);
    await page.keyboard.press("Escape");

    await setFailureRate(page, 0);
    await press(page, "Redrive dead jobs");
    await packed(page, "unlucky");
  });

  visit("the schedule enqueues a job, and a consumer replays the stream", async (page) => {
    await shows(page, "#countdown", "Paused");
    await page.getByLabel("Run the schedule").check();
    await shows(page, "#countdown", /^\d+ s$/);
    for (const note of ["one", "two", "three"]) await order(page, note);
    await shows(page, "#events", "three");
    await shows(page, ".consumer", /accounts.*caught up/);
    await press(page, "Rewind accounts");
    await shows(page, ".consumer", /accounts.*behind/);
    await shows(page, ".pending .card", "Stocktake");
  });

  visit("a pause holds jobs, and per-key order holds a customer's second", async (page) => {
    await page.getByLabel("In order per customer").check();
    const first = await order(page, "first", { item: "Anchor" });
    const second = await order(page, "second");
    await order(page, "other", { customer: "Bo" });
    await shows(page, ".pending .count", /^3$/);
    await shows(page, ".consumer", /analytics.*caught up/);
    assert.equal(await page.locator(".running .card").count(), 0);

    await page.getByLabel("Pause", { exact: true }).uncheck();
    await card(page, "running", first).waitFor();
    await card(page, "pending", second).waitFor();
    await card(page, "running", first).click();
    await press(page, "Cancel job");
    await packed(page, "second");
    await packed(page, "other");
  });

  visit("a crashed worker's job is claimed again", async (page) => {
    const job = await order(page, "heavy", { item: "Anchor" });
    await page.getByLabel("Pause", { exact: true }).uncheck();
    await card(page, "running", job).waitFor();
    await press(page, "Crash a worker");
    await shows(page, `.running [data-job="${job}"]`, "try 2 of 3");
    await shows(page, "#news", `job #${job} lapsed`);

    await page.getByLabel("Workers per tab").fill("0");
    await shows(page, "#workers-value", "0");
    await press(page, "Crash a worker");
    await shows(page, "#news", "no worker");
  });

  visit("a second tab shares the shop and takes over, and a reload keeps it", async (first, context) => {
    const job = await order(first, "shared");
    const second = await openTab(context);
    await shows(first, "#role", "Tab 1 owns");
    await shows(second, "#role", "Tab 2 shares");
    await card(second, "pending", job).waitFor();
    await shows(first, "#holder", "Tab 2");

    await first.close();
    await shows(second, "#role", "Tab 2 owns");
    await order(second, "afterwards");
    await second.reload();
    await shows(second, "#role", "owns");
    await card(second, "pending", job).waitFor();
    assert.ok(await second.getByLabel("Pause", { exact: true }).isChecked());
    await second.getByLabel("Pause", { exact: true }).uncheck();
    await packed(second, "shared");
    await packed(second, "afterwards");
  });

  visit(
    "HTML in a payload shows as text, and fits a phone",
    async (page) => {
      const html = `<img src=x onerror=alert(1)><u>${"wide".repeat(30)}</u>`;
      await card(page, "pending", await order(page, html)).click();
      for (const place of ["#details-payload", "#orders", "#events"]) await shows(page, place, html);
      assert.equal(await page.locator("main img, dialog img, u").count(), 0);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
    },
    { viewport: { width: 360, height: 740 } },
  );

  visit("with 100,000 jobs the page stays small and takes orders", async (page) => {
    await press(page, "Add 100,000 jobs");
    await shows(page, ".pending .count", "100,000");
    await card(page, "pending", await order(page, "urgent")).waitFor();
    assert.ok((await page.locator("*").count()) < 1000);

    await page.getByLabel("Pause", { exact: true }).uncheck();
    await packed(page, "urgent");
    await shows(page, "#depth b", /^\d\d,\d{3}$/);
    await shows(page, "#throughput b", /[1-9]/);
  });
});
