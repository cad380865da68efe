// The workloads of the resource runs. The Rust actor has their twins.

import { PermanentError } from "quaystore";

let memory;
const { Instance } = WebAssembly;
WebAssembly.Instance = new Proxy(Instance, {
  construct(_, args) {
    const instance = new Instance(...args);
    memory ??= instance.exports.memory;
    return instance;
  },
});

export const wasmBytes = () => memory.buffer.byteLength;

/** Uses every mechanism under ever new names and keys, so that whatever is kept for each would add up. Gives its jobs. */
export async function load(store, duration) {
  const [queue, stream] = [store.queue("load", { resultTtl: 2000, deadRetention: 100 }), store.stream("load")];
  queue.configure({ maxRunningPerKey: 1, ratePerKey: { limit: 1000, per: 100 } });
  const handle = ({ payload }) => payload || Promise.reject(new PermanentError("dead on purpose"));
  const worker = queue.work(handle, { concurrency: 8 });
  let jobs = 0;
  for (const started = performance.now(); performance.now() - started < duration; jobs += 100) {
    const name = crypto.randomUUID();
    const [listener, subscription] = [store.listen(name), stream.subscribe("c")];
    const [ids, offset] = store.transaction((tx) => [
      queue.within(tx).enqueueMany(Array(100).keys(), (n) => ({ key: `${name} ${n % 20}`, dedupeKey: `${name} ${n}` })),
      stream.within(tx).publish(0),
      tx.notify(name, 0),
      tx.all(`SELECT '${name}'`),
    ]);

    await listener.next();
    await subscription.next();
    subscription.save();
    stream.trim(offset);
    store.tryLock(name, { ttl: 50 });
    store.rateLimit(name, { limit: 1, per: 50 });
    await queue.waitFor(ids[99]);
    queue.sweep();
    listener.close();
    subscription.close();
  }
  await worker.stop();
  return jobs;
}

/** Leaves `count` more jobs waiting, and works a few thousand from the front. */
export function pile(store, count) {
  const [queue, batch] = [store.queue("pile"), Array(1000).fill(0)];
  for (let done = 0; done < count; done += 1000) queue.enqueueMany(batch);
  for (let round = 0; round < 5; round++) {
    if (queue.ackMany(queue.claim(1000)) !== 1000) throw new Error("a claim came up short");
    queue.enqueueMany(batch);
  }
  return count;
}
