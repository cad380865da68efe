// The dashboard's requests. The same tests run against each server, in both languages and on both engines.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { open, PermanentError } from "quaystore";
import { dashboard } from "quaystore/dashboard";
import { expect, until } from "../contract/expect.js";
import { request, SETUPS, serveFreshStore } from "./servers.js";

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
    const summaryOf = async (only) => (await api.read("queues", { only })).queues[0];
    const reasonsOf = async (only) => (await summaryOf(only)).reasons;
    const failAll = async (q, errorOf) => Promise.all((await q.claim(9999)).map((job) => job.fail(errorOf(job))));

    test("bad arguments are named, and change nothing", async () => {
      const [q, queue] = named("untouched");
      await q.enqueue(1);
      for (const [reply, message] of [
        [await api.post("change", { queue, action: "delete" }), /filter is empty/],
        [await api.post("change", { queue, action: "delete", filter: { error: " " } }), /blank/],
        [
          await api.post("change", { queue, action: "delete", filter: { all: true, eror: "x" } }),
          /"eror" is not an option/,
        ],
        [await api.post("change", { queue, action: "explode", ids: [1] }), /no action "explode"/],
        [
          await api.post("change", { queue: { kind: "workflow", name: "w" }, action: "delete", ids: [1] }),
          /runs, and not jobs/,
        ],
        [
          await api.post("pause", { queue: { kind: "queue", name: "__quaystore_workflow:w" } }),
          /starts with __quaystore_/,
        ],
        [await api.post("configure", { queue, settings: { maxRunning: 0 } }), /more than zero/],
        [await api.post("signal", { workflow: "w", id: "1", name: "s", payload: "{oops" }), /not JSON/],
        [await api.get("job", { id: "7" }), /whole number/],
        [await api.get("streams", { after: "\0" }), /NUL/],
        [await request(`${server.url}/jobs?read=job&args=%7B`), /not JSON/],
      ]) {
        assert.equal(reply.status, 400, reply.text);
        assert.match(reply.text, message);
      }
      assert.equal((await q.list()).length, 1);
    });

    test("the overview counts by status, and says when a count is capped", async () => {
      const [q, queue] = named("counted");
      await q.enqueueMany([1, 2, 3]);
      const [dead, retrying] = await q.claim(3);
      await dead.fail("no");
      await retrying.retry({ delay: 60_000 });
      await q.enqueue(4, { delay: 60_000 });
      await q.enqueueMany(new Array(10_001).fill(0), { runAt: 1000 });
      const one = { count: 1, isCapped: false };
      const counts = {
        ready: { count: 10_000, isCapped: true },
        delayed: one,
        retrying: one,
        running: one,
        dead: one,
        oldest: 1000,
      };
      expect(await summaryOf(queue), { counts });
    });

    test("it says why a queue is not moving", async () => {
      const [q, queue] = named("stuck");
      const [blocker] = await q.enqueueMany([1, 2], { key: "a" });
      assert.deepEqual(await reasonsOf(queue), [{ type: "noWorker" }]);
      await api.write("configure", { queue, settings: { maxRunning: 1 } });
      const job = await q.claimOne();
      assert.deepEqual(await reasonsOf(queue), [{ type: "atRunningLimit" }]);
      await api.write("configure", { queue, settings: { maxRunning: null, ordered: true, onDead: "block" } });
      await q.claimOne();
      assert.deepEqual(await reasonsOf(queue), [{ type: "keysAtLimit" }]);
      await job.fail("no");
      await q.claimOne();
      assert.deepEqual(await reasonsOf(queue), [{ type: "noWorker" }, { type: "blockedByDead", job: blocker }]);

      const [limited, rated] = named("rated");
      await limited.configure({ rate: { limit: 1, per: 600_000 } });
      await limited.enqueueMany([1, 2]);
      await limited.claimOne();
      assert.deepEqual(await reasonsOf(rated), [{ type: "atRate" }]);
      await api.write("pause", { queue: rated, until: 4e12 });
      assert.deepEqual(await reasonsOf(rated), [{ type: "paused", until: 4e12 }]);
      await api.write("resume", { queue: rated });
      assert.deepEqual(await reasonsOf(rated), [{ type: "atRate" }]);
    });

    test("it counts a queue's own workers and their slots, and says when all of those are taken", async () => {
      const [q, queue] = named("busy");
      const { promise: finish, resolve } = Promise.withResolvers();
      const workers = [
        q.work(() => finish, { concurrency: 2 }),
        q.work(() => finish),
        named("busy too")[0].work(() => {}),
      ];
      try {
        await until(async () => (await api.read("workers")).length === 3);
        expect(await summaryOf(queue), { staff: { workers: 2, slots: 3 }, reasons: [] });
        // A job on its last attempt is never prefetched, which would count it as running.
        await q.enqueueMany([1, 2, 3, 4], { maxAttempts: 1 });
        await until(async () => (await summaryOf(queue)).counts.running.count === 3);
        assert.deepEqual(await reasonsOf(queue), [{ type: "workersAreBusy" }]);
      } finally {
        resolve();
        await Promise.all(workers.map((worker) => worker.stop()));
        // A stop waits only a moment for its row to go, and another test lists the workers.
        await until(async () => (await api.read("workers")).length === 0);
      }
    });

    test("a workflow's summary counts the runs that have ended, and an outbox has one too", async () => {
      const flow = store.workflow("summed");
      await flow.cancel(await flow.start(0));
      const ended = [0, 0, 1].map((count) => ({ count, isCapped: false }));
      expect(await summaryOf({ kind: "workflow", name: "summed" }), { subject: { kind: "workflow" }, ended });
      await store.outbox("summed").enqueue(0);
      const outbox = await summaryOf({ kind: "outbox", name: "summed" });
      expect(outbox, { subject: { kind: "outbox" }, counts: { ready: { count: 1 } }, ended: [] });
    });

    test("queues come in pages, with those that only a worker or its totals tell of", async () => {
      const names = Array.from({ length: 60 }, (_, n) => `paged ${n + 10}`);
      for (const name of names.slice(1)) await store.queue(name).enqueue(0);
      await store.queue(names[0]).enqueue(0);
      const worker = store.queue(names[0]).work(() => {}, { worker: "mailer", autoStart: false });
      await store.runDue();
      expect(await api.read("workers"), [{ name: "mailer", queue: names[0] }]);
      await worker.stop();

      const first = await api.read("queues", { after: "paged" });
      const second = await api.read("queues", { after: first.next });
      const listed = [...first.queues, ...second.queues].map(({ subject }) => subject.name);
      assert.deepEqual([first.queues.length, listed.slice(0, 60), second.next], [50, names, null]);
      expect(first.queues[0], { minutes: [{ done: 1 }] });
    });

    test("jobs are searched, and one is shown with its record and its exact payload", async () => {
      const [q, queue] = named("searched");
      const exact = '{"id":12345678901234567890123,"b":1.10}';
      await store.run(
        engine === "Postgres"
          ? "SELECT quaystore.enqueue('searched', $1)"
          : "INSERT INTO quaystore_enqueue (queue, payload) VALUES ('searched', $1)",
        [exact],
      );
      const job = await q.claimOne();
      await job.setProgress({ sent: 3 });
      await job.fail(new Error("bounced"));
      const other = await q.enqueue("x".repeat(999), { key: "acme" });

      const found = async (filter) => (await api.read("jobs", { queue, filter })).rows.map(({ id }) => id);
      assert.deepEqual(await found({}), [other, job.id]);
      assert.deepEqual(
        [await found({ key: "acme" }), await found({ error: "bounce" }), await found({ payload: "%" })],
        [[other], [job.id], []],
      );
      assert.equal((await api.read("jobs", { queue })).rows[0].payload.length, 800);
      const details = await api.read("job", { id: job.id });
      expect(details, {
        subject: queue,
        job: { status: "dead", payload: exact },
        progress: '{"sent":3}',
        failures: [{ attempt: 1, error: "bounced" }],
      });
      assert.match(details.failures[0].stack, /api\.test\.js/);
      assert.equal(await api.read("job", { id: 1e9 }), null);
      assert.deepEqual(await api.read("jobStatuses", { ids: [job.id, 1e9] }), [[job.id, "dead"]]);
    });

    test("dead jobs are grouped by their error, whatever its numbers", async () => {
      const [q, queue] = named("grouped");
      await q.enqueueMany([1, 2, 3, 4, 5]);
      await failAll(q, ({ payload }) => (payload <= 3 ? `order ${payload} is missing` : "timed out"));
      const groups = [
        { count: 3, error: "order 3 is missing", varies: true },
        { count: 2, error: "timed out", varies: false },
      ];
      assert.deepEqual(await api.read("deadGroups", { queue }), { groups, lookedAt: 5, isCapped: false });
    });

    test("a change goes in steps, and touches just what was counted", async () => {
      const [q, queue] = named("bulk");
      await q.enqueueMany(
        Array.from({ length: 2500 }, (_, n) => n),
        { delay: 600_000 },
      );
      const change = { queue, action: "runNow", filter: { status: "delayed" } };
      const steps = [await api.read("preview", change)];
      const later = await q.enqueue("later", { delay: 600_000 });
      for (let cursor = steps[0][1]; cursor; cursor = steps.at(-1)[1]) {
        steps.push(await api.read("preview", { ...change, filter: { ...change.filter, cursor } }));
      }
      assert.equal(steps.flatMap(([ids]) => ids).length, 2500);
      for (const [ids] of steps)
        assert.deepEqual(await api.write("change", { ...change, ids }), { count: ids.length, cursor: null });
      expect((await q.search({ status: "delayed" })).jobs, [{ id: later }]);
      assert.equal((await api.post("change", { ...change, ids: new Array(1001).fill(later) })).status, 400);
    });

    test("each action applies to the selected jobs of its queue that can take it", async () => {
      const [q, queue] = named("selected");
      await q.configure({ history: 600_000 });
      const stranger = await store.queue("another").enqueue(0);
      const dead = await q.enqueue(0);
      await failAll(q, () => "no");
      const [waiting, spared] = await q.enqueueMany([1, 2]);
      const ids = [stranger, dead, waiting, waiting];
      const make = async (action, more) => {
        const counted = (await api.read("preview", { queue, action, ids, ...more }))[0].length;
        assert.equal((await api.write("change", { queue, action, ids, ...more })).count, counted);
        return [counted, ...(await Promise.all([dead, waiting].map(async (id) => (await store.job(id))?.status)))];
      };
      assert.deepEqual(await make("reschedule", { to: { delay: 600_000 } }), [1, "dead", "delayed"]);
      assert.deepEqual(await make("runNow"), [1, "dead", "ready"]);
      assert.deepEqual(await make("cancel"), [1, "dead", "cancelled"]);
      assert.deepEqual(await make("redrive"), [1, "ready", "cancelled"]);
      assert.deepEqual(await make("delete", { filter: { status: "dead" } }), [0, "ready", "cancelled"]);
      assert.deepEqual(await make("delete"), [2, undefined, undefined]);
      expect([await store.job(stranger), await store.job(spared)], [{ status: "ready" }, { status: "ready" }]);
    });

    test("runs are listed, shown, signalled, retried and cancelled", async () => {
      const flow = store.workflow("checkout");
      let isBroken = true;
      const worker = flow.work(async (run) => {
        await run.waitFor("payment", "paid");
        await run.step("ship", () => (isBroken ? Promise.reject(new PermanentError("no van")) : "shipped"));
      });
      const of = (id) => ({ workflow: "checkout", id });
      const becomes = (id, status) => until(async () => (await api.read("run", of(id))).run.status === status);
      await flow.startMany([1, 2], (n) => ({ id: `order/${n}` }));
      assert.equal(
        await api.write("signal", { ...of("order/1"), name: "paid", payload: "[12345678901234567890]" }),
        true,
      );
      await becomes("order/1", "failed");
      const { steps } = await api.read("run", of("order/1"));
      expect(steps, [{ kind: "waitFor" }, { name: "ship", error: "no van" }]);
      assert.match(steps[0].result, /\[12345678901234567890\]/);
      const { rows } = await api.read("runs", { workflow: "checkout", status: "failed" });
      assert.deepEqual(await api.read("runStatuses", { ids: rows.map(({ id }) => id) }), [[rows[0].id, "failed"]]);

      isBroken = false;
      assert.deepEqual(
        [await api.write("retryRun", of("order/1")), await api.write("cancelRun", of("order/2"))],
        [true, true],
      );
      await becomes("order/1", "done");
      await worker.stop();
      expect(await summaryOf({ kind: "workflow", name: "checkout" }), {
        ended: [{ count: 1 }, { count: 0 }, { count: 1 }],
      });
    });

    test("schedules are listed, fired and paused, and streams and locks listed", async () => {
      const { nextAt } = await store.schedule("nightly", {
        spec: "0 3 * * *",
        queue: store.outbox("reports"),
        payload: [1],
        key: "k",
      });
      const id = await api.write("fireSchedule", { name: "nightly" });
      await api.write("pauseSchedule", { name: "nightly", paused: true });
      const { rows } = await api.read("schedules");
      expect(rows, [
        { spec: "0 3 * * *", nextAt, isPaused: true, payload: "[1]", subject: { kind: "outbox", name: "reports" } },
      ]);
      expect(await store.job(id), { scheduledFor: rows[0].lastFiredAt });

      await store.stream("sales").publishMany([1, 2, 3]);
      await store.stream("sales").saveOffset("accounts", 1);
      await store.tryLock("till", { owner: "a", ttl: 600_000 });
      expect(await api.read("streams"), {
        rows: [{ name: "sales", head: 3, consumers: [{ name: "accounts", lag: 2 }] }],
      });
      expect(await api.read("locks"), { rows: [{ name: "till", owner: "a" }] });
    });
  });
}

test("a write does not join a transaction that the application has open", async () => {
  const store = await open(":memory:");
  const handle = dashboard(store, { authorize: () => true });
  store.run("BEGIN");
  const body = JSON.stringify({ queue: { kind: "queue", name: "q" } });
  const pausing = handle(
    new Request("http://app/?write=pause", { method: "POST", headers: { "content-type": "application/json" }, body }),
  );
  await new Promise((resolve) => setTimeout(resolve, 50));
  store.run("ROLLBACK");
  assert.equal((await pausing).status, 200);
  assert.equal(store.stats().queues[0].paused, true);
  await store.close();
});
