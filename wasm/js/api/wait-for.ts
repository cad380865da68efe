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
import type { StoreState } from "../runtime/store-state.js";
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
    // A quick look, which passes no ids, can miss a job. A full look asks about every awaited id, and costs more. So
    // full looks are spaced out, and each quick look is followed by one.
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
  ofStore.set(queue.storedName, watch);
  watches.set(port, ofStore);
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

/** Gives `null` while there is nothing to give yet. `giveUpAt` is a monotonic time. */
type Read<T> = (signal: AbortSignal | undefined, giveUpAt: number) => Promise<T | null>;

/** One caller's wait. All of its reads share one signal and one deadline. */
class Wait {
  readonly signal: AbortSignal | undefined;
  readonly #state: StoreState;
  readonly #giveUpAt: number;

  constructor(state: StoreState, options: WaitOptions | undefined) {
    const { signal, ...plain } = record(options);
    const { timeout } = checked<{ timeout: number | null }>("waitFor", plain);
    this.signal = optionalSignal(signal);
    this.#state = state;
    this.#giveUpAt = state.elapsed() + (timeout ?? Number.POSITIVE_INFINITY);
  }

  /** Calls `read` until it gives a value, even through an outage. Between two reads it calls `rest`. */
  async until<T>(read: Read<T>, rest: (longestMs: number) => Promise<void>, timeoutMessage: string): Promise<T> {
    const state = this.#state;
    const outage = new Outage(state);
    for (;;) {
      let pause = state.settings.safetyPoll;
      try {
        const value = await read(this.signal, state.whenElapsed(this.#giveUpAt));
        if (value !== null) return value;
        outage.end();
      } catch (error) {
        pause = outage.survive("waitFor", error);
      }
      const left = this.#giveUpAt - state.elapsed();
      if (left <= 0) throw outage.timeout(new QuaystoreError("Timeout", timeoutMessage));
      await rest(Math.min(left, pause));
      this.signal?.throwIfAborted();
    }
  }
}

/** Waits for a job, and gives its result's JSON text. @internal */
export async function waitFor(
  port: StorePort<boolean>,
  queue: QueueId,
  id: number,
  options?: WaitOptions,
): Promise<string> {
  const wait = new Wait(port.state, options);
  const request = (): Request => ({ method: "queue.waitFor", subject: queue.subject, args: argsText({ id }) });
  // An id that is no number is refused by the first read.
  const awaited = { id: typeof id === "number" ? id : 0, name: `job ${describe(id)}` };
  return await untilEnded(port, queue, awaited, wait, (signal, by) => port.background(request(), signal, by));
}

/** Waits for the run that `request` reads, and gives its result's JSON text. @internal */
export async function waitForRun(
  port: StorePort<boolean>,
  queue: QueueId,
  request: Request,
  options?: WaitOptions,
): Promise<string> {
  const wait = new Wait(port.state, options);
  const readRun = (signal: AbortSignal | undefined, by: number) =>
    port.background<[jobId: number, result: string | null]>(request, signal, by);
  // Waiters are woken by the id of the run's job, so that is read first.
  const [id] = await wait.until(readRun, (ms) => sleep(ms, wait.signal), "the run could not be read");
  const readResult: Read<string> = async (signal, by) => {
    const [, result] = await readRun(signal, by);
    return result;
  };
  return await untilEnded(port, queue, { id, name: "the run" }, wait, readResult);
}

/** Reads again whenever the job may have ended, until `read` gives a result. */
async function untilEnded(
  port: StorePort<boolean>,
  queue: QueueId,
  { id, name }: { id: number; name: string },
  wait: Wait,
  read: Read<string>,
): Promise<string> {
  const [waiter, leave] = join(port, queue, id, wait.signal);
  try {
    wait.signal?.throwIfAborted();
    return await wait.until(read, (ms) => waiter.wait(ms), `${name} has not finished; it may still run`);
  } finally {
    leave();
    await breathe();
  }
}
