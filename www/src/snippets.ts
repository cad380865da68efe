// The code behind each panel, cut down to its calls on the package.

import { make } from "./dom";

const SNIPPETS: Record<string, string> = {
  shop: `await store.transaction(async (tx) => {
  await tx.run("INSERT INTO orders …", row);
  await tasks.within(tx).enqueue(task, { key });
  await sales.within(tx).publish(sale);
  await tx.notify("orders", sale);
  if (rollBack) throw new Error("declined");
});`,
  queue: `const tasks = store.queue("tasks", { maxAttempts: 3, visibilityTimeout: 4000 });
tasks.work(async (job) => {
  await pack(job.payload); // A throw means a retry, after a backoff.
}, { concurrency: 2 });
await tasks.configure({ ordered: true }); // One job at a time for each key.
await tasks.pause();
await tasks.redrive();`,
  chart: `const { queues } = await store.stats();
const { ready, running, retrying, dead } = queues[0];
await connect("shop", { onEvent: ({ type, count }) => {
  if (type === "acked") done += count;
} });`,
  stream: `const expected = await sales.getOffset(me);
const [event] = await sales.read(expected, 1);
await store.transaction(async (tx) => {
  await apply(tx, event.payload);
  await sales.within(tx)
    .saveOffset(me, event.offset, { expected });
});`,
  lock: `const lock = await store.tryLock("till", {
  ttl: 4000,
  owner: tab,
});
await lock?.release();`,
  schedule: `await store.schedule("stocktake", {
  spec: "@every 15s",
  queue: tasks,
});
store.runSchedules();`,
  tabs: `import { connect } from "quaystore/browser";

// Every tab makes the same call.
const store = await connect("shop");`,
};

const TOKENS = /(\/\/.*|"[^"]*"|\b(?:async|await|const|from|if|import|new|throw)\b)/;

function highlight(token: string): Node {
  return make("span", token.startsWith("//") ? "comment" : token.startsWith('"') ? "string" : "keyword", token);
}

export function showSnippets(): void {
  for (const panel of document.querySelectorAll<HTMLElement>("[data-snippet]")) {
    // Splitting on a group puts the matches at the odd places.
    const parts = (SNIPPETS[panel.dataset.snippet ?? ""] ?? "").split(TOKENS);
    const code = make("code", "", ...parts.map((part, index) => (index % 2 ? highlight(part) : part)));
    panel.append(make("pre", "snippet", code));
  }
}
