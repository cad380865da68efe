// A worker's loop. It waits and calls; the core's planner decides.

import { hasCode, QuaystoreError } from "./errors.js";
import { Planner } from "./generated/quaystore.js";
import { Handling } from "./handling.js";
import { type Claim, ClaimedJob, type Job, type JobRow } from "./job.js";
import type { WorkOptions } from "./options.js";
import type { StorePort } from "./port.js";
import type { QueueId } from "./queue.js";
import { checked } from "./shared.js";
import { after, monotonic, nextTask, onAbort } from "./wait.js";

/** Does one job. `signal` aborts when its claim is lost, it is cancelled, or the worker's time to stop has run out. */
export type Handler<T = unknown, Remote extends boolean = false> = (
  job: Job<T, Remote>,
  context: { readonly signal: AbortSignal },
) => unknown;

interface Drain {
  until: number;
  finishedBefore: number;
  resolve(ran: number): void;
}

/** A running worker. */
export class Worker implements AsyncDisposable {
  /** @internal */
  readonly queue: QueueId;
  readonly #port: StorePort<boolean>;
  readonly #handler: Handler<unknown, boolean>;
  readonly #planner: Planner;
  readonly #autoStart: boolean;
  readonly #unsubscribe: () => void;
  readonly #waiting = new Map<number, [JobRow, Claim]>();
  readonly #running = new Map<number, Handling<unknown, boolean>>();
  readonly #ended = new AbortController();
  readonly #stopped = new Promise<void>((resolve) => this.#ended.signal.addEventListener("abort", () => resolve()));
  #drains: Drain[] = [];
  #nextTicket = 0;
  #finished = 0;
  /** Once stopping, the end of the wait for handlers or, if `#isReleasing`, for their jobs' release. */
  #stopBy = Number.POSITIVE_INFINITY;
  #isReleasing = false;
  #hasEnded = false;
  #stepIsQueued = false;
  #timer: { at: number; cancel(): void } | undefined;

