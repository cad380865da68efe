// The demo page as `make www/dist` builds it, used in Chromium as a visitor would use it.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { before, describe, test } from "node:test";
import { launch, serve } from "../support/browser.js";
import { repository } from "../support/files.js";

let origin;

before(async () => {
  assert.ok(existsSync(join(repository, "www/dist/index.html")), "run `make www/dist` first");
  origin = `${await serve(join(repository, "www/dist"))}/`;
});

const shows = (page, selector, hasText, options) => page.locator(selector, { hasText }).first().waitFor(options);
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const orderIs = (page, note, state) => shows(page, "#your-orders li", new RegExp(`${note}${state}`));
const dashboardOf = (page) => page.frameLocator("#dashboard");

async function openTab(context) {
  const page = await context.newPage();
  await page.goto(origin);
  await shows(page, "#role", /^Tab \d/);
  return page;
}

async function slide(page, label, id, value) {
  await page.getByLabel(label).fill(String(value));
  await shows(page, `#${id}-value`, new RegExp(`^${value}%?$`));
}
const setWorkers = (page, count) => slide(page, "Workers per tab", "workers", count);
const setFailureRate = (page, percent) => slide(page, "Failure rate", "failure", percent);

async function order(page, note, { item = "Rope", customer = "Ada" } = {}) {
  await page.getByRole("radio", { name: item }).check();
  await page.locator("#customer").selectOption(customer);
  await page.getByLabel("Gift note").fill(note);
  const previous = await page.locator("#writes li").first().elementHandle();
  await page.getByLabel("Gift note").press("Enter");
  await previous.waitForElementState("hidden");
}

/** Goes to one of the dashboard's views, and gives the frame. */
async function view(page, address) {
  await dashboardOf(page).locator("h1").waitFor();
  await page.frame("dashboard").evaluate((address) => location.replace(`#/${address}`), address);
  return dashboardOf(page);
}

async function confirm(frame, opener, confirmer) {
  await press(frame, opener);
  await frame.getByRole("dialog").locator("button:not([aria-disabled=true])", { hasText: confirmer }).click();
  await frame.getByRole("dialog").waitFor({ state: "detached" });
}

/** Runs `body` on a fresh, quiet shop with no workers or jobs. It fails on any error, or request to another origin. */
function visit(name, body, { mayFail = false, ...options } = {}) {
  test(name, async (t) => {
    // A temporary profile has its files on disk, as a visitor's does. A private window's are in memory, and far slower.
    const context = await launch("", { reducedMotion: "reduce", ...options });
    context.setDefaultTimeout(90_000);
    t.after(() => context.close());
    const trouble = [];
    context.on("request", (request) => request.url().startsWith(origin) || trouble.push(request.url()));
    context.on("weberror", (error) => trouble.push(error.error()));
    // A request that the page's content policy blocks is reported here.
    context.on("console", (message) => message.type() === "error" && !mayFail && trouble.push(message.text()));

    const page = await openTab(context);
    await page.getByLabel("Simulate shoppers").uncheck();
    await setFailureRate(page, 0);
    await confirm(await view(page, "schedules"), "Pause", "Pause");
    await setWorkers(page, 0);
    // A job that was claimed before may yet come back for a retry.
    await shows(await view(page, "workers"), "main", /^(?!.*worker \d)(?!.*Loading)/s);
    await press(page, "Discard waiting jobs");
    await shows(page, "#news", "discarded");

    await body(page, context);
    for (const open of context.pages()) trouble.push(...(await open.locator("#problem:visible").allTextContents()));
    assert.deepEqual(trouble, []);
  });
}

