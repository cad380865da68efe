// What goes wrong with one job costs only that job. These run on every host, as those of live.js do.

import { drained, expect, failure, observed, sleep, until } from "./expect.js";

const never = () => new Promise(() => {});

export const isolationScenarios = {
  async "an ack that always fails holds up no other job, and is reported"({ open, run }) {
    const { store, eventsOf } = await observed(open);
    const q = store.queue("acks", { maxAttempts: 2, backoffBase: 3_600_000 });
    const ids = await q.enqueueMany(Array(40).fill(0));
    await run(
      store,
      `CREATE TRIGGER keep BEFORE DELETE ON quaystore_jobs WHEN OLD.id = ${ids[5]}
      BEGIN SELECT RAISE(ABORT, 'an invoice refers to it'); END`,
      `CREATE TABLE quaystore_invoices (job bigint CONSTRAINT "an invoice refers to it" REFERENCES quaystore_jobs);
      INSERT INTO quaystore_invoices VALUES (${ids[5]})`,
    );
    let runs = 0;
    q.work(() => void runs++, { concurrency: 4 });
    await until(async () => (await q.list()).length === 1 && eventsOf("settleFailed").length > 0);
    await run(store, "DROP TRIGGER keep", "DELETE FROM quaystore_invoices");
    await drained(q);
    expect([runs, eventsOf("settleFailed")], [40, [{ name: "acks", id: ids[5] }]]);
    expect(eventsOf("settleFailed")[0].detail.includes("an invoice refers to it"), true);
  },

  async "a handler that times out fails its attempt, frees its slot, and can settle nothing"({ open, api }) {
    const clock = new api.ManualClock();
    const { store, eventsOf } = await observed(open, { clock });
    const q = store.queue("slow", { backoffBase: 3_600_000 });
    const [id] = await q.enqueueMany(["hangs", "quick"]);
    const errors = [];
    let lateAck;
    let reason;
    const handler = (job, { signal }) => {
      if (job.payload === "quick") return;
      signal.addEventListener("abort", () => {
        reason = signal.reason;
        lateAck = job.ack();
      });
      reason = null;
      return never();
    };
    q.work(handler, { timeout: 60_000, onError: (error, job) => errors.push([error.code, job.id]) });
    await until(() => reason === null);
    clock.advance(60_000);
    await until(async () => (await q.list()).length === 1);
    expect([reason.code, await lateAck, errors], ["Timeout", false, [["Timeout", id]]]);
    expect(await q.get(id), {
      state: "pending",
      lastError: "the handler timed out: it did not finish within 60000 ms",
    });
    expect(eventsOf("timedOut"), [{ id, delay: 60_000 }]);
  },

  async "a handler that ignores its signal is reported"({ open, api }) {
    const clock = new api.ManualClock();
    const { store, eventsOf } = await observed(open, { clock });
    const q = store.queue("deaf");
    const id = await q.enqueue(1);
    let signal;
    q.work((_, context) => new Promise(() => ({ signal } = context)));
    await until(() => signal);
    await q.cancel(id);
    await until(() => signal.aborted);
    clock.advance(5000);
    await until(() => eventsOf("signalIgnored").length > 0);
    expect(eventsOf("signalIgnored"), [{ name: "deaf", id }]);
  },

  async "onError gets the very thing that was thrown, and its job"({ store, q }) {
    const thrown = { status: 503 };
    const seen = [];
    await q.enqueueMany(["throws", "returns"]);
    const onError = (error, job) => seen.push([error === thrown, job.payload]);
    q.work((job) => (job.payload === "throws" ? Promise.reject(thrown) : 0), { autoStart: false, onError });
    await store.runDue();
    expect(seen, [[true, "throws"]]);
    for (const options of [{ onError: 1 }, { timeout: 0 }, { prefetch: -1 }, { prefetch: 1.5 }]) {
      expect((await failure(() => q.work(never, options))).code, "InvalidArgument");
    }
  },

  async "prefetch bounds the jobs that are claimed ahead"({ open }) {
    for (const prefetch of [0, 3]) {
      const { store, eventsOf } = await observed(open);
      const q = store.queue("ahead");
      await q.enqueueMany(Array(60).fill(0));
      q.work(() => {}, { autoStart: false, prefetch });
      await store.runDue();
      expect(Math.max(...eventsOf("claimed").map(({ count }) => count)), { between: [1, 1 + prefetch] });
    }
  },

  async "large jobs after many small ones are claimed a few at a time"({ open }) {
    const { store, eventsOf } = await observed(open, { maxPayloadBytes: 1 << 21 });
    const q = store.queue("sizes");
    const large = "x".repeat(1_000_000);
    await q.enqueueMany(Array(200).fill(""));
    for (let count = 0; count < 24; count++) await q.enqueue(large);
    const sizes = [];
    q.work((job) => sizes.push(job.payload.length), { autoStart: false, concurrency: 500 });
    await store.runDue();
    expect([sizes.slice(200), eventsOf("claimed")[0].count], [Array(24).fill(large.length), 209]);
  },

  async "jobs whose claims keep lapsing run alone, also beside another queue's"({ open, api }) {
    const clock = new api.ManualClock();
    const store = await open({ clock });
    const queues = ["a", "b"].map((name) => store.queue(name));
    for (const q of queues) await q.enqueueMany(Array(3).fill("suspect"));
    for (const _crash of [1, 2]) {
      for (const q of queues) await q.claim(3);
      clock.advance(300_000);
    }
    await queues[0].enqueueMany(Array(4).fill("fresh"));
    const running = { suspect: 0, fresh: 0 };
    const most = { suspect: 0, fresh: 0 };
    const handler = async ({ payload }) => {
      most[payload] = Math.max(most[payload], ++running[payload]);
      await (payload === "fresh" ? until(() => most.fresh === 4) : sleep(5));
      running[payload]--;
    };
    for (const q of queues) q.work(handler, { concurrency: 8, autoStart: false });
    expect([await store.runDue(), most], [{ ran: 10 }, { suspect: 1, fresh: 4 }]);
  },

  async "a handler whose own ack is rolled back is acked with a warning"({ open }) {
    const { store, eventsOf } = await observed(open);
    const q = store.queue("own");
    const [undone, , once] = await q.enqueueMany(["undone", "kept", "undone"]);
    const handler = async (job) => {
      const body = (tx) => {
        const acked = job.within(tx).ack();
        if (job.payload === "undone") throw new Error("undo");
        return acked;
      };
      try {
        await store.transaction(body);
      } catch {
        // The mistake is to carry on as if it had committed.
      }
    };
    await q.runOnce(handler);
    q.work(handler, { autoStart: false });
    await store.runDue();
    expect([await q.list(), eventsOf("ackRolledBack")], [[], [{ id: undone }, { id: once }]]);
  },

  async "after settlesItself an ack by plain SQL gives no signal and no warning, and no ack gives a retry"({
    open,
    run,
  }) {
    const { store, eventsOf } = await observed(open);
    const q = store.queue("sql");
    await q.enqueueMany(["acks", "forgets"]);
    const signalled = [];
    const batches = () => eventsOf("operation").filter(({ name }) => name === "work").length;
    const handler = async (job, { signal }) => {
      job.settlesItself();
      if (job.payload === "forgets") return;
      // SQLite's SQL API has no ack, so this does what Postgres's does.
      await run(
        store,
        `DELETE FROM quaystore_jobs WHERE id = ${job.id} AND token = ${job.token}`,
        `SELECT quaystore_ack(${job.id}, ${job.token})`,
      );
      const before = batches();
      await until(() => batches() > before);
      await sleep(5);
      signalled.push(signal.aborted);
    };
    q.work(handler, { autoStart: false });
    await store.runDue();
    expect([signalled, eventsOf("refused"), await q.list()], [[false], [], [{ payload: "forgets", attempts: 1 }]]);
  },

  async "an error's text names the real cause, whatever was thrown"({ store }) {
    const refused = new AggregateError([new Error("connect ECONNREFUSED ::1:80"), new Error("connect ETIMEDOUT")]);
    const circular = { why: "quota", size: 1n };
    circular.self = circular;
    const cases = [
      [new TypeError("fetch failed", { cause: refused }), "ECONNREFUSED ::1:80: connect ETIMEDOUT"],
      [{ message: "outer", cause: { message: "inner" } }, "outer: inner"],
      [Object.assign(new Error(), { code: "EPIPE" }), "EPIPE"],
      [new Response("", { status: 502 }), "502"],
      [circular, '"why":"quota"'],
      [{ error: new Error("wrapped") }, "wrapped"],
      [Object.assign(new Event("error"), { error: new Error("socket hung up") }), "socket hung up"],
      [new Map([["card", "declined"]]), '["card","declined"]'],
      [new AggregateError([new Error("port 8080"), new Error("port 80")], "none"), "none: port 8080: port 80"],
      [new Error("x".repeat(20_000), { cause: new Error("the real one") }), "the real one"],
    ];
    const q = store.queue("texts", { maxAttempts: 1 });
    await q.enqueueMany([...cases.keys()]);
    q.work(({ payload }) => Promise.reject(cases[payload][0]), { autoStart: false });
    await store.runDue();
    const wrong = (await q.list()).filter(({ payload, lastError }) => !lastError.includes(cases[payload][1]));
    expect([(await q.list({ state: "dead" })).length, wrong.map(({ lastError }) => lastError.slice(0, 99))], [10, []]);
  },
};
