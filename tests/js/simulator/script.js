// Turns a list of random numbers into a contract row: each number seeds one action, and the models supply the answers.
// Any shorter list gives a valid row too, which is what lets a failure be shrunk.

import { START } from "../contract/rows.js";
import { QueueModel } from "./queue-model.js";

/** A small seeded generator of numbers in [0, 1). */
export function generator(seed) {
  let state = seed >>> 0;
  return () => {
    state = (state + 0x9e3779b9) >>> 0;
    const mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    const more = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return ((more ^ (more >>> 15)) >>> 0) / 2 ** 32;
  };
}

const json = JSON.stringify;
const RESULT_TTL = 500;

class Script {
  lines = [];
  clock = { now: START };
  queue = new QueueModel(this.clock);
  /** The claims and locks that clients still have in hand, stale ones too. */
  claims = [];
  locks = [];
  holders = new Map();
  stream = { head: 0, trimmed: 0, offset: 0 };
  schedule = undefined;
  /** The newest acks' results, the notifications not yet read, and when the limiter allowed a start. */
  results = [];
  unheard = [];
  starts = [];
  /** The latest that the clock has shown. */
  latest = START;
  #names = 0;
  /** `.within(tx)` inside a transaction. */
  #within = "";

  /** What lapsed rate entries would count for after a step back is not specified, so a run has one or the other. */
  constructor({ goesBack, kind, keepsResults }) {
    Object.assign(this, { goesBack, kind });
    this.queue.keepsResults = keepsResults;
    this.#connect();
  }

