// Every wrong kind of value, in every place of every method: a typed error or an answer, and the store still works.

import assert from "node:assert/strict";
import { test } from "node:test";
import { attach, ManualClock, open, QuaystoreError } from "quaystore";

const circular = {};
circular.self = circular;
let deep = [];
for (let level = 0; level < 100_000; level++) deep = [deep];

const WRONG = [
  ...[undefined, null, true, 0, -1, 1.5, Number.NaN, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY, 2 ** 63, 1n],
  ...["", "\0", "\ud800", "x".repeat(2 ** 21), Symbol("s"), () => {}, [], [null], [[1]], {}, { nonsense: 1 }],
  ...[new Date(Number.NaN), new Map(), new Uint8Array(2), Object.create(null), circular, deep],
];

/** A good call of each method. */
function goodCalls(store) {
  const [q, s] = [store.queue("q", { resultTtl: 9 }), store.stream("s")];
  const [job, lock] = [q.enqueue(0, { priority: 9 }) && q.claimOne(), store.tryLock(crypto.randomUUID(), { ttl: 9 })];
  const [signal, rate, body] = [new AbortController().signal, { limit: 1, per: 1 }, () => {}];
  const stamps = {
    visibilityTimeout: 1,
    maxAttempts: 1,
    backoffBase: 1,
    backoffMax: 1,
    resultTtl: 1,
    deadRetention: 1,
  };
  const options = {
    delay: 1,
    runAt: 1,
    priority: 1,
    maxAttempts: 1,
    expiresIn: 1,
    key: "k",
    dedupeKey: "d",
    onDuplicate: "keep",
  };
  const common = {
    clock: new ManualClock(0),
    maxPayloadBytes: 9,
    onEvent: body,
    lockTimeout: 1,
    safetyPoll: 1,
    pollInterval: 1,
  };
  const each = (target, calls) => Object.entries(calls).map(([method, args]) => ({ target, method, args }));
  return [
    ...each(
      { open: (_, options) => open(":memory:", options), attach },
      { open: [0, { ...common, durability: "full", shared: false }], attach: [{}, {}] },
    ),
    ...each({ clock: (start) => new ManualClock(start) }, { clock: [0] }),
    ...each(new ManualClock(0), { advance: [1], set: [1] }),
    ...each(store, {
      run: ["SELECT ?", [1]],
      all: ["SELECT :a", { a: 1 }],
      transaction: [body],
      queue: ["q", stamps],
      outbox: ["o", stamps],
      stream: ["s"],
      notify: ["c", 1],
      listen: ["c", { signal }],
      tryLock: ["l", { ttl: 1, owner: "o" }],
      withLock: ["w", { ttl: 1000, wait: 0, signal }, body],
      rateLimit: ["r", rate],
      runDue: [{ timeout: 1, signal }],
      schedule: [
        "n",
        {
          spec: "@yearly",
          queue: "ticks",
          payload: 1,
          timeZone: "UTC",
          missed: "all",
          priority: 1,
          maxAttempts: 1,
          expiresIn: 1,
        },
      ],
      unschedule: ["n"],
      pauseSchedule: ["n"],
      resumeSchedule: ["n"],
    }),
    ...each(store.queue("other"), {
      enqueue: [1, options],
      enqueueMany: [[1], options],
      claim: [1, { worker: "w" }],
      claimOne: [{ worker: "w" }],
      ackMany: [[]],
      get: [1],
      list: [{ state: "dead", after: 1, limit: 1 }],
      cancel: [1],
      purge: ["dead", [1]],
      redrive: [[1]],
      within: [null],
      configure: [
        { ...stamps, maxRunning: 1, maxRunningPerKey: 1, ordered: true, onDead: "block", rate, ratePerKey: rate },
      ],
      pause: [{ until: 1 }],
      waitFor: [-1, { timeout: 1, signal }],
      work: [body, { concurrency: 1, autoStart: false, worker: "w" }],
      runOnce: [body],
    }),
    ...each(store.queue("idle").work(body, { autoStart: false }), { stop: [{ timeout: 1 }] }),
    ...each(job, {
      heartbeat: [1],
      retry: [{ error: "e", delay: 1 }],
      fail: ["e"],
      release: [{ delay: 1 }],
      ack: [1],
      within: [null],
    }),
    ...each(lock, { renew: [1] }),
    ...each(s, {
      publish: [1, { key: "k" }],
      publishMany: [[1], { key: "k" }],
      read: [0, 1],
      readFor: ["c", 1],
      getOffset: ["c"],
      saveOffset: ["c", 1, { expected: 0 }],
      resetOffset: ["c", 0],
      trim: [0],
      subscribe: ["c", { signal }],
      within: [null],
    }),
  ];
}

