// The half of tabs.test.js that runs in the browser. Each version's tests/js folder is served under its own path.
// One page can hold several "tabs", since every call of `connect` makes one.

import { playRow } from "/release/contract/player.js";
import { parseRows } from "/release/contract/rows.js";

export { until } from "/release/contract/expect.js";

/** What this page has sent to owners, and what they have answered. */
const traffic = { sent: [], answered: [] };
/** The versions whose worker this page has started. Only an owner has a worker. */
export const workers = [];
let isLosingAnswers = false;

/** Drops every answer until there is a new owner, as the owner's death at the worst moment would. */
export function loseAnswers() {
  isLosingAnswers = true;
}

globalThis.BroadcastChannel = class extends BroadcastChannel {
  constructor(name) {
    super(name);
    this.addEventListener("message", (event) => {
      if (event.data.kind === "owner") isLosingAnswers = false;
      if (!event.data.id || event.data.action) return;
      if (isLosingAnswers) event.stopImmediatePropagation();
      else traffic.answered.push({ channel: name, answer: structuredClone(event.data) });
    });
  }

  postMessage(message) {
    if (message.action) traffic.sent.push(structuredClone(message));
    super.postMessage(message);
  }
};

globalThis.Worker = class extends Worker {
  constructor(url, options) {
    super(url, options);
    workers.push(new URL(url).pathname.split("/")[1]);
  }
};

const entry = (version, host) => import(`/${version}/node_modules/quaystore/wasm/dist/hosts/${host}.js`);

/** The first to connect to a database is its owner. */
export async function connect(version, name, options) {
  return (await entry(version, "browser")).connect(name, { safetyPoll: 60_000, ...options });
}

/** Plays each row in a tab of one version, under an owner of the other. Gives `{ name, failure, sent, answered }`. */
export async function playRows(rowsText, tabVersion, ownerVersion) {
  const api = await entry(tabVersion, "browser");
  const played = [];
  for (const row of parseRows(rowsText)) {
    // What the release refused there, today's owner takes.
    if (row.name === "cron's extensions are refused") continue;
    const owners = [];
    const open = async (options) => {
      const name = crypto.randomUUID();
      owners.push(await connect(ownerVersion, name));
      return connect(tabVersion, name, options);
    };
    const failure = await playRow({ api, open }, row).catch((error) => error.message);
    for (const owner of owners) await owner.close();
    played.push({ name: row.name, failure, sent: traffic.sent.splice(0), answered: traffic.answered.splice(0) });
  }
  return played;
}

/** Makes writes whose replies differ in form, and gives the receipt that each left. */
export async function receiptsOf(version) {
  const { ManualClock } = await entry(version, "browser");
  const store = await connect(version, crypto.randomUUID(), { clock: new ManualClock(1_000_000), onEvent() {} });
  const queue = store.queue("q", { resultTtl: 1000 });
  let jobs;
  const writes = {
    script: () => store.run("CREATE TABLE orders (n); INSERT INTO orders VALUES (0)"),
    "rows that JSON has no form for": () => store.all("INSERT INTO orders VALUES (x'07') RETURNING n, 1 << 60, 9e999"),
    enqueue: () => queue.enqueue({ to: "a" }, { key: "k", dedupeKey: "d" }),
    enqueueMany: () => queue.enqueueMany([1, 2]),
    claim: async () => {
      jobs = await queue.claim(3, { worker: "w" });
    },
    ack: () => jobs[0].ack("done"),
    retry: () => jobs[1].retry({ delay: 500 }),
    fail: () => jobs[2].fail("why"),
    redrive: () => queue.redrive(),
    transaction: () => store.transaction((tx) => queue.within(tx).enqueue(3)),
    publish: () => store.stream("s").publish("event"),
    notify: () => store.notify("c", "note"),
    tryLock: () => store.tryLock("l", { ttl: 1000, owner: "o" }),
    rateLimit: () => store.rateLimit("r", { limit: 1, per: 1000 }),
    schedule: () => store.schedule("n", { spec: "@every 1s", queue }),
  };
  const receipts = {};
  for (const [name, write] of Object.entries(writes)) {
    await write();
    const rows = await store.all("SELECT * FROM quaystore_receipts ORDER BY request DESC LIMIT 1");
    receipts[name] = { ...rows[0], client: typeof rows[0].client };
  }
  await store.close();
  return receipts;
}
