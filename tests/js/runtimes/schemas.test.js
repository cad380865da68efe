// Typed payloads, with two real implementations of Standard Schema.

import assert from "node:assert/strict";
import { test } from "node:test";
import { open } from "quaystore";
import * as v from "valibot";
import * as z from "zod";

const libraries = {
  Zod: {
    order: z.object({
      items: z.array(z.object({ count: z.number() })),
      due: z.iso.datetime().transform((at) => new Date(at)),
    }),
    date: z.object({ "due at": z.date() }),
    asynchronous: z.number().refine(async () => true),
    throwing: z.number().transform(() => assert.fail("broken")),
  },
  Valibot: {
    order: v.object({
      items: v.array(v.object({ count: v.number() })),
      due: v.pipe(
        v.string(),
        v.isoTimestamp(),
        v.transform((at) => new Date(at)),
      ),
    }),
    date: v.object({ "due at": v.date() }),
    asynchronous: v.pipeAsync(
      v.number(),
      v.checkAsync(async () => true),
    ),
    throwing: v.pipe(
      v.number(),
      v.transform(() => assert.fail("broken")),
    ),
  },
};

const good = { items: [{ count: 1 }], due: "2030-01-31T09:00:00.000Z" };
const bad = { ...good, items: [{ count: 1 }, { count: "2" }] };
const refusal = { code: "Codec", message: /payload\.items\[1\]\.count: / };

for (const [library, schemas] of Object.entries(libraries)) {
  test(`${library}: the input is stored, and every kind of claim gets the output`, async () => {
    const store = await open(":memory:");
    const orders = store.queue("orders", { payloadSchema: schemas.order, maxAttempts: 7 });
    const [id] = orders.enqueueMany([good, good, good]);
    assert.deepEqual([orders.get(id).payload, orders.get(id).maxAttempts], [good, 7]);
    const seen = [orders.claimOne().payload.due];
    const handler = (job) => void seen.push(job.payload.due);
    await orders.runOnce(handler);
    orders.work(handler, { autoStart: false });
    await store.runDue();
    assert.deepEqual(seen, Array(3).fill(new Date(good.due)));
    await store.close();
  });

  test(`${library}: every way to enqueue refuses a bad payload, and names its field`, async () => {
    const store = await open(":memory:");
    const orders = store.outbox("orders", { payloadSchema: schemas.order });
    assert.throws(() => orders.enqueue(bad), refusal);
    assert.throws(() => orders.enqueueMany([good, bad]), refusal);
    assert.throws(() => store.transaction((tx) => orders.within(tx).enqueue(bad)), refusal);
    assert.throws(() => store.schedule("n", { spec: "@daily", queue: orders, payload: bad }), refusal);
    assert.throws(() => orders.enqueue({ ...good, items: Array(9).fill({}) }), { message: /; and 4 more$/ });
    // JSON has no dates, so no worker could ever read this one.
    const dated = store.queue("dated", { payloadSchema: schemas.date });
    assert.throws(() => dated.enqueue({ "due at": new Date() }), { message: /as JSON.*payload\["due at"\]: / });
    assert.deepEqual([orders.list(), dated.list(), store.schedules()], [[], [], []]);
    await store.close();
  });

  test(`${library}: a bad payload that came in another way is dead with that message`, async () => {
    const store = await open(":memory:");
    store.queue("orders").enqueueMany([bad, good]);
    const orders = store.queue("orders", { payloadSchema: schemas.order });
    const ran = [];
    const errors = [];
    orders.work((job) => void ran.push(job.id), { autoStart: false, onError: (error) => errors.push(error.code) });
    await store.runDue();
    const [dead, ...rest] = orders.list();
    assert.deepEqual(
      [ran, errors, rest, dead.state, dead.attempts, dead.payload],
      [[2], ["Codec"], [], "dead", 1, bad],
    );
    assert.match(dead.lastError, refusal.message);
    await store.close();
  });

  test(`${library}: a schema that is asynchronous, throws or is none is refused`, async () => {
    const store = await open(":memory:");
    const enqueue = (payloadSchema) => () => store.queue("q", { payloadSchema }).enqueue(1);
    assert.throws(enqueue(schemas.asynchronous), { code: "InvalidArgument", message: /synchronous/ });
    assert.throws(enqueue(schemas.throwing), { name: "QuaystoreError", message: /throw|threw: .*broken/ });
    assert.throws(enqueue({ type: "object" }), { code: "InvalidArgument", message: /Standard Schema/ });
    assert.deepEqual(store.queue("q").list(), []);
    await store.close();
  });
}

test("a worker whose schema turns out to be asynchronous makes no job dead for it", async () => {
  const store = await open(":memory:");
  store.queue("q").enqueue(1);
  const q = store.queue("q", { payloadSchema: libraries.Zod.asynchronous });
  await q.runOnce(() => assert.fail("it ran"));
  assert.equal(q.list()[0].state, "pending");
  assert.match(q.list()[0].lastError, /must be synchronous/);
  await store.close();
});
