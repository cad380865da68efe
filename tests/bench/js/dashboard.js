// `dashboard.js npm <case> <location>`: one run of a dashboard row, printed as a number.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { dashboard } from "quaystore/dashboard";
import { openStore } from "./stores.js";
import { email, measure, ours } from "./workloads.js";

const [, name, location] = process.argv.slice(2);
const store = await openStore(location);
const handle = dashboard(store, { authorize: () => true });

async function read(read, args) {
  const response = await handle(
    new Request(`http://bench/?${new URLSearchParams({ read, args: JSON.stringify(args) })}`),
  );
  return (await response.json()).reply;
}

/** Reads the overview and the first page of a search, and gives how long that took. */
async function look() {
  const began = performance.now();
  await read("queues", {});
  const { rows } = await read("jobs", { queue: { kind: "queue", name: "q" }, filter: { payload: "example.com" } });
  return { ms: performance.now() - began, found: rows.length };
}

async function medianLook(jobs) {
  const emails = Array.from({ length: 10_000 }, (_, n) => email(n));
  for (let made = 0; made < jobs; made += emails.length) await store.queue("q").enqueueMany(emails);
  const looks = [];
  while (looks.length < 101) looks.push(await look());
  assert.ok(looks.every(({ found }) => found === 50));
  return looks.map(({ ms }) => ms).toSorted((a, b) => a - b)[50];
}

/** It is long enough for the page to ask several times, at its own pace. */
function drain(isWatched) {
  const subject = ours(store);
  async function watch() {
    for (;;) await sleep(Math.max(2000, 30 * (await look()).ms));
  }
  const watched = (handler) => {
    void watch();
    return subject.drain(handler);
  };
  return measure(isWatched ? { ...subject, drain: watched } : subject, "drain", { batched: 200_000 });
}

const cases = {
  "look-50k": () => medianLook(50_000),
  "look-5m": () => medianLook(5_000_000),
  "drain-unwatched": () => drain(false),
  "drain-watched": () => drain(true),
};

console.log(await cases[name]());
process.exit(0);
