// What `redact` hides, on each kind of server.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { PermanentError } from "quaystore";
import { expect } from "../contract/expect.js";
import { clientOf, SETUPS, serveFreshStore } from "./servers.js";

for (const [kind, engine] of SETUPS) {
  describe(`${kind} on ${engine}`, () => {
    let store;
    let server;
    let api;
    before(async () => {
      ({ store, server, api } = await serveFreshStore(kind, engine));
    });
    after(() => Promise.all([server.stop(), store.close()]));

    /** A queue's handle, and how requests name it. */
    const named = (name, options) => [store.queue(name, options), { kind: "queue", name }];

    test("redact applies to everything that leaves, and no search can reveal what it hides", async () => {
      const secret = { card: `${"x".repeat(786)}s3cret`, n: 1 };
      const [q, queue] = named("secrets", { resultTtl: 600_000 });
      await q.configure({ history: 600_000 });
      const options = { key: "s3cret", meta: secret };
      const ids = [
        await q.enqueue(secret, { ...options, dedupeKey: "s3cret" }),
        await q.enqueue({ throws: "s3cret" }, options),
      ];
      const [failing, acked] = await q.claim(2);
      await failing.setProgress(secret);
      await failing.fail(new Error("bad card s3cret"));
      await acked.ack(secret);
      await store.schedule("with a secret", { spec: "@daily", queue: q, payload: secret });
      const flow = store.workflow("secrets");
      const worker = flow.work(async (run) => {
        await run.step("gives", () => secret);
        await run.waitFor("takes", "s");
        await run.step("throws", () => Promise.reject(new PermanentError("s3cret")));
      });
      await flow.signal(await flow.start(secret, { id: "r", key: "s3cret" }), "s", secret);
      await flow.result("r").catch(() => {});
      await worker.stop();

      const redacted = clientOf(`${server.url}/redacted`);
      const reads = [
        ...[...ids, (await flow.get("r")).jobId].map((id) => ["job", { id }]),
        ["jobs", { queue }],
        ["deadGroups", { queue }],
        ["schedules", {}],
        ["runs", { workflow: "secrets" }],
        ["run", { workflow: "secrets", id: "r" }],
      ];
      for (const read of reads) {
        assert.match((await api.get(...read)).text, /s3c/, read[0]);
        const { status, text } = await redacted.get(...read);
        assert.deepEqual([status, text.includes("s3c")], [200, false], text);
      }
      expect(await redacted.read("job", { id: ids[0] }), { job: { key: "(key)", error: "bad card ***" } });
      expect(await redacted.read("job", { id: ids[1] }), { job: { payload: '"[hidden]"' } });

      for (const filter of [{ key: "s3cret" }, { error: "s3" }, { payload: "s3" }]) {
        const change = { queue, action: "delete", filter };
        const replies = [
          await redacted.get("jobs", { queue, filter }),
          await redacted.get("preview", change),
          await redacted.post("change", change),
        ];
        for (const { status, text } of replies)
          assert.deepEqual([status, text.includes("does not search")], [400, true]);
      }
    });

    test("a child's result is redacted as its own workflow's", async () => {
      const child = store.workflow("hidden child");
      const parent = store.workflow("parent");
      const workers = [child.work(() => 1), parent.work(async (run) => void (await run.child("c", child, null)))];
      await parent.result(await parent.start(null, { id: "p" }));
      await Promise.all(workers.map((worker) => worker.stop()));
      const { texts } = JSON.parse((await api.get("run", { workflow: "parent", id: "p" })).text);
      const shown = texts.find(({ text }) => text === "1");
      expect(shown, { queue: "hidden child", workflow: true });
    });

    test("redact can tell a queue, an outbox and a workflow of one name apart", async () => {
      const contexts = clientOf(`${server.url}/contexts`);
      const shownFor = async (id) => JSON.parse((await contexts.read("job", { id })).job.payload);
      const flow = store.workflow("alike");
      const { jobId } = await flow.get(await flow.start(1));
      assert.deepEqual(await shownFor(await store.queue("alike").enqueue(1)), ["alike", false, false]);
      assert.deepEqual(await shownFor(await store.outbox("alike").enqueue(1)), ["alike", true, false]);
      assert.deepEqual(await shownFor(jobId), ["alike", false, true]);
    });

    test("a large integer stays exact through redact", async () => {
      const json = '{"card":"s3cret","id":9007199254740993}';
      await store.run(
        engine === "Postgres"
          ? "SELECT quaystore.enqueue('large', $1)"
          : "INSERT INTO quaystore_enqueue (queue, payload) VALUES ('large', $1)",
        [json],
      );
      const { rows } = await clientOf(`${server.url}/redacted`).read("jobs", {
        queue: { kind: "queue", name: "large" },
      });
      assert.equal(rows[0].payload, json.replace("s3cret", "***"));
    });
  });
}
