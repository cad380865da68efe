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
  checkout: `checkout.work(async (run) => {
  await run.step("hold the card", hold);
  const event = await run.waitFor("payment",
    ["paid", "declined"], { timeout: 60_000 });
  if (event?.name !== "paid")
    return run.step("refund", refund);
  await run.sleep("shipping", 10_000);
  return run.step("deliver", deliver);
});`,
  trouble: `// Every tab makes the same calls.
const store = await connect("shop");
store.queue("tasks").work(async (job) => {
  await pack(job.payload); // A throw retries.
}, { concurrency: 2 });`,
};

const TOKENS = /(\/\/.*|"[^"]*"|\b(?:async|await|const|from|if|import|new|return|throw)\b)/;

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
