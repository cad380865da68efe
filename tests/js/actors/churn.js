// The workload of the crash tests, which prints its history as it goes. The Rust actor has its twin.
//
// It takes orders, each a row, a job and an event in one transaction; works the jobs, with an effect committed with
// each ack; projects the events; competes for a lock; and ticks a schedule. The role `finish` takes no more orders.
// It awaits its calls and keeps its transactions' bodies synchronous, and so runs on a file and on Postgres alike.

import fs from "node:fs";
import process from "node:process";

/** Synchronous, so that a line is out before what follows it happens. */
export function say(line) {
  const bytes = new TextEncoder().encode(`${line}\n`);
  for (let done = 0; done < bytes.length; ) {
    try {
      done += fs.writeSync(1, bytes, done);
    } catch (error) {
      if (error.code !== "EAGAIN") throw error;
    }
  }
}

const note = (event) => say(JSON.stringify(event));
const below = (count) => Math.floor(Math.random() * count);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function keepDoing(pause, step) {
  for (;;) {
    try {
      await step();
    } catch (error) {
      if (!["OffsetConflict", "Busy"].includes(error.code)) note({ error: error.message });
    }
    await sleep(below(pause));
  }
}

export function churn(store, role) {
  const orders = store.queue("orders", {
    maxAttempts: Number.POSITIVE_INFINITY,
    visibilityTimeout: 600,
    backoffMax: 5,
  });
  const stream = store.stream("orders");

  async function produce() {
    const [order, rollback] = [crypto.randomUUID(), new Error("rollback")];
    try {
      await store.transaction((tx) => {
        tx.run("INSERT INTO orders VALUES ($1)", [order]);
        orders.within(tx).enqueue(order, { key: `${process.pid}-${below(3)}` });
        stream.within(tx).publish(order);
        if (below(5) === 0) throw rollback;
      });
      note({ committed: order });
    } catch (error) {
      if (error !== rollback) throw error;
      note({ rolledBack: order });
    }
  }

  async function fulfil(job) {
    const claim = `${job.id}/${job.token}`;
    note({ claim, id: job.id, key: job.key, claimedAt: job.claimedAt, from: Date.now(), until: job.claimExpiresAt });
    await sleep(below(8));
    note({ ended: claim, at: Date.now() });
    if (below(6) === 0) throw new Error("a random failure");
    await store.transaction((tx) => {
      tx.run("INSERT INTO effects VALUES ($1)", [job.payload]);
      job.within(tx).ack();
    });
  }

  async function project() {
    const expected = await stream.getOffset("projection");
    const events = await stream.read(expected, 20);
    if (events.length === 0) return;
    await store.transaction((tx) => {
      for (const { payload } of events) tx.run("INSERT INTO projected VALUES ($1)", [payload]);
      stream.within(tx).saveOffset("projection", events.at(-1).offset, { expected });
    });
  }

  async function holdLock() {
    const asked = Date.now();
    const lock = await store.tryLock("l", { ttl: 300 });
    if (!lock) return;
    note({ lock: `lock/${lock.token}`, token: lock.token, from: Date.now(), until: asked + 300 });
    await sleep(below(15));
    note({ ended: `lock/${lock.token}`, at: Date.now() });
    await lock.release();
  }

  if (role === "all") {
    keepDoing(60, produce);
    keepDoing(20, holdLock);
    keepDoing(200, () => store.tickSchedules());
  }
  keepDoing(20, project);
  orders.work(fulfil, { concurrency: 3 });
}
