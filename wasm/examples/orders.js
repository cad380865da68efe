// A shop that takes orders and emails a receipt for each, without ever losing or inventing one.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { open, PermanentError } from "quaystore";

const folder = mkdtempSync(join(tmpdir(), "quaystore-"));
const file = join(folder, "shop.db");

const store = await open(file);
store.run("CREATE TABLE orders (id INTEGER PRIMARY KEY, email TEXT, total INTEGER)");
const emails = store.queue("emails", { backoffBase: 100 });

function placeOrder(email, total) {
  // The row and its job commit together, or neither does.
  return store.transaction((tx) => {
    const order = tx.run("INSERT INTO orders (email, total) VALUES (?, ?)", [email, total]).lastInsertRowid;
    emails.within(tx).enqueue({ order, to: email });
    if (total > 1000) throw new Error("the card was declined");
    return order;
  });
}

for (const [email, total] of [
  ["a@example.com", 42],
  ["b@example.com", 5000],
  ["c@busy.example", 7],
  ["d@invalid", 19],
]) {
  try {
    console.log(`order ${placeOrder(email, total)} placed by ${email}`);
  } catch (error) {
    console.log(`order by ${email} rolled back: ${error.message}`);
  }
}
emails.enqueue({ order: 1, to: "a@example.com" }, { delay: 7 * 86_400_000 });

const worker = emails.work(({ payload: { to }, attempts }) => {
  if (to.endsWith("@invalid")) throw new PermanentError("no such domain");
  if (to.endsWith("@busy.example") && attempts === 1) throw new Error("the mail server is busy");
  console.log(`emailed ${to} on attempt ${attempts}`);
});
// Until only next week's reminder is left.
while (store.nextDueAt() < Date.now() + 86_400_000) await new Promise((resolve) => setTimeout(resolve, 20));
await worker.stop();
await store.close();

const restarted = await open(file);
for (const job of restarted.queue("emails").list()) {
  console.log(`after a restart, the email to ${job.payload.to} is ${job.state}: ${job.lastError ?? "due next week"}`);
}
await restarted.close();
rmSync(folder, { recursive: true });
