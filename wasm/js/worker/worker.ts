// A worker's loop: it carries out the steps of the core's `Worker`, and tells it what happens.

import { CoreWorker, Settled, timeoutMessage } from "../generated/quaystore.js";
import type { StorePort } from "../ports/port.js";
import { callable, record } from "../runtime/encode.js";
import { describe, hasCode, QuaystoreError } from "../runtime/errors.js";
import type { StoreEvent } from "../runtime/events.js";
import { checked } from "../runtime/options.js";
import type { QueueId } from "../runtime/queue-id.js";
import { after, deferredInThisContext, freshId, monotonic, nextTask, onAbort } from "../runtime/wait.js";
import { type BatchHandler, type RunJob, runTogether } from "./bundle.js";
import { Handling } from "./handling.js";
import { type Claim, ClaimedJob, type Handler, type JobRow, type WorkOptions } from "./job.js";

/** While a batch is with a server, quick handlers run for no longer than this before the event loop may turn. */
const LONGEST_WITHOUT_TURN_MS = 0.25;

/** The parts that most steps do not have. */
interface Extras {
  abandon: boolean;
  /** The arguments of the batch to send. */
  batch: string | null;
  discard: number[];
  signal: number[];
  timedOut: number[];
  signalIgnored: [ticket: number, event: StoreEvent][];
  events: StoreEvent[];
  drained: { id: number; ran: number }[];
  stopped: boolean;
}

/** The user's handler, and the method that it was given to. @internal */
export type Work =
  | { method: "work"; handler: Handler<unknown, boolean> }
  | { method: "workBatch"; handler: BatchHandler<unknown, boolean> };

/** A running worker. */
export class Worker implements AsyncDisposable {
  /** @internal */
  readonly queue: QueueId;
  /** Whether it has been asked to stop. @internal */
  isStopping = false;
  readonly #port: StorePort<boolean>;
  readonly #work: Work;
  readonly #onError: WorkOptions["onError"];
  readonly #timeout: number | null;
  readonly #core: CoreWorker;
  readonly #unreserve: (() => void) | undefined;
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
  /** Takes a step once the code that is running now has finished. So handlers run in the context of the `work` call. */
  readonly #queueStep = deferredInThisContext(() => this.#step());
  /** Whether the next batch goes out without waiting for the event loop to turn, and what ends such a wait. */
  #hurriesNextBatch = false;
  #endWaitForTurn: (() => void) | undefined;
  #isBatchWithServer = false;
  /** When the first step was taken since such a batch last had a turn, and whether steps now wait for the next turn. */
  #busySince: number | undefined;
  #isTurning = false;
  #timer: { at: number; cancel(): void } | undefined;

