// The JavaScript workloads. Each checks that every job was handled exactly once, and gives one number.

export const email = (n) => ({ n, to: "someone@example.com", template: "order-confirmation-v2" });

/** `subject` has `enqueue(payload)`, `enqueueMany(payloads)`, and `drain(handle, count)`, which ends with the last ack. */
export async function measure(subject, name, { singly = 10_000, batched = 50_000 } = {}) {
  const count = { enqueue: singly, "enqueue-32": 8 * singly, "drain-fair-100k": 100_000 }[name] ?? batched;
  await subject.prepare?.(name);
  const started = performance.now();
  let n = 0;
  const enqueueSingly = async () => {
    while (n < count) await subject.enqueue(email(n++));
  };
  if (name === "enqueue") await enqueueSingly();
  if (name === "enqueue-32") await Promise.all(Array.from({ length: 32 }, enqueueSingly));
  for (; n < count; n += 1000) await subject.enqueueMany(Array.from({ length: 1000 }, (_, i) => email(n + i)));
  const [filled, handled] = [performance.now(), []];
  await subject.drain((payload) => void handled.push(payload.n), count);
  const milliseconds = name.startsWith("drain") ? performance.now() - filled : filled - started;
  if (handled.length !== count || new Set(handled).size !== count)
    throw new Error("not every job was handled exactly once");
  return (count / milliseconds) * 1000;
}

/** Leaves jobs behind a running one of their key. The claims that first meet them set them aside, once. */
async function holdBack(queue, count) {
  await queue.configure({ maxRunningPerKey: 1 });
  await queue.enqueueMany(new Array(count + 1).fill(email(0)), { key: "held" });
  while ((await queue.claim(10_000)).length > 0);
}

/** A quaystore store as a subject. */
export function ours(store) {
  const queue = store.queue("q");
  let options;
  let concurrency;
  return {
    async prepare(name) {
      const keys = { "drain-fair-10": 10, "drain-fair-100k": 100_000, "drain-limited": 1000 }[name];
      options = keys && (({ n }) => ({ key: String(n % keys) }));
      concurrency = ["drain-256", "drain-limited"].includes(name) ? 256 : 1;
      if (name.startsWith("drain-fair")) await queue.configure({ fair: true });
      if (name === "drain-limited") await holdBack(queue, 100_000);
      if (name === "drain-history") await queue.configure({ history: 86_400_000 });
    },
    enqueue: (payload) => queue.enqueue(payload),
    enqueueMany: (payloads) => queue.enqueueMany(payloads, options),
    drain(handle) {
      queue.work((job) => handle(job.payload), { concurrency, autoStart: false });
      return store.runDue({ timeout: 600_000 });
    },
  };
}
