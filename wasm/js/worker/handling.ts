// Calling a user's handler, and turning whatever it does into an ending.

import { Ending, Settled, settlementOf } from "../generated/quaystore.js";
import type { StorePort } from "../ports/port.js";
import { hasCode, QuaystoreError } from "../runtime/errors.js";
import { monotonic } from "../runtime/wait.js";
import { ClaimedJob, type Handler, type Job, resultText } from "./job.js";
import { describeChain, isPermanent, stackOf } from "./thrown.js";

/** How a handler ended. The core decides from this what becomes of its job. */
export interface Ended {
  ending: Ending;
  /** Its result as JSON, if the job keeps one, or its error. */
  text?: string;
  stack?: string | undefined;
  /** What it threw, if it did. */
  thrown?: { error: unknown };
}

/** What the core has decided: the job's method to call, and what to call it with. */
export interface Settlement {
  method: "ack" | "retry" | "fail" | "release";
  result?: string;
  error?: string;
}

export const NOT_RUN: Ended = { ending: Ending.NotRun };

/** What a handler gets beside its job. The getter is an own one, so that a spread takes it, but is made only once. */
class Context {
  static readonly #lazy = {
    enumerable: true,
    get(this: Context): AbortSignal {
      return this.#signal();
    },
  };
  declare readonly signal: AbortSignal;
  readonly #signal: () => AbortSignal;

  constructor(signal: () => AbortSignal) {
    this.#signal = signal;
    Object.defineProperty(this, "signal", Context.#lazy);
  }
}

export class Handling<T, Remote extends boolean> {
  readonly job: Job<T, Remote>;
  /** Made only if the handler asks for its signal, since that costs more than a quick job does. */
  #controller: AbortController | undefined;
  #reason: Error | undefined;
  #hasTimedOut = false;
  readonly #onWait: ((isWaiting: boolean) => void) | undefined;

  /** `onWait` is told when a wait for somebody else's transaction begins and ends. */
  constructor(job: Job<T, Remote>, onWait?: (isWaiting: boolean) => void) {
    this.job = job;
    this.#onWait = onWait;
  }

  get isSignalled(): boolean {
    return this.#reason !== undefined;
  }

  get settled(): Settled {
    return ClaimedJob.settled(this.job);
  }

  /** A claim that the handler itself ended is not lost. */
  lose(): void {
    if (this.settled !== Settled.No) return;
    this.abort(new QuaystoreError("ClaimLost", `the claim on job ${this.job.id} lapsed or was cancelled`));
  }

  settlement({ ending, text }: Ended, maxPayloadBytes: number): Settlement {
    return settlementOf(ending, text, this.settled, maxPayloadBytes);
  }

  abort(reason: Error): void {
    this.#reason ??= reason;
    this.#controller?.abort(reason);
  }

  timeOut(error: Error): void {
    this.#hasTimedOut = true;
    ClaimedJob.revoke(this.job);
    this.abort(error);
  }

  #signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#reason) this.#controller.abort(this.#reason);
    return this.#controller.signal;
  }

  /** It never rejects. `stopped` ends the wait for somebody else's open transaction. */
  async run(handler: Handler<T, Remote>, port: StorePort<Remote>, name: string, stopped: AbortSignal): Promise<Ended> {
    // In a microtask of its own, what a handler does to its async context cannot reach the next one.
    await undefined;
    try {
      // Inside that transaction, a handler's writes would be theirs to roll back.
      for (let busy = port.whenFree(stopped); busy; busy = port.whenFree(stopped)) {
        this.#onWait?.(true);
        await busy;
        this.#onWait?.(false);
      }
    } catch {
      return NOT_RUN;
    }
    if (this.#reason) return NOT_RUN;

    const state = port.state;
    const { maxPayloadBytes } = state.settings;
    const since = state.isObserved ? monotonic() : 0;
    // If reading the payload or writing the result throws, no retry can mend that.
    let ifItThrows = Ending.Permanent;
    let ended: Ended;
    try {
      void this.job.payload;
      ifItThrows = Ending.Threw;
      const result = await handler(this.job, new Context(() => this.#signal()));
      ifItThrows = Ending.Permanent;
      ended = { ending: Ending.Returned, text: resultText(this.job, result, maxPayloadBytes) };
    } catch (error) {
      // An asynchronous `payloadSchema` is this program's fault, and not the job's.
      if (hasCode(error, "InvalidArgument")) ifItThrows = Ending.Threw;
      ended = {
        ending: isPermanent(error) ? Ending.Permanent : ifItThrows,
        text: describeChain(error),
        stack: stackOf(error),
        thrown: { error },
      };
    }
    const flushing = ClaimedJob.flushProgress(this.job, stopped);
    if (flushing) await flushing;
    if (state.isObserved && !this.#hasTimedOut) {
      const settledItself = ended.ending === Ending.Returned && this.settled !== Settled.No;
      // Without the text, which could be large and has no bearing on the method.
      const detail = settledItself ? "settled" : this.settlement({ ending: ended.ending }, maxPayloadBytes).method;
      state.emit({ type: "handled", name, id: this.job.id, duration: monotonic() - since, detail });
    }
    return ended;
  }
}