/** The arguments with one of them, or one of their fields, made wrong. */
function* spoiled(args) {
  for (const [index, good] of args.entries()) {
    for (const wrong of WRONG) {
      yield args.with(index, wrong);
      if (good?.constructor === Object) for (const field in good) yield args.with(index, { ...good, [field]: wrong });
    }
  }
}

test("no value makes a method trap or throw anything but a QuaystoreError", { timeout: 120_000 }, async () => {
  const store = await open(":memory:");
  let refused = 0;
  for (const { target, method, args } of goodCalls(store)) {
    for (const wrong of spoiled(args)) {
      try {
        const result = await target[method](...wrong);
        await (result?.close ?? result?.stop)?.call(result);
      } catch (error) {
        assert.ok(error instanceof QuaystoreError, `${method}: ${error?.stack}`);
        assert.ok(
          error.message.length < 600 && !/[\0\n]/.test(error.message),
          `${method}: ${error.message.slice(0, 200)}`,
        );
        refused++;
      }
    }
  }
  assert.ok(refused > 3000, `only ${refused} calls were refused`);
  const id = store.queue("after").enqueue("still works");
  assert.equal(store.queue("after").claimOne().id, id);
  await store.close();
});

test("a Date as a duration, and a payload that JSON would empty, are refused with the cure", async () => {
  const store = await open(":memory:");
  const q = store.queue("q", { resultTtl: 1000 });
  for (const option of ["delay", "expiresIn"]) {
    assert.throws(() => q.enqueue(1, { [option]: new Date() }), { code: "InvalidArgument", message: /runAt/ });
  }
  assert.throws(() => store.tryLock("l", { ttl: new Date() }), { code: "InvalidArgument" });
  for (const payload of [Promise.resolve(1), new Map([[1, 2]]), new Set([1]), new Error("lost"), new ArrayBuffer(1)]) {
    const calls = [() => q.enqueue(payload), () => q.enqueueMany([1, payload]), () => store.notify("c", payload)];
    for (const call of calls) assert.throws(call, { code: "Codec", message: /first$/ });
  }
  assert.deepEqual(q.list(), []);
  const id = q.enqueue(Object.assign(new Map(), { toJSON: () => ({}) }), { runAt: new Date(5) });
  assert.equal(q.get(id).runAt, 5);
  await q.runOnce(() => new Map());
  assert.deepEqual(await q.waitFor(id), {});
  await store.close();
});

test("a zone that is no IANA name is refused when new, and warned of where it is stored already", async () => {
  const warnings = [];
  const onEvent = ({ type, detail }) => type === "warning" && warnings.push(detail);
  const store = await open(":memory:", { onEvent, clock: new ManualClock(0) });
  const register = (name, timeZone) => store.schedule(name, { spec: "0 9 * * *", queue: "q", timeZone });
  assert.throws(() => register("new", "AST"), { code: "InvalidSpec", message: /America\/Halifax/ });
  assert.throws(() => register("new", "New York"), { code: "InvalidSpec", message: /America\/New_York/ });
  for (const zone of Intl.supportedValuesOf("timeZone")) register("any", zone);
  register("old", "Asia/Tokyo");
  store.run("UPDATE quaystore_schedules SET time_zone = 'JST' WHERE name = 'old'");
  if (globalThis.Bun) {
    // Its `Intl` has no such zone, so the release could not store one there either.
    assert.throws(() => register("old", "JST"), { code: "InvalidSpec", message: /"JST"/ });
  } else {
    assert.equal(register("old", "JST").nextAt, 86_400_000);
    assert.match(warnings.at(-1), /"JST".*Asia\/Tokyo/);
  }
  await store.close();
});
