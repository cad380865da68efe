// Waiting for a job's result.
//
// A wake does not say which job has ended. So one loop for each queue finds that out, and wakes only those callers.

import { betweenFullLooks } from "../generated/quaystore.js";
import type { StorePort } from "../ports/port.js";
import { argsText, optionalSignal, record } from "../runtime/encode.js";
import { describe, QuaystoreError } from "../runtime/errors.js";
import { Hub, Waiter } from "../runtime/hub.js";
import { checked } from "../runtime/options.js";
import { Outage } from "../runtime/outage.js";
import type { QueueId } from "../runtime/queue-id.js";
import { EVERYTHING, type Request } from "../runtime/request.js";
import { breathe, monotonic, sleep } from "../runtime/wait.js";

/** The callers that wait for one queue's jobs, and the loop that watches for them. */
class EndWatch {
  /** Its topics are the ids of the awaited jobs. */
  readonly jobs = new Hub();
  readonly #port: StorePort<boolean>;
  readonly #queue: QueueId;
  readonly #waiter: Waiter;
  #isStopped = false;

  constructor(port: StorePort<boolean>, queue: QueueId) {
    this.#port = port;
    this.#queue = queue;
    this.#waiter = new Waiter(port.state.hub, `q${queue.storedName}`);
    void this.#watch();
  }

  async #watch(): Promise<void> {
    const { state } = this.#port;
    let fullLookAt = 0;
    let owesFullLook = false;
    let advanced = state.advanced;
    for (;;) {
      await this.#waiter.wait(owesFullLook ? fullLookAt - monotonic() : Number.POSITIVE_INFINITY);
      if (this.#isStopped) return;
      // A manual clock's move may have run out anyone's time.
      if (state.advanced !== advanced) this.jobs.wake(EVERYTHING);
      advanced = state.advanced;

      owesFullLook = monotonic() < fullLookAt;
      const ids = owesFullLook ? undefined : this.jobs.topics.map(Number).filter(Number.isSafeInteger);
      await this.#wakeEnded(ids);
      if (ids) fullLookAt = monotonic() + betweenFullLooks(ids.length);
    }
  }

  /** After a failure, and under an owner of version 0.1, each caller looks for itself. */
  async #wakeEnded(ids: number[] | undefined): Promise<void> {
    const request: Request = {
      method: "queue.findEnded",
      subject: this.#queue.subject,
      args: argsText({ ids }),
      forFirstProtocol: { method: "store.readVersion" },
    };
    const ended = await this.#port.background<unknown>(request).catch(() => undefined);
    for (const topic of Array.isArray(ended) ? ended.map(String) : [EVERYTHING]) this.jobs.wake(topic);
  }

  stop(): void {
    this.#isStopped = true;
    this.#waiter.end();
  }
}

const watches = new WeakMap<object, Map<string, EndWatch>>();

/** Gives a waiter that is woken when the job may have ended, and the function that ends it. */
function join(port: StorePort<boolean>, queue: QueueId, id: number, signal?: AbortSignal): [Waiter, () => void] {
  const ofStore = watches.get(port) ?? new Map<string, EndWatch>();
  const watch = ofStore.get(queue.storedName) ?? new EndWatch(port, queue);
  watches.set(port, ofStore.set(queue.storedName, watch));
  const waiter = new Waiter(watch.jobs, String(id), signal);
  const leave = (): void => {
    waiter.end();
    if (watch.jobs.isWanted) return;
    watch.stop();
    ofStore.delete(queue.storedName);
  };
  return [waiter, leave];
}

type WaitOptions = { timeout?: number; signal?: AbortSignal };

/** Gives the result's JSON text. @internal */
export function waitFor(port: StorePort<boolean>, queue: QueueId, id: number, options?: WaitOptions): Promise<string> {
  const request = (): Request => ({ method: "queue.waitFor", subject: queue.subject, args: argsText({ id }) });
  // An id that is no number is refused by the first read.
  const awaited = { id: typeof id === "number" ? id : 0, name: `job ${describe(id)}` };
  return untilEnded(port, queue, awaited, options, (signal, by) => port.background(request(), signal, by));
}

/** The same for a run, which `request` reads. @internal */
export async function waitForRun(
  port: StorePort<boolean>,
  queue: QueueId,
  request: Request,
  options?: WaitOptions,
): Promise<string> {
  const read = (signal?: AbortSignal, by?: number) =>
    port.background<[jobId: number, result: string | null]>(request, signal, by);
  const { signal: given, ...plain } = record(options);
  const { timeout } = checked<{ timeout: number | null }>("waitFor", plain);
  const signal = optionalSignal(given);
  const { state } = port;
  const giveUpAt = state.elapsed() + (timeout ?? Number.POSITIVE_INFINITY);
  const outage = new Outage(state);
  // Waiters are woken by the id of the run's job, so that is read first.
  let id: number | undefined;
  while (id === undefined) {
    try {
      [id] = await read(signal, state.whenElapsed(giveUpAt));
    } catch (error) {
      const pause = outage.survive("waitFor", error);
      const left = giveUpAt - state.elapsed();
      if (left <= 0) throw outage.timeout(new QuaystoreError("Timeout", "the run could not be read"));
      await sleep(Math.min(left, pause), signal);
      signal?.throwIfAborted();
    }
  }
  const rest = { signal, timeout: timeout === null ? undefined : Math.max(1, giveUpAt - state.elapsed()) };
  return untilEnded(port, queue, { id, name: "the run" }, rest, async (signal, by) => (await read(signal, by))[1]);
}

/** Reads again whenever the job may have ended, until `read` gives a result. */
async function untilEnded(
  port: StorePort<boolean>,
  queue: QueueId,
  { id, name }: { id: number; name: string },
  options: WaitOptions | undefined,
  read: (signal: AbortSignal | undefined, giveUpAt: number) => Promise<string | null>,
): Promise<string> {
  const { signal: given, ...plain } = record(options);
  const { timeout } = checked<{ timeout: number | null }>("waitFor", plain);
  const signal = optionalSignal(given);
  const { state } = port;
  const giveUpAt = state.elapsed() + (timeout ?? Number.POSITIVE_INFINITY);
  const outage = new Outage(state);
  const [waiter, leave] = join(port, queue, id, signal);
  try {
    for (;;) {
      signal?.throwIfAborted();
      let pause = state.settings.safetyPoll;
      try {
        const result = await read(signal, state.whenElapsed(giveUpAt));
        if (result !== null) return result;
        outage.end();
      } catch (error) {
        pause = outage.survive("waitFor", error);
      }
      const left = giveUpAt - state.elapsed();
      if (left <= 0) throw outage.timeout(new QuaystoreError("Timeout", `${name} has not finished; it may still run`));
      await waiter.wait(Math.min(left, pause));
    }
  } finally {
    leave();
    await breathe();
  }
}
