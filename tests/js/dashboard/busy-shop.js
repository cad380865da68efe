// An hour in the life of a shop that is having a bad day.

import { PermanentError } from "quaystore";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const TENANTS = ["acme", "globex", "initech", "umbrella"];

const times = (length, make) => Array.from({ length }, (_, index) => make(index));

async function checkOut(run, packing) {
  const charge = await run.step("charge the card", () => ({ charge: `ch_${run.id}`, total: run.input.total }));
  const event = await run.waitFor("payment", ["paid", "declined"], { timeout: 24 * HOUR });
  if (event?.name !== "paid") return run.step("refund", () => `refunded ${charge.charge}`);
  await run.children("pack", packing, run.input.items);
  await run.sleep("cool off", 10 * MINUTE);
  await run.step("book a van", () =>
    run.input.total > 900 ? Promise.reject(new PermanentError("the carrier refused: over 30 kg")) : "van 7",
  );
  await run.waitFor("delivery", "delivered", { timeout: 72 * HOUR });
  return "delivered";
}

/** `clock` is the store's manual clock, which starts an hour ago. */
export async function fillShop(store, clock) {
  const emails = store.queue("emails", { backoffBase: 40_000, backoffMax: 5 * MINUTE });
  const thumbnails = store.queue("thumbnails");
  const checkout = store.workflow("checkout", { version: 3 });
  const packing = store.workflow("packing");
  await emails.configure({ history: 24 * HOUR });
  let minute = 0;
  const send = (job) => {
    const { to, order } = job.payload;
    if (to.endsWith(".invalid")) throw new PermanentError(`mailbox unavailable for order ${order}`);
    if (minute > 42 && order % 5 === 0) throw new Error("connect ECONNREFUSED 10.0.3.7:587");
  };
  emails.work(send, { worker: "mailer-1", concurrency: 8, autoStart: false });
  thumbnails.work(() => {}, { worker: "media-1", concurrency: 4, autoStart: false });
  checkout.work((run) => checkOut(run, packing), { worker: "web-1", concurrency: 8, autoStart: false });
  packing.work((run) => run.step("pick", () => `shelf ${run.input.length}`), { worker: "web-1", autoStart: false });

  for (; minute < 60; minute++) {
    const orders = times(Math.round(24 + 9 * Math.sin(minute / 7) + ((minute * 7) % 6)), (n) => 1000 + minute * 41 + n);
    const letters = orders.map((order) => ({
      order,
      to: `customer${order}@example.${order % 97 ? "com" : "invalid"}`,
      template: "receipt",
    }));
    await emails.enqueueMany(letters, ({ order }) => ({ key: TENANTS[order % 4] }));
    await thumbnails.enqueueMany(times(5 + ((minute * 13) % 9), (n) => ({ image: `products/${minute}-${n}.jpg` })));
    if (minute % 3 === 0)
      await checkout.start(
        { total: (minute * 131) % 1000, items: ["rope", "lantern", "anchor"] },
        { id: `order-${1000 + minute}` },
      );
    if (minute % 3 === 2 && minute > 4)
      await checkout.signal(`order-${995 + minute}`, minute % 4 ? "paid" : "declined", { receipt: `r_${minute}` });
    if (minute === 40) await checkout.signal("order-1000", "delivered");
    const wait = 1500 + ((minute * 977) % 2500) + (minute > 42 ? 6000 : 0);
    clock.advance(wait);
    await store.runDue();
    if (minute < 59) clock.advance(MINUTE - wait);
  }

  await store.queue("exports").enqueueMany(
    times(12_000, (n) => ({ report: "sales", page: n })),
    { runAt: clock.now() - 2.5 * HOUR },
  );
  await thumbnails.pause();
  await thumbnails.enqueueMany(
    times(340, (n) => ({ image: `uploads/${n}.png` })),
    { runAt: clock.now() - 4 * MINUTE },
  );
  await emails.enqueueMany(
    times(25, (order) => ({ order, to: "ada@example.com", template: "review-request" })),
    { delay: 72 * HOUR },
  );
  const webhooks = store.outbox("webhooks");
  await webhooks.configure({ ordered: true, onDead: "block" });
  await webhooks.enqueueMany(
    times(19, (n) => ({ event: "order.paid", order: 3000 + n })),
    (_, n) => ({ key: n < 17 ? "acme" : TENANTS[n - 16] }),
  );
  await (await webhooks.claim(9))[0].fail("410 Gone");
  await webhooks.claim(9);

  await store.schedule("daily digest", {
    spec: "0 9 * * MON-FRI",
    timeZone: "Europe/Paris",
    queue: emails,
    payload: { to: "team@example.com", order: 1 },
  });
  await store.schedule("renewals", { spec: "@every 6h", workflow: checkout, payload: { total: 12, items: [] } });
  await store.fireSchedule("renewals");
  const sales = store.stream("sales");
  await sales.publishMany(times(1840, (order) => ({ order })));
  await sales.saveOffset("analytics", 1840);
  await sales.saveOffset("accounts", 1512);
  await store.tryLock("reindex", { owner: "search-2", ttl: 20 * MINUTE });
}