  /** @internal */
  constructor(port: StorePort<boolean>, queue: QueueId, work: Work, options?: WorkOptions) {
    const { onError, ...plain } = record(options);
    const given = checked<{ timeout: number | null }>(work.method, plain);
    this.#onError = onError == null ? undefined : callable("onError", onError);
    this.#timeout = given.timeout;
    const { state } = port;
    state.refuseIfClosed();
    this.#port = port;
    this.queue = queue;
    this.#work = work;
    const { safetyPoll, maxPayloadBytes, monitoring } = state.settings;
    // Thirteen hex digits are the most that a number holds exactly.
    const monitorId = monitoring === false ? null : Number.parseInt(freshId().slice(0, 13), 16);
    const ofStore = { holder: port.holder, monitorId, safetyPoll, maxPayloadBytes, wantsEvents: state.isObserved };
    const setup = { queue: queue.storedName, ...given, ...ofStore };
    this.#core = new CoreWorker(setup, state.suspectTurn, monotonic(), state.advanced);
    this.#unreserve = port.reserveForRenewals?.();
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
    this.isStopping = true;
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

  #step(): void {
    if (this.#hasEnded || this.#isTurning) return;
    const core = this.#core;
    const { state } = this.#port;
    const now = monotonic();
    if (this.#isBatchWithServer) {
      this.#busySince ??= now;
      if (now - this.#busySince > LONGEST_WITHOUT_TURN_MS) return void this.#stepAfterTurn();
    }
    core.setTime(now, state.advanced);
    const againAt = core.step();
    // An alarm brings the store back when something is due, and a timer would keep it from sleeping.
    const leavesItToTheAlarm = state.isAlarmDriven && core.isIdle();

    // The start comes first, so that its context has nothing from the listeners of the signals and events below.
    const ticket = core.toStart();
    if (ticket >= 0) {
      if (this.#work.method === "work") void this.#start(ticket, this.#work.handler);
      else this.#startBundle(core.bundleToStart(), this.#work.handler);
      if (core.startsMoreAtOnce()) this.#queueStep();
      if (core.startsMoreAfterATurn()) void nextTask().then(() => this.#tell((core) => core.resumeStarts()));
    }
    const extras: Extras | undefined = core.extras();
    if (extras) this.#carryOut(extras);
    if (this.#hasEnded) return;
    this.#stepAt(leavesItToTheAlarm ? Number.POSITIVE_INFINITY : againAt, now);
  }

  /** A batch takes several round trips, and each needs a turn. So the server works while the handlers do. */
  async #stepAfterTurn(): Promise<void> {
    this.#isTurning = true;
    await nextTask();
    this.#isTurning = false;
    this.#busySince = undefined;
    this.#queueStep();
  }

  #carryOut({ abandon, batch, discard, signal, timedOut, signalIgnored, events, drained, stopped }: Extras): void {
    const { state } = this.#port;
    if (abandon) this.#abortHandlers();
    if (batch) void this.#send(batch);
    for (const ticket of discard) this.#waiting.delete(ticket);
    for (const ticket of signal) this.#running.get(ticket)?.lose();
    for (const ticket of timedOut) this.#timeOut(ticket);
    if (signalIgnored.length > 0) this.#reportIgnored(signalIgnored);
    for (const event of events) state.report(event);
    for (const { id, ran } of drained) {
      this.#drains.get(id)?.(ran);
      this.#drains.delete(id);
    }
    if (stopped) this.#end();
  }

  #reportIgnored(events: Extras["signalIgnored"]): void {
    // A batch's handler gets no signal while any job is left to it.
    const isAtWork = ({ isSignalled, settled }: Handling<unknown, boolean>): boolean =>
      !isSignalled && settled === Settled.No;
    if (this.#work.method === "workBatch" && [...this.#running.values()].some(isAtWork)) return;
    for (const [ticket, event] of events) if (this.#running.get(ticket)?.isSignalled) this.#port.state.report(event);
  }

  #stepAt(at: number, now: number): void {
    const isNever = at === Number.POSITIVE_INFINITY;
    // An early tick costs less than moving the timer for every job.
    if (this.#timer && this.#timer.at <= at && !isNever) return;
    this.#timer?.cancel();
    const fire = (): void => {
      this.#timer = undefined;
      this.#queueStep();
    };
    this.#timer = isNever ? undefined : { at, cancel: after(at - now, fire) };
  }

  #startBundle(tickets: number[], handler: BatchHandler<unknown, boolean>): void {
    const runs = tickets.map(
      (ticket): RunJob =>
        (standIn) =>
          this.#start(ticket, standIn),
    );
    runTogether(runs, handler, () => this.#port.whenFree(this.#ended.signal));
  }

  #start(ticket: number, handler: Handler<unknown, boolean>): Promise<void> {
    const [row, claim] = this.#waiting.get(ticket) as [JobRow, Claim];
    const onWait = (isWaiting: boolean): void =>
      this.#tell((core) => (isWaiting ? core.stopTimeout(ticket) : core.startTimeout(ticket)));
    const handling = new Handling(ClaimedJob.of(this.#port, this.queue, row, claim), onWait);
    this.#waiting.delete(ticket);
    this.#running.set(ticket, handling);
    return handling.run(handler, this.#port, this.queue.storedName, this.#ended.signal).then((ended) => {
      // It is gone if it has timed out.
      if (!this.#running.delete(ticket)) return;
      if (ended.thrown) this.#tellOnError(ended.thrown.error, handling);
      const verb = ClaimedJob.verb(handling.job);
      if (verb !== undefined) this.#tell((core) => core.handlerTried(ticket, verb));
      const isLate = this.#tell((core) =>
        core.finished(ticket, ended.ending, ended.text, ended.stack, handling.settled),
      );
      if (isLate) this.#hurry();
    });
  }

  #timeOut(ticket: number): void {
    const handling = this.#running.get(ticket);
    if (!handling) return;
    const error = new QuaystoreError("Timeout", timeoutMessage(this.#timeout ?? 0));
    this.#running.delete(ticket);
    this.#tellOnError(error, handling);
    handling.timeOut(error);
  }

  /** The hook is called in a microtask of its own, where neither its failure nor its context reaches the worker. */
  #tellOnError(error: unknown, { job }: Handling<unknown, boolean>): void {
    const onError = this.#onError;
    if (!onError) return;
    Promise.resolve()
      .then(() => onError(error, job))
      .catch((failure) => console.error("quaystore: onError threw:", failure));
  }

  /**
   * Handlers that block, one after another, can keep the event loop from turning for longer than a lease. So the batch
   * that is waiting goes out now, and so does the renewal after it.
   */
  #hurry(): void {
    this.#hurriesNextBatch = true;
    this.#endWaitForTurn?.();
  }

  /** Quick handlers and a synchronous database would otherwise never let the event loop turn. */
  async #waitForTurn(): Promise<void> {
    if (this.#hurriesNextBatch) {
      this.#hurriesNextBatch = false;
      return;
    }
    await new Promise<void>((resolve) => {
      this.#endWaitForTurn = resolve;
      void nextTask().then(resolve);
    });
  }

  async #send(args: string): Promise<void> {
    this.#isBatchWithServer = this.#port.isRemote;
    this.#busySince = undefined;
    try {
      await this.#waitForTurn();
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
      this.#tell((core) => core.failed(describe(error)));
    } finally {
      this.#isBatchWithServer = false;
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
    this.#unreserve?.();
    this.#port.state.runners.delete(this);
    this.#abortHandlers();
    this.#core.free();
  }
}