  /** @internal */
  constructor(port: StorePort<boolean>, queue: QueueId, handler: Handler<unknown, boolean>, options?: WorkOptions) {
    const { concurrency, worker, autoStart } = checked<Required<WorkOptions>>("work", options);
    const { settings, hub, runners } = port.shared;
    port.shared.refuseIfClosed();
    [this.#port, this.queue, this.#handler, this.#autoStart] = [port, queue, handler, autoStart];
    this.#planner = new Planner(queue.subject, worker, concurrency, settings.safetyPoll, settings.maxPayloadBytes);
    this.#unsubscribe = hub.subscribe(`q${queue.storedName}`, () => this.#tell((planner, now) => planner.woken(now)));
    runners.add(this);
    this.#updateClaiming();
  }

  /**
   * Claims no more, gives back the jobs that have not started, and waits for running handlers. After `timeout`
   * (default 30,000) it signals those that are left and gives their jobs back. It resolves within 250 ms of that, even
   * if the database or a handler hangs.
   */
  async stop(options?: { timeout?: number }): Promise<void> {
    const { timeout } = checked<{ timeout: number }>("stop", options);
    if (!this.#isReleasing) this.#stopBy = Math.min(this.#stopBy, monotonic() + timeout);
    this.#updateClaiming();
    await this.#stopped;
  }

  /** Stops the worker. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  /** Runs until nothing is ready or the monotonic time `until`, and gives how many handlers finished. @internal */
  drain(until: number, signal: AbortSignal | undefined): Promise<number> {
    if (this.#hasEnded) return Promise.resolve(0);
    let forget = (): void => {};
    return new Promise<number>((resolve) => {
      const drain = { until, finishedBefore: this.#finished, resolve };
      this.#drains.push(drain);
      this.#updateClaiming();
      forget = onAbort(signal, () => this.#endDrains((other) => other === drain));
    }).finally(() => forget());
  }

  #updateClaiming(): void {
    const claiming = this.#stopBy === Number.POSITIVE_INFINITY && (this.#autoStart || this.#drains.length > 0);
    this.#tell((planner, now) => planner.setClaiming(claiming, now));
  }

  /** Tells the planner something, and plans again once the code that is running now has finished. */
  #tell(news: (planner: Planner, now: number) => void): void {
    if (this.#hasEnded) return;
    news(this.#planner, this.#port.shared.elapsed());
    if (this.#stepIsQueued) return;
    this.#stepIsQueued = true;
    void Promise.resolve().then(this.#step);
  }

  readonly #step = (): void => {
    this.#stepIsQueued = false;
    if (this.#hasEnded) return;
    const [real, now] = [monotonic(), this.#port.shared.elapsed()];
    if (real >= this.#stopBy && !this.#isReleasing) this.#abandon(real, now);
    const [againAt, isIdle] = [this.#planner.plan(now), this.#planner.isIdle()];
    this.#carryOut();

    if (real >= this.#stopBy || (isIdle && this.#stopBy !== Number.POSITIVE_INFINITY && !this.#stepIsQueued)) {
      this.#end();
      return;
    }
    let wakeAt =
      isIdle && this.#port.shared.isAlarmDriven ? this.#stopBy : Math.min(real + againAt - now, this.#stopBy);
    for (const drain of this.#drains) {
      if (isIdle || drain.until <= real) this.#endDrains((other) => other === drain);
      else wakeAt = Math.min(wakeAt, drain.until);
    }
    this.#stepAt(wakeAt, real);
  };

  #carryOut(): void {
    const planner = this.#planner;
    if (planner.hasMore()) {
      const [turn, [signal, discard]] = [planner.turn(), JSON.parse(planner.tickets()) as [number[], number[]]];
      if (turn) void this.#takeTurn(turn);
      for (const ticket of discard) this.#waiting.delete(ticket);
      for (const ticket of signal) this.#running.get(ticket)?.lose();
    }
    for (let ticket = planner.nextToStart(); ticket >= 0; ticket = planner.nextToStart()) this.#start(ticket);
  }

  #stepAt(at: number, real: number): void {
    const isNever = at === Number.POSITIVE_INFINITY;
    // An early tick costs less than moving the timer for every job.
    if (this.#timer && this.#timer.at <= at && !isNever) return;
    this.#timer?.cancel();
    const fire = (): void => {
      this.#timer = undefined;
      this.#step();
    };
    this.#timer = isNever ? undefined : { at, cancel: after(at - real, fire) };
  }

  #start(ticket: number): void {
    const [row, claim] = this.#waiting.get(ticket) as [JobRow, Claim];
    const handling = new Handling(ClaimedJob.of(this.#port, this.queue.subject, row, claim));
    this.#waiting.delete(ticket);
    this.#running.set(ticket, handling);
    void handling.run(this.#handler, this.#port, this.queue.storedName, this.#ended.signal).then(([ending, text]) => {
      this.#running.delete(ticket);
      this.#finished++;
      this.#tell((planner, now) => planner.finished(ticket, ending, text, handling.maybeSettled, now));
    });
  }

  async #takeTurn(args: string): Promise<void> {
    try {
      // Quick handlers and a synchronous database would otherwise never let the event loop turn.
      await nextTask();
      this.#ended.signal.throwIfAborted();
      const turn = { method: "worker.work", args };
      const [report, rows] = await this.#port.background<[{ claims: Claim[] }, JobRow[]]>(turn, this.#ended.signal);
      for (const [index, row] of rows.entries())
        this.#waiting.set(this.#nextTicket++, [row, report.claims[index] as Claim]);
      this.#tell((planner, now) => planner.reported(JSON.stringify(report), now));
    } catch (error) {
      if (this.#hasEnded) return;
      if (hasCode(error, "Closed") && this.#port.shared.isClosed) return this.#end();
      this.#port.shared.survived("work", error);
      this.#tell((planner, now) => planner.failed(now));
    }
  }

  #endDrains(isOver: (drain: Drain) => boolean): void {
    const over = this.#drains.filter(isOver);
    if (over.length === 0) return;
    this.#drains = this.#drains.filter((drain) => !over.includes(drain));
    for (const drain of over) drain.resolve(this.#finished - drain.finishedBefore);
    if (!this.#autoStart) this.#updateClaiming();
  }

  #abandon(real: number, now: number): void {
    this.#isReleasing = true;
    this.#stopBy = real + this.#port.shared.settings.stopGrace;
    this.#planner.abandon(now);
    this.#abortHandlers();
  }

  #abortHandlers(): void {
    for (const handling of this.#running.values())
      handling.abort(new QuaystoreError("Timeout", "the worker has stopped"));
  }

  #end(): void {
    this.#hasEnded = true;
    this.#ended.abort();
    this.#timer?.cancel();
    this.#unsubscribe();
    this.#port.shared.runners.delete(this);
    this.#endDrains(() => true);
    this.#abortHandlers();
    this.#planner.free();
  }
}