// Most of the time goes on waiting for backoffs and leases, so visits overlap.
describe("the demo page", { concurrency: 2 }, () => {
  visit("an order's four writes commit together, or none does and none is named", async (page) => {
    await order(page, "kept");
    await shows(page, "#receipt", /Committed.*Row #\d+Job #\d+Event #\d+/s);
    await orderIs(page, "kept", "waiting");
    await shows(page, "#heard", "Rope for Ada");
    const offset = Number(/Event #(\d+)/.exec(await page.locator("#writes").textContent())[1]);

    await page.locator("#heard").evaluate((heard) => {
      globalThis.allHeard = [];
      const note = (records) => records.map((record) => allHeard.push(record.addedNodes[0].textContent));
      new MutationObserver(note).observe(heard, { childList: true });
    });
    await page.getByLabel("Roll it back").check();
    await order(page, "dropped", { customer: "Bo" });
    assert.match(await page.locator("#receipt").textContent(), /^\s*Rolled back\D+$/);

    // Once a later order shows everywhere, the one before it would have too.
    await page.getByLabel("Roll it back").uncheck();
    await order(page, "later", { customer: "Cleo" });
    await orderIs(page, "later", "waiting");
    await shows(page, "#heard", "Cleo");
    assert.doesNotMatch(await page.locator("main").textContent(), /dropped/);
    assert.equal((await page.evaluate(() => allHeard)).length, 1);
    await shows(await view(page, "queue/tasks?status=ready"), "main", /2 jobs shown.*later.*kept/s);
    await shows(
      await view(page, "streams"),
      "main",
      new RegExp(`head is at ${offset + 1},.*accounts\\d+caught up`, "s"),
    );
  });

  visit("your order stays in view among the shoppers', and its state is that of its job", async (page) => {
    await setFailureRate(page, 100);
    await order(page, "unlucky");
    await setWorkers(page, 1);
    await orderIs(page, "unlucky", "to be tried again");
    await orderIs(page, "unlucky", "failed");
    await setWorkers(page, 0);
    await setFailureRate(page, 0);
    await page.getByLabel("Simulate shoppers").check();
    await page.locator("#orders li", { hasText: "unlucky" }).waitFor({ state: "detached" });
    await page.getByLabel("Simulate shoppers").uncheck();

    await page.locator("#your-orders a").click();
    await shows(dashboardOf(page), "main", /3 of 3.*printer jammed/s);
    await confirm(dashboardOf(page), "Redrive", "Redrive 1 job");
    await orderIs(page, "unlucky", "waiting");
    await press(page, "Discard waiting jobs");
    await orderIs(page, "unlucky", "cancelled");
  });

  visit("a checkout goes on from its journal after a reload", async (page) => {
    await press(page, "Start a checkout");
    await shows(page, "#steps", /hold \d+payment\d+ s left/);
    const [hold] = /hold \d{4}/.exec(await page.locator("#steps").textContent());
    await Promise.all([page.waitForEvent("load"), press(page, "Reload the page")]);
    await press(page, "Pay");
    await shows(page, "#steps", /shipping\d+ s left/);
    await page.reload();
    await shows(page, "#steps", `delivered, on ${hold}`);

    await press(page, "Start a checkout");
    await press(page, "Decline");
    await shows(page, "#steps", /declinedrefundrefunded/);
    await shows(await view(page, "workflow/checkout?status=done"), "main", "2 runs shown");
  });

  visit("a crash says what becomes of each job, on its last try too", async (page) => {
    await press(page, "Crash a worker");
    await shows(page, "#news", "no worker");
    await order(page, "heavy", { item: "Anchor" });
    await setWorkers(page, 1);
    for (const [attempt, fate] of ["comes back", "comes back", "goes dead"].entries()) {
      await orderIs(page, "heavy", `packing, try ${attempt + 1}`);
      await press(page, "Crash a worker");
      await shows(page, "#news", new RegExp(`Job \\d+.*${fate}`));
    }
    await orderIs(page, "heavy", "failed");
  });

  visit(
    "a worker that fails to load is replaced",
    async (page, context) => {
      await context.route(/job-worker/, (route) => route.abort(), { times: 1 });
      await order(page, "patient");
      await setWorkers(page, 1);
      await shows(page, "#news", "could not start");
      await orderIs(page, "patient", "packed");
    },
    { mayFail: true },
  );

  visit(
    "a second tab takes over, with an order placed meanwhile, and a reload keeps it all",
    async (first, context) => {
      await order(first, "shared");
      const second = await openTab(context);
      await shows(first, "#role", "Tab 1 owns");
      await shows(second, "#role", "Tab 2 shares");
      await Promise.all([first.close(), order(second, "meanwhile")]);
      await shows(second, "#role", "Tab 2 owns");
      await second.reload();
      await setWorkers(second, 2);
      await orderIs(second, "shared", "packed");
      await orderIs(second, "meanwhile", "packed");
      assert.equal(await second.locator("#your-orders li").count(), 2);
    },
  );

  visit(
    "HTML in a payload shows as text, and fits a phone",
    async (page) => {
      const html = `<img src=x onerror=alert(1)><u>${"wide".repeat(30)}</u>`;
      await order(page, html);
      for (const place of ["#your-orders", "#orders"]) await shows(page, place, html);
      await page.locator("#your-orders a").click();
      await shows(dashboardOf(page), "pre", html);
      assert.equal(
        (await page.locator("main img, u").count()) + (await dashboardOf(page).locator("img, u").count()),
        0,
      );
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
    },
    { viewport: { width: 360, height: 740 } },
  );

  visit(
    "a discard stops a flood, and the jobs done are exact through a crash and a takeover",
    async (first, context) => {
      const doneOn = async (page) => Number((await page.locator("#done").textContent()).replaceAll(",", ""));
      const doneBefore = await doneOn(first);
      await press(first, "Add 100,000 jobs");
      await shows(await view(first, ""), "tr", /flyers.*\d,\d00/s);
      await press(first, "Discard waiting jobs");
      await shows(first, "#news", /discarded: \d+,000/);
      await shows(await view(first, "queue/flyers"), "main", "This queue has no jobs");

      await press(first, "Add 100,000 jobs");
      await setWorkers(first, 1);
      await shows(first, "#done", /\d,\d{3}/);
      await press(first, "Crash a worker");
      await order(first, "urgent");
      await orderIs(first, "urgent", "packed");
      const second = await openTab(context);
      await first.close();
      await shows(second, "#done", (doneBefore + 100_001).toLocaleString("en"), { timeout: 900_000 });
      await shows(await view(second, "queue/flyers"), "main", "This queue has no jobs");
      assert.equal(await doneOn(second), doneBefore + 100_001);
    },
  );

  visit(
    "a shop whose storage is full says so, and is reset in every tab",
    async (page, context) => {
      const second = await openTab(context);
      await order(page, "old");
      const devtools = await context.newCDPSession(page);
      await devtools.send("Storage.overrideQuotaForOrigin", { origin: origin.slice(0, -1), quotaSize: 8 << 20 });
      await press(page, "Add 100,000 jobs");
      await Promise.any([page, second].map((tab) => shows(tab, "#problem", "storage is full")));

      await Promise.all([second.waitForEvent("load"), page.waitForEvent("load"), press(page, "Reset the shop")]);
      await shows(page, "#role", /^Tab \d/);
      await order(page, "new");
      await shows(second, "#your-orders", /^#\d+Rope for Ada new[^#]*$/);
    },
    { mayFail: true },
  );
});
