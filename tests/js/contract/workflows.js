// What workflows do that no row can ask. `tests/rust/tests/workflows.rs` has Rust's.

import { expect, observed, sleep, until } from "./expect.js";

const ended = (flow, id) => until(async () => (await flow.get(id)).finishedAt !== null).then(() => flow.get(id));

export const workflowScenarios = {
  async "a first pass sees values and errors as a replay does, and suspending throws nothing"({ store, api }) {
    const flow = store.workflow("flow");
    const seen = [];
    flow.work(async (run) => {
      const date = await run.step("date", () => new Date(0));
      const error = await run
        .step("fails", () => Promise.reject(new RangeError("no")), { maxAttempts: 1 })
        .catch((e) => e);
      seen.push([date, error instanceof api.StepError, error.step, error.message]);
      try {
        await run.waitFor("wait", "go");
      } finally {
        seen.push("finally");
      }
    });
    const id = await flow.start(null);
    await until(async () => (await flow.get(id)).status === "waiting");
    await flow.signal(id, "go");
    await flow.result(id, { timeout: 20_000 });
    expect(seen, [["1970-01-01T00:00:00.000Z", true, "fails"].concat(seen[0][3]), seen[0], "finally"]);
    expect(seen[0][3].endsWith("no"), true);
  },

  async "a workflow refuses the options that only a queue has"({ store }) {
    const flow = store.workflow("flow");
    const refusalOf = (call) =>
      Promise.resolve()
        .then(call)
        .catch(({ code, message }) => `${code}: ${message}`);
    const refusals = [
      await refusalOf(() => flow.configure({ maxAttempts: 2 })),
      await refusalOf(() => store.schedule("n", { spec: "@daily", workflow: flow, expiresIn: 1 })),
      await refusalOf(() => flow.work(() => {}, { onError() {} })),
    ];
    expect(
      refusals.map((refusal) => /^InvalidArgument: .*workflow.* (has|takes) no /.test(refusal)),
      [true, true, true],
    );
  },

  async "a value that is not JSON fails the run, with its step's name"({ store }) {
    const flow = store.workflow("flow");
    flow.work((run) => run.step("total", () => 1n));
    const { status, error } = await ended(flow, await flow.start(null));
    expect([status, error.startsWith('the step "total" must return plain JSON')], ["failed", true]);
  },

  async "a step that times out is signalled, and keeps its idempotency key for the next attempt"({ store }) {
    const flow = store.workflow("flow", { backoffBase: 1 });
    const contexts = [];
    const body = (context) => (contexts.push(context) % 2 === 1 ? new Promise(() => {}) : context.attempt);
    flow.work((run) => run.step("slow", body, { timeout: 200 }));
    for (let runs = 0; runs < 2; runs++) expect(await flow.result(await flow.start(null), { timeout: 20_000 }), 2);
    const [first, second, third] = contexts.map(({ idempotencyKey }) => idempotencyKey);
    expect([first === second, second === third, contexts[0].signal.aborted], [true, false, true]);
  },

  async "cancelling signals a running step, and no further one starts"({ store }) {
    const flow = store.workflow("flow", { visibilityTimeout: 900 });
    const log = [];
    const worker = flow.work(async (run) => {
      await run.step(
        "slow",
        ({ signal }) => log.push("began") && until(() => signal.aborted).then(() => log.push("signalled")),
      );
      await run.step("next", () => log.push("next"));
    });
    const id = await flow.start(null);
    await until(() => log.length === 1);
    await flow.cancel(id);
    await until(() => log.length === 2);
    await worker.stop();
    expect([log, await flow.get(id)], [["began", "signalled"], { status: "cancelled", steps: [] }]);
  },

  async "a run does not suspend while a step's body runs beside its wait"({ store }) {
    const flow = store.workflow("flow");
    let bodies = 0;
    flow.work((run) =>
      Promise.all([run.waitFor("wait", "go"), run.step("slow", () => sleep(50).then(() => ++bodies))]),
    );
    const id = await flow.start(null);
    await until(async () => (await flow.get(id)).status === "waiting");
    await flow.signal(id, "go", 7);
    expect(await flow.result(id, { timeout: 20_000 }), [{ payload: 7 }, 1]);
  },

  async "signals that race with suspending are never lost"({ store }) {
    const flow = store.workflow("flow");
    flow.work(async (run) => (await run.waitFor("1", "go")).payload + (await run.waitFor("2", "go")).payload, {
      concurrency: 8,
    });
    const sum = async (_, n) => {
      const id = await flow.start(null);
      for (const part of [n, 100]) await sleep(n % 7).then(() => flow.signal(id, "go", part));
      expect(await flow.result(id, { timeout: 20_000 }), n + 100);
    };
    await Promise.all(Array.from({ length: 24 }, sum));
  },

  async "a worker that stops gives its run back between steps"({ store }) {
    const flow = store.workflow("flow");
    const log = [];
    let stopped;
    const definition = async (run) => {
      await run.step("1", () => {
        log.push(1);
        stopped = first.stop();
      });
      await run.step("2", () => log.push(2));
    };
    const first = flow.work(definition);
    const id = await flow.start(null);
    await until(() => stopped !== undefined);
    await stopped;
    expect([log, await store.job((await flow.get(id)).jobId)], [[1], { status: "ready", attempts: 0 }]);
    flow.work(definition);
    await flow.result(id, { timeout: 20_000 });
    expect(log, [1, 2]);
  },

  async "a call after a body's first await fails the run, or is reported where that cannot be seen"({ open, api }) {
    const clock = new api.ManualClock(Date.now());
    const { store, eventsOf } = await observed(open, { clock });
    const flow = store.workflow("flow", { visibilityTimeout: 3_600_000 });
    flow.work((run) => run.step("outer", () => sleep(1).then(() => run.sleep("inner", 86_400_000))));
    const id = await flow.start(null);
    await until(async () => {
      const { steps, error } = await flow.get(id);
      if (steps.length > 0) clock.advance(10_000);
      return error?.includes("inside the body of a step") || eventsOf("cannotSuspend").length > 0;
    });
    const seesIt = globalThis.process?.getBuiltinModule?.("node:async_hooks") !== undefined;
    expect((await flow.get(id)).status, seesIt ? "failed" : "running");
  },

  async "a call inside a transaction's body fails the run, and rolls the body back"({ store, q }) {
    const flow = store.workflow("flow");
    flow.work((run) =>
      run.transaction("outer", (tx) => {
        q.within(tx).enqueue("undone");
        return run.sleep("inner", 1);
      }),
    );
    const { error } = await ended(flow, await flow.start(null));
    expect(error.includes("inside the body of a step"), true);
    // Closing would wait for a transaction that had stayed open, and so would this on SQLite.
    await q.enqueue("kept");
    expect(await q.list(), [{ payload: "kept" }]);
  },

  async "a call that comes after its run has suspended is warned of"({ open }) {
    const { store, eventsOf } = await observed(open);
    const flow = store.workflow("flow");
    flow.work(async (run) => {
      const answer = run.waitFor("answer", "yes");
      await until(() => eventsOf("runSuspended").length > 0);
      await sleep(50);
      await run.step("ask", () => {});
      return answer;
    });
    await flow.start(null);
    await until(() => eventsOf("warning").some(({ detail }) => detail.includes('the call "ask" came after')));
  },

  async "children's results may be larger than one row, and a journal stops at 32 MiB"({ store }) {
    const large = "x".repeat(1_000_000);
    const child = store.workflow("child");
    const parent = store.workflow("parent");
    child.work(() => large);
    parent.work(async (run) => {
      const results = await run.children("all", child, new Array(run.input).fill(null));
      await run.sleep("so that they are read back", 1);
      return results.filter(({ value }) => value === large).length;
    });
    expect(await parent.result(await parent.start(3), { timeout: 60_000 }), 3);
    const error = await parent.result(await parent.start(34), { timeout: 120_000 }).catch((error) => error);
    expect([error.code, error.message.includes("32 MiB")], ["JobDead", true]);
  },

  async "each step and each end of a pass is an event"({ open }) {
    const { store, eventsOf } = await observed(open);
    const flow = store.workflow("flow", { backoffBase: 0 });
    flow.work(async (run) => {
      await run.step("flaky", ({ attempt }) => (attempt === 1 ? Promise.reject(new Error("once")) : null));
      await run.waitFor("wait", "go");
    });
    const id = await flow.start(null);
    await until(() => eventsOf("runSuspended").length > 0);
    await flow.signal(id, "go");
    await until(() => eventsOf("runEnded").length > 0);
    expect(["stepFailed", "stepDone", "runEnded"].map(eventsOf), [
      [{ run: id, detail: "flaky" }],
      [{ run: id, detail: "flaky" }],
      [{ run: id }],
    ]);
  },
};
