// Calling a user's handler, and turning whatever it does into an ending.

import { describeChain, isPermanent, QuaystoreError } from "./errors.js";
import { Ending } from "./generated/quaystore.js";
import { ClaimedJob, type Job, resultText } from "./job.js";
import type { StorePort } from "./port.js";
import { monotonic } from "./wait.js";
import type { Handler } from "./worker.js";

/** How a handler ended, and its result as JSON or its error. */
export type Ended = [ending: Ending, text: string | undefined];

export const METHODS: Record<Ending, string> = {
  [Ending.Returned]: "ack",
  [Ending.Threw]: "retry",
  [Ending.Failed]: "fail",
  [Ending.Released]: "release",
};

const UNDONE = "the transaction in which the handler settled the job was rolled back";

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
  readonly #job: Job<T, Remote>;
  /** Made only if the handler asks for its signal, since that costs more than a quick job does. */
  #controller: AbortController | undefined;
  #reason: Error | undefined;

  constructor(job: Job<T, Remote>) {
    this.#job = job;
  }

  get maybeSettled(): boolean {
    return ClaimedJob.maybeSettled(this.#job);
  }

  /** A claim that the handler itself ended is not lost. */
  lose(): void {
    if (!this.maybeSettled)
      this.abort(new QuaystoreError("ClaimLost", `the claim on job ${this.#job.id} lapsed or was cancelled`));
  }

  abort(reason: Error): void {
    this.#reason ??= reason;
    this.#controller?.abort(reason);
  }

  #signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#reason) this.#controller.abort(this.#reason);
    return this.#controller.signal;
  }

  /** It never rejects. `stopped` ends the wait for somebody else's open transaction. */
  async run(handler: Handler<T, Remote>, port: StorePort<Remote>, name: string, stopped: AbortSignal): Promise<Ended> {
    try {
      // Inside that transaction, a handler's writes would be theirs to roll back.
      for (let busy = port.whenFree(stopped); busy; busy = port.whenFree(stopped)) await busy;
    } catch {
      return [Ending.Released, undefined];
    }
    if (this.#reason) return [Ending.Released, undefined];

    const shared = port.shared;
    const [job, since] = [this.#job, shared.isObserved ? monotonic() : 0];
    // A payload that is not JSON, or a result that cannot be, is beyond mending by a retry.
    let ending = Ending.Failed;
    let text: string | undefined;
    try {
      void job.payload;
      ending = Ending.Threw;
      const result = await handler(job, new Context(() => this.#signal()));
      ending = Ending.Failed;
      text = resultText(job, result, shared.settings.maxPayloadBytes);
      ending = Ending.Returned;
      // If that transaction rolled back, an ack would lose the job's effects or its retry. If not, a retry is refused.
      if (ClaimedJob.isProvisional(job)) [ending, text] = [Ending.Threw, UNDONE];
    } catch (error) {
      if (isPermanent(error)) ending = Ending.Failed;
      text = describeChain(error);
    }
    if (shared.isObserved) {
      const detail = this.maybeSettled && (ending === Ending.Returned || text === UNDONE) ? "settled" : METHODS[ending];
      shared.emit({ type: "handled", name, id: job.id, duration: monotonic() - since, detail });
    }
    return [ending, text];
  }
}
