// Plays contract rows through the public API, on any host. It needs no runtime's own modules, so it runs as it is everywhere.

import { postgresFuse, SQLITE_FUSE } from "./fuse.js";
import { interpreter } from "./program.js";
import { START } from "./rows.js";

export function matches(actual, expected) {
  if (typeof expected !== "object" || expected === null) return Object.is(actual, expected);
  if (typeof actual === "number" && expected.between)
    return actual >= expected.between[0] && actual <= expected.between[1];
  if (typeof actual === "number" && "above" in expected) return actual > expected.above;
  if (typeof actual !== "object" || actual === null || Array.isArray(actual) !== Array.isArray(expected)) return false;
  if (Array.isArray(expected) && actual.length !== expected.length) return false;
  return Object.entries(expected).every(([key, value]) => matches(actual[key], value));
}

/** Runs a generator that yields what it waits for. Nothing is awaited until something is a promise. */
function drive(steps, resume = () => steps.next()) {
  for (let next = resume(); ; next = steps.next(next.value)) {
    if (next.done) return next.value;
    if (next.value instanceof Promise) {
      return next.value.then(
        (value) => drive(steps, () => steps.next(value)),
        (error) => drive(steps, () => steps.throw(error)),
      );
    }
  }
}

/** On Postgres, the schema of `store`. */
const schemaOf = (host, store) => host.schemas?.get(store);

/** Names the store's tables as its engine does. */
export function spelt(host, store, sql) {
  return host.schemas ? sql.replaceAll("quaystore_", `${schemaOf(host, store)}.`) : sql;
}

class Player {
  #host;
  #stores = [];
  #names = {};
  #hasFuse = false;
  #mayBlow = false;
  /** How many calls the fuse has made fail. */
  #blown = 0;

  constructor(host) {
    this.#host = host;
  }