  #connect() {
    const options = { visibilityTimeout: 100, ...(this.queue.keepsResults && { resultTtl: RESULT_TTL }) };
    this.say("other = store.again()");
    for (const [name, store] of [
      ["q0", "store"],
      ["q1", "other"],
    ])
      this.say(`${name} = ${store}.${this.kind}("q", ${json(options)})`);
    this.say('listener = store.listen("c")');
    this.say('s = store.stream("s")');
    this.say('ticks = store.queue("ticks")');
  }

  say(line, expected) {
    this.lines.push(expected === undefined ? line : `${line} -> ${expected}`);
  }

  pick(...choices) {
    return choices[Math.floor(this.random() * choices.length)];
  }

  /** A handle of either client, or of the transaction's. */
  get q() {
    return this.#within ? `q0${this.#within}` : this.pick("q0", "q1");
  }

  name(prefix) {
    return `${prefix}${++this.#names}`;
  }

  /** Sometimes has the next call fail at its nth write first. Tried again, it must answer as if it never had. */
  maybeBlow() {
    if (!this.#within && this.random() < 0.15) this.say(`store.blow(${this.pick(1, 1, 2, 3, 5)})`);
  }

  act(seed) {
    this.random = generator(seed);
    const often = ["enqueue", "enqueue", "enqueue", "claim", "claim", "settle", "settle", "settle", "advance"];
    const seldom = [
      "enqueueMany",
      "ackMany",
      "ackMany",
      "configure",
      "pause",
      "cancel",
      "sweep",
      "redrive",
      "purge",
      "transaction",
      "transaction",
      "look",
      "lock",
      "events",
      "tick",
      "runOnce",
      "result",
      "record",
      "record",
      "notify",
      "rateLimit",
    ];
    this[this.random() < 0.003 ? "reopen" : this.pick(...often, ...often, ...seldom)]();
  }

  enqueue() {
    const dedupeKey = this.pick(undefined, undefined, undefined, "x", "y");
    const options = {
      delay: this.pick(undefined, undefined, undefined, 10, 60),
      priority: this.pick(0, 0, 0, 1, -1),
      maxAttempts: this.pick(1, 2, 3, 9),
      expiresIn: this.pick(undefined, undefined, undefined, 20, 150),
      key: this.pick(undefined, "a", "a", "b", "c"),
      dedupeKey,
      onDuplicate: dedupeKey && this.pick("keep", "replace", "replace"),
    };
    const [name, payload] = [this.name("id"), this.#names];
    const job = this.queue.enqueue(name, payload, options);
    this.maybeBlow();
    this.say(`${name} = ${this.q}.enqueue(${payload}, ${json(options)})`, job.name === name ? undefined : job.name);
  }

  enqueueMany() {
    const options = { priority: this.pick(0, 1, 1), maxAttempts: this.pick(1, 3), key: this.pick(undefined, "c") };
    const [name, payloads] = [this.name("ids"), Array.from({ length: this.pick(2, 4, 6) }, (_, index) => index)];
    for (const index of payloads) this.queue.enqueue(`${name}.${index}`, index, options);
    this.maybeBlow();
    this.say(`${name} = ${this.q}.enqueueMany(${json(payloads)}, ${json(options)})`);
  }

  ackMany() {
    const q = this.q;
    const claims = this.claims.filter((claim) => claim.q === q);
    const landed = claims.filter((claim) => this.ack(claim, null));
    this.claims = this.claims.filter((claim) => claim.q !== q);
    this.say(`${q}.ackMany([${claims.map(({ name }) => name).join(", ")}])`, landed.length);
  }

  claim() {
    const [name, count] = [this.name("jobs"), this.pick(1, 1, 2, 3, 9)];
    const [claims, q] = [this.queue.claim(count), this.q];
    this.maybeBlow();
    this.say(`${name} = ${q}.claim(${count})`, shown(claims.map(({ job }) => job)));
    this.claims.push(
      ...claims.map((claim, index) => ({
        ...claim,
        q,
        name: `${name}.${index}`,
        isLast: claim.job.attempts >= claim.job.maxAttempts,
      })),
    );
    // The oldest are abandoned.
    this.claims = this.claims.slice(-8);
  }

  settle() {
    // A transaction takes only its own client's claims.
    const claim = this.pick(...this.claims.filter(({ q }) => !this.#within || q === "q0"));
    if (!claim) return;
    const result = ++this.#names;
    if (this.#within)
      return this.say(
        `${claim.name}.within(tx).ack(${result})`,
        this.ack(claim, result) ? undefined : "throws ClaimLost",
      );
    const [method, delay] = this.pick(
      ["ack"],
      ["ack"],
      ["fail"],
      ["retry", 0],
      ["retry", 30],
      ["release"],
      ["release", 20],
      ["heartbeat", 5],
      ["heartbeat", 200],
    );
    const args = {
      ack: result,
      fail: '"error"',
      retry: json({ error: "error", delay }),
      release: json({ delay }),
      heartbeat: delay,
    }[method];
    this.say(
      `${claim.name}.${method}(${args})`,
      method === "ack"
        ? this.ack(claim, result)
        : this.queue.settle(claim, method === "retry" && claim.isLast ? "last retry" : method, delay),
    );
    if (method !== "heartbeat") this.claims = this.claims.filter((other) => other !== claim);
  }

  /** Acks in the model, and gives whether that landed. */
  ack(claim, value) {
    if (!this.queue.settle(claim, "ack")) return false;
    this.results = [...this.results.slice(-3), { name: claim.job.name, value, until: this.clock.now + RESULT_TTL }];
    return true;
  }

  runOnce() {
    const [claim] = this.queue.claim(1);
    this.say(`${this.q}.runOnce()`, Boolean(claim) && this.ack(claim, claim.job.payload));
  }

  result() {
    if (!this.queue.keepsResults) return;
    const ask = (name) => `${this.q}.waitFor(${name}, {timeout: 5000})`;
    const [dead, kept] = [this.queue.jobs.find((job) => job.state === "dead"), this.pick(...this.results)];
    if (dead) this.say(ask(dead.name), "throws JobDead");
    // One that lapsed before the clock went back may or may not have been deleted.
    if (kept?.until > this.latest) this.say(ask(kept.name), json(kept.value));
    else if (kept?.until <= this.clock.now) this.say(ask(kept.name), "throws JobGone");
  }

  record() {
    const ask = ({ name }) => `${this.pick("store", "other")}.job(${name})`;
    const [job, ended] = [this.pick(...this.queue.jobs), this.pick(...this.queue.ended)];
    if (job) this.say(ask(job), json({ state: job.state, failures: job.failures }));
    if (!ended) return;
    const { status, finishedAt, payload, failures, keptUntil } = ended;
    // As with a result, one that lapsed before the clock went back may or may not have been deleted.
    if (keptUntil > this.latest) this.say(ask(ended), json({ status, state: null, finishedAt, payload, failures }));
    else if (!(keptUntil > this.clock.now)) this.say(ask(ended), "null");
  }

  notify() {
    this.unheard = [...this.unheard, ++this.#names];
    this.say(`${this.#within ? "tx" : this.pick("store", "other")}.notify("c", ${this.#names})`);
    if (this.#within || this.pick(true, false)) return;
    for (const payload of this.unheard) this.say("listener.next()", json({ payload, missed: false }));
    this.unheard = [];
  }

  rateLimit() {
    if (this.goesBack) return;
    const [limit, per] = [this.pick(1, 2, 3), 2000];
    this.starts = this.starts.filter((at) => at > this.clock.now - per);
    const allowed = this.starts.length < limit;
    const retryAt = allowed ? null : this.starts.at(-limit) + per;
    if (allowed) this.starts.push(this.clock.now);
    this.maybeBlow();
    this.say(`${this.pick("store", "other")}.rateLimit("r", ${json({ limit, per })})`, json({ allowed, retryAt }));
  }

  advance() {
    this.clock.now += this.pick(1, 10, 10, 20, 50, 100, 1000) * (this.goesBack && this.random() < 0.3 ? -1 : 1);
    this.latest = Math.max(this.latest, this.clock.now);
    this.say(`clock.set(${this.clock.now})`);
  }

  configure() {
    const ordered = this.pick(false, true);
    const rate = () =>
      this.goesBack ? null : this.pick(null, null, { limit: this.pick(1, 2, 4), per: this.pick(30, 100) });
    const settings = {
      ordered,
      onDead: ordered ? this.pick("skip", "skip", "block") : null,
      maxRunning: this.pick(null, null, null, 2, 5),
      maxRunningPerKey: ordered ? null : this.pick(null, 1, 2),
      rate: rate(),
      ratePerKey: rate(),
      fair: this.pick(false, false, true),
      history: this.pick(null, 300, 5000),
    };
    this.queue.configure(settings);
    this.maybeBlow();
    this.say(`${this.q}.configure(${json(settings)})`);
  }

  pause() {
    this.queue.pausedUntil = this.pick(Number.NEGATIVE_INFINITY, this.clock.now + 15);
    this.say(
      Number.isFinite(this.queue.pausedUntil)
        ? `${this.q}.pause({until: ${this.queue.pausedUntil}})`
        : `${this.q}.resume()`,
    );
  }

  cancel() {
    const job = this.pick(...this.queue.jobs);
    if (job) this.say(`${this.q}.cancel(${job.name})`, this.queue.cancel(job));
  }

  sweep() {
    this.maybeBlow();
    this.say(`${this.q}.sweep()`, this.queue.sweep());
  }

  redrive() {
    const chosen = this.pick(
      undefined,
      this.queue.jobs.filter(() => this.random() < 0.3),
    );
    this.maybeBlow();
    this.say(
      `${this.q}.redrive(${chosen ? `[${chosen.map((job) => job.name)}]` : ""})`,
      `[${this.queue.redrive(chosen).map((job) => job.name)}]`,
    );
  }

  purge() {
    const state = this.queue.jobs.length > 60 ? "pending" : this.pick("dead", "dead", "dead", "processing");
    this.maybeBlow();
    this.say(`${this.q}.purge("${state}")`, this.queue.purge(state));
  }

  look() {
    this.say(`${this.q}.list({limit: 10000})`, shown(this.queue.jobs));
  }

  transaction() {
    const undo = this.queue.checkpoint();
    const before = { stream: { ...this.stream }, results: this.results, unheard: this.unheard };
    this.say("transaction");
    this.#within = ".within(tx)";
    for (let step = 0; step < 3; step++)
      this[this.pick("enqueue", "enqueue", "settle", "cancel", "redrive", "look", "events", "notify")]();
    this.#within = "";
    const ending = this.pick("commit", "rollback");
    this.say(ending);
    if (ending === "commit") return;
    undo();
    Object.assign(this, before);
  }

  events() {
    const [stream, s, offset] = [this.stream, `s${this.#within}`, this.pick(0, 1, 2, 3) + this.stream.offset - 1];
    this.maybeBlow();
    switch (this.pick("publish", "publish", "save", "trim", "read")) {
      case "publish":
        return this.say(`${s}.publish(${++stream.head})`, stream.head);
      case "save": {
        const expected = this.pick(stream.offset, stream.offset, stream.offset + 1);
        this.say(
          `${s}.saveOffset("c", ${offset}, {expected: ${expected}})`,
          expected === stream.offset ? offset > expected : "throws OffsetConflict",
        );
        if (expected === stream.offset) stream.offset = Math.max(offset, expected);
        return;
      }
      case "trim": {
        const trimmed = Math.max(stream.trimmed, Math.min(offset, stream.head));
        this.say(`${s}.trim(${offset})`, trimmed - stream.trimmed);
        stream.trimmed = trimmed;
        return;
      }
      default: {
        const offsets = [1, 2, 3]
          .map((n) => Math.max(stream.offset, stream.trimmed) + n)
          .filter((n) => n <= stream.head);
        return this.say(`${s}.readFor("c", 3)`, json(offsets.map((n) => ({ offset: n, payload: n }))));
      }
    }
  }

  lock() {
    const [old, now] = [this.pick(undefined, undefined, ...this.locks.slice(-3)), this.clock.now];
    if (old) {
      const [isHeld, renews] = [this.holders.get(old.name) === old && old.until > now, this.pick(true, false)];
      if (isHeld && renews) old.until = now + 80;
      if (isHeld && !renews) this.holders.delete(old.name);
      return this.say(`${old.handle}.${renews ? "renew(80)" : "release()"}`, isHeld);
    }
    const lock = { name: this.pick("l", "m"), owner: this.pick("A", "B"), until: now + 150, handle: this.name("lock") };
    const [holder, last] = [this.holders.get(lock.name), this.lastLock];
    const ask = `${lock.handle} = ${this.pick("store", "other")}.tryLock("${lock.name}", {ttl: 150, owner: "${lock.owner}"})`;
    if (holder?.until > now)
      return this.say(ask, holder.owner === lock.owner ? `{token: ${holder.handle}.token}` : "null");
    // Taking a lock forgets all that have lapsed.
    this.holders = new Map([...this.holders].filter(([, other]) => other.until > now)).set(lock.name, lock);
    this.locks.push(lock);
    this.lastLock = lock;
    this.maybeBlow();
    this.say(ask, last ? `{token: {above: ${last.handle}.token}}` : "{}");
  }

  tick() {
    const now = this.clock.now;
    this.schedule ??= { nextAt: now + 1000 };
    if (this.pick(true, false, false) || !this.schedule.missed) {
      this.schedule.missed = this.pick("all", "once");
      return this.say(
        `store.schedule("n", {spec: "@every 1s", queue: ticks, missed: "${this.schedule.missed}"})`,
        `{nextAt: ${this.schedule.nextAt}}`,
      );
    }
    const passed = Math.max(0, Math.floor((now - this.schedule.nextAt) / 1000) + 1);
    this.schedule.nextAt += passed * 1000;
    this.maybeBlow();
    this.say(
      `${this.pick("store", "other")}.tickSchedules()`,
      Math.min(passed, this.schedule.missed === "all" ? 64 : 1),
    );
  }

  reopen() {
    this.say("store = store.reopen()");
    [this.claims, this.locks, this.unheard] = [[], [], []];
    this.#connect();
  }
}

function shown(jobs) {
  const one = ({ name, state, payload, attempts, runAt, lastError }) =>
    `{id: ${name}, ${json({ state, payload, attempts, runAt, lastError }).slice(1)}`;
  return `[${jobs.map(one).join(", ")}]`;
}

/** The row for a run's seed and its actions' seeds. */
export function script(seed, actions) {
  const written = new Script({
    goesBack: seed % 3 === 0,
    kind: seed % 5 === 0 ? "outbox" : "queue",
    keepsResults: seed % 2 === 0,
  });
  for (const action of actions) written.act(action);
  written.random = generator(0);
  written.look();
  return `## seed ${seed}\n${written.lines.join("\n")}\n`;
}
