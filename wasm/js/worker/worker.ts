// A worker's loop: it carries out the steps of the core's `Worker`, and tells it what happens.

import { CoreWorker } from "../generated/quaystore.js";
import type { StorePort } from "../ports/port.js";
import { hasCode, QuaystoreError } from "../runtime/errors.js";
import { checked, type WorkOptions } from "../runtime/options.js";
import type { QueueId } from "../runtime/queue-id.js";
import { after, monotonic, nextTask, onAbort } from "../runtime/wait.js";
import { Handling } from "./handling.js";
import { type Claim, ClaimedJob, type Handler, type JobRow } from "./job.js";

/** The parts that most steps do not have. */
interface Extras {
  abandon: boolean;
  /** The arguments of the batch to send. */
  batch: string | null;
  discard: number[];
  signal: number[];
  drained: { id: number; ran: number }[];
  stopped: boolean;
}

/** A running worker. */
export class Worker implements AsyncDisposable {
  /** @internal */
  readonly queue: QueueId;
  readonly #port: StorePort<boolean>;
  readonly #handler: Handler<unknown, boolean>;
  readonly #core: CoreWorker;
  readonly #unsubscribe: () => void;
  /** Jobs by their tickets. */
  readonly #waiting = new Map<number, [JobRow, Claim]>();
  readonly #running = new Map<number, Handling<unknown, boolean>>();
  /** What answers each drain. */
  readonly #drains = new Map<number, (ran: number) => void>();
  readonly #ended = new AbortController();
  readonly #stopped = new Promise<void>((resolve) => this.#ended.signal.addEventListener("abort", () => resolve()));
  #nextTicket = 0;
  #hasEnded = false;
  #stepIsQueued = false;
  #timer: { at: number; cancel(): void } | undefined;

  /** @internal */
  constructor(port: StorePort<boolean>, queue: QueueId, handler: Handler<unknown, boolean>, options?: WorkOptions) {
    const { concurrency, worker, autoStart } = checked<Required<WorkOptions>>("work", options);
    const { state } = port;
    state.refuseIfClosed();
    this.#port = port;
    this.queue = queue;
    this.#handler = handler;
    const { safetyPoll, maxPayloadBytes } = state.settings;
    const setup = { queue: queue.storedName, worker, concurrency, autoStart, safetyPoll, maxPayloadBytes };
    this.#core = new CoreWorker(setup, monotonic(), state.advanced);
    this.#unsubscribe = state.hub.subscribe(`q${queue.storedName}`, () => this.#tell((core) => core.woken()));
    state.runners.add(this);
    this.#queueStep();
  }

  /**
   * Claims no more, gives back the jobs that have not started, and waits for running handlers. After `timeout`
   * (default 30,000) it signals those that are left and gives their jobs back. It resolves within 250 ms of that, even
   * if the database or a handler hangs.
   */
  async stop(options?: { timeout?: number }): Promise<void> {
    const { timeout } = checked<{ timeout: number }>("stop", options);
    this.#tell((core) => core.stop(monotonic() + timeout));
    await this.#stopped;
  }

  /** Stops the worker. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  /** Runs until nothing is ready or the monotonic time `until`, and gives how many handlers finished. @internal */
  async drain(until: number, signal: AbortSignal | undefined): Promise<number> {
    const id = this.#tell((core) => core.drain(until));
    if (id === undefined) return 0;
    const ran = new Promise<number>((resolve) => this.#drains.set(id, resolve));
    const forgetSignal = onAbort(signal, () => this.#tell((core) => core.cutDrainShort(id)));
    return await ran.finally(forgetSignal);
  }

  /** Tells the core the time and some news, and has a step follow. Once the worker has ended it does nothing. */
  #tell<T>(news: (core: CoreWorker) => T): T | undefined {
    if (this.#hasEnded) return undefined;
    this.#core.setTime(monotonic(), this.#port.state.advanced);
    this.#queueStep();
    return news(this.#core);
  }

  /** Takes a step once the code that is running now has finished. */
  #queueStep(): void {
    if (this.#stepIsQueued) return;
    this.#stepIsQueued = true;
    void Promise.resolve().then(this.#step);
  }

  readonly #step = (): void => {
    this.#stepIsQueued = false;
    if (this.#hasEnded) return;
    const core = this.#core;
    const { state } = this.#port;
    const now = monotonic();
    core.setTime(now, state.advanced);
    const againAt = core.step();
    // An alarm brings the store back when something is due, and a timer would keep it from sleeping.
    const leavesItToTheAlarm = state.isAlarmDriven && core.isIdle();

    const extras: Extras | undefined = core.extras();
    if (extras) this.#carryOut(extras);
    if (this.#hasEnded) return;
    for (let ticket = core.nextToStart(); ticket >= 0; ticket = core.nextToStart()) this.#start(ticket);
    this.#stepAt(leavesItToTheAlarm ? Number.POSITIVE_INFINITY : againAt, now);
  };

  #carryOut({ abandon, batch, discard, signal, drained, stopped }: Extras): void {
    if (abandon) this.#abortHandlers();
    if (batch) void this.#send(batch);
    for (const ticket of discard) this.#waiting.delete(ticket);
    for (const ticket of signal) this.#running.get(ticket)?.lose();
    for (const { id, ran } of drained) {
      this.#drains.get(id)?.(ran);
      this.#drains.delete(id);
    }
    if (stopped) this.#end();
  }

  #stepAt(at: number, now: number): void {
    const isNever = at === Number.POSITIVE_INFINITY;
    // An early tick costs less than moving the timer for every job.
    if (this.#timer && this.#timer.at <= at && !isNever) return;
    this.#timer?.cancel();
    const fire = (): void => {
      this.#timer = undefined;
      this.#step();
    };
    this.#timer = isNever ? undefined : { at, cancel: after(at - now, fire) };
  }

  #start(ticket: number): void {
    const [row, claim] = this.#waiting.get(ticket) as [JobRow, Claim];
    const handling = new Handling(ClaimedJob.of(this.#port, this.queue.subject, row, claim));
    this.#waiting.delete(ticket);
    this.#running.set(ticket, handling);
    void handling.run(this.#handler, this.#port, this.queue.storedName, this.#ended.signal).then(({ ending, text }) => {
      this.#running.delete(ticket);
      this.#tell((core) => core.finished(ticket, ending, text, handling.settled));
    });
  }

  async #send(args: string): Promise<void> {
    try {
      // Quick handlers and a synchronous database would otherwise never let the event loop turn.
      await nextTask();
      this.#ended.signal.throwIfAborted();
      const batch = { method: "worker.work", args };
      const [report, rows] = await this.#port.background<[{ claims: Claim[] }, JobRow[]]>(batch, this.#ended.signal);
      for (const [index, row] of rows.entries()) {
        this.#waiting.set(this.#nextTicket++, [row, report.claims[index] as Claim]);
      }
      this.#tell((core) => core.reported(JSON.stringify(report)));
    } catch (error) {
      if (this.#hasEnded) return;
      if (hasCode(error, "Closed") && this.#port.state.isClosed) return this.#tell((core) => core.storeClosed());
      this.#port.state.survived("work", error);
      this.#tell((core) => core.failed());
    }
  }

  #abortHandlers(): void {
    for (const handling of this.#running.values()) {
      handling.abort(new QuaystoreError("Timeout", "the worker has stopped"));
    }
  }

  #end(): void {
    this.#hasEnded = true;
    this.#ended.abort();
    this.#timer?.cancel();
    this.#unsubscribe();
    this.#port.state.runners.delete(this);
    this.#abortHandlers();
    this.#core.free();
  }
}