  async play(row) {
    const clock = new this.#host.api.ManualClock(START);
    this.#names = { clock };
    try {
      const store = await this.#open({});
      await store.run("CREATE TABLE orders (n INTEGER)");
      Object.assign(this.#names, { store, q: store.queue("q"), s: store.stream("s") });
      await drive(this.#steps(row.steps));
      return { blown: this.#blown };
    } finally {
      for (const store of this.#stores) await store.close();
    }
  }

  async #open(options) {
    const store = await this.#host.open({ ...options, clock: this.#names.clock, safetyPoll: 60_000 });
    this.#stores.push(store);
    return store;
  }

  #find(path) {
    const found = path.split(".").reduce((value, key) => value?.[key], this.#names);
    if (found === undefined) throw new Error(`${path} is not defined`);
    return found;
  }

  #filled(value) {
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return value.map((item) => this.#filled(item));
    if (value.$) return this.#find(value.$);
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, this.#filled(item)]));
  }

  *#steps(steps) {
    for (const step of steps) yield* step.steps ? this.#transaction(step) : this.#step(step);
  }

  *#transaction({ steps, commits }) {
    const rollback = new Error("rollback");
    const player = this;
    function* body(tx) {
      player.#names.tx = tx;
      yield* player.#steps(steps);
      if (!commits) throw rollback;
    }
    try {
      yield this.#names.store.transaction((tx) => drive(body(tx)));
    } catch (error) {
      if (error !== rollback) throw error;
    }
  }

  *#step(step) {
    const [target, args] = [this.#find(step.target), this.#filled(step.args)];
    const call = () => this.#call(step.within ? target.within(this.#names.tx) : target, step.method, args);
    let result;
    try {
      result = yield this.#mayBlow ? drive(this.#despiteFuse(call)) : call();
    } catch (error) {
      if (error instanceof this.#host.api.QuaystoreError && error.code === step.throws) return;
      throw new Error(`${step.line}\n  threw ${error.code}: ${error.message}`, { cause: error });
    }
    if (step.throws || ("expected" in step && !matches(result, this.#filled(step.expected)))) {
      throw new Error(`${step.line}\n  gave ${JSON.stringify(result)?.slice(0, 2000)}`);
    }
    if (step.name) this.#names[step.name] = result;
  }

  /** Has the `nth` row written from now on fail, or none if it is 0. */
  *#setFuse(nth) {
    const { store } = this.#names;
    const fuse = this.#host.schemas ? postgresFuse(schemaOf(this.#host, store)) : SQLITE_FUSE;
    if (!this.#hasFuse) {
      const tables = yield store.all(fuse.tables);
      const verbs = ["INSERT", "UPDATE", "DELETE"];
      const triggers = tables.flatMap(({ name }, index) =>
        verbs.map((verb) => `CREATE TRIGGER fuse_${verb}_${index} AFTER ${verb} ON ${name} FOR EACH ROW ${fuse.burn};`),
      );
      yield store.run(fuse.create + triggers.join(""));
      this.#hasFuse = true;
    }
    yield store.run(fuse.set, [nth]);
    this.#mayBlow = nth > 0 && fuse;
  }

  /** Makes the call, and makes it again if the fuse failed it. */
  *#despiteFuse(call) {
    try {
      const result = yield call();
      const [{ n }] = yield this.#names.store.all(this.#mayBlow.left);
      if (n <= 0) throw new Error("the call succeeded, though one of its writes failed");
      return result;
    } catch (error) {
      if (!error.message.includes("blown")) throw error;
      this.#blown++;
    } finally {
      yield* this.#setFuse(0);
    }
    return yield call();
  }

  #sqlApi(target, name, fields) {
    const names = Object.keys(fields);
    const sql = this.#host.schemas
      ? `SELECT quaystore_${name}(${names.map((field, index) => `${field} => $${index + 1}`)})`
      : `INSERT INTO quaystore_${name} (${names}) VALUES (${names.map(() => "?")})`;
    return target.run(spelt(this.#host, this.#names.store, sql), Object.values(fields));
  }

  #call(target, method, args) {
    const [first, second] = args;
    switch (method) {
      case "open":
        return this.#open(first);
      case "again":
        return this.#host.hasOneClient ? target : this.#open({});
      case "reopen":
        return target.close().then(() => this.#open({}));
      case "blow":
        return drive(this.#setFuse(first));
      // The frozen rows of format 1 call it `door`.
      case "door":
      case "sqlApi":
        return this.#sqlApi(target, first, second);
      case "run":
      case "all":
        return target[method](spelt(this.#host, this.#names.store, first), second);
      case "enqueueEach":
      case "startEach":
        return target[method.replace("Each", "Many")](
          first.map(([payload]) => payload),
          (_, index) => first[index][1],
        );
      case "next":
        return target.next().then(({ value }) => value ?? null);
      case "withLock":
        return target.withLock(first, second, (lock) => lock.token);
      case "runOnce":
        return target.runOnce(this.#handler([]));
      case "work": {
        const ran = [];
        const worker = target.work(this.#handler(ran), { ...first, autoStart: false });
        return { ran: () => ran, stop: () => worker.stop() };
      }
      case "interpret": {
        const ran = [];
        const definition = interpreter(this.#host.api, target, ran, first?.program);
        const worker = target.work(definition, { concurrency: first?.concurrency, autoStart: false });
        return { ran: () => ran, stop: () => worker.stop() };
      }
      default:
        return target[method](...args);
    }
  }

  #handler(ran) {
    const { store, q } = this.#names;
    return async (job) => {
      ran.push(job.payload);
      if (job.payload === "throw") throw new Error("thrown");
      if (job.payload === "permanent") throw new this.#host.api.PermanentError("permanent");
      if (job.payload === "fail itself") await job.fail("by the handler");
      if (job.payload === "progress") for (let percent = 1; percent <= 100; percent++) await job.setProgress(percent);
      if (job.payload === "enqueue") await q.enqueue("child");
      if (job.payload === "ack within") {
        function* effects(tx) {
          yield tx.run("INSERT INTO orders VALUES (1)");
          yield job.within(tx).ack();
        }
        await store.transaction((tx) => drive(effects(tx)));
      }
      return job.payload;
    };
  }
}

/**
 * `host` has the package's exports as `api`, and `open(options)`. That gives a fresh store each time, or for the
 * simulator another client of the same database. Resolves with `{ blown }`, the number of calls that the fuse failed.
 * On Postgres it also has `schemas`, a map from each store to its schema.
 */
export function playRow(host, row) {
  return new Player(host).play(row);
}
