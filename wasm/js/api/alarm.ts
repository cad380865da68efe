import type { StorePort } from "../ports/port.js";
import { deferredInThisContext } from "../runtime/wait.js";
import { NEXT_DUE, nextDueForWorkers, type RunDue } from "./due.js";

/**
 * Keeps an alarm at or before the next due time. Between runs it only ever brings the alarm forward: one that rings
 * early costs a run that finds nothing, and that run sets it right.
 *
 * @internal
 */
export class Alarm {
  readonly #port: StorePort<boolean>;
  readonly #set: (at: number | null) => unknown;
  #at: number | null = null;
  #runs = 0;
  /** Whether a check is on its way, and whether that one leaves out what no worker here would take. */
  #pending: { forWorkersOnly: boolean } | undefined;
  /** It comes after the caller's transaction, and before the runtime commits what this task wrote. */
  readonly #checkSoon = deferredInThisContext(() => this.#checkNow());

  constructor(port: StorePort<boolean>, set: (at: number | null) => unknown) {
    this.#port = port;
    this.#set = set;
    port.onChange = (request) => {
      // A worker's batch makes nothing due that it will not take itself.
      if (request.method !== NEXT_DUE.method) this.check(request.method === "worker.work");
    };
  }

  check(forWorkersOnly = false): void {
    if (this.#pending || this.#runs > 0) return;
    this.#pending = { forWorkersOnly };
    this.#checkSoon();
  }

  #checkNow(): void {
    const forWorkersOnly = this.#pending?.forWorkersOnly;
    this.#pending = undefined;
    void this.#surviving(async () => {
      const at = await this.#port.background<number | null>(forWorkersOnly ? nextDueForWorkers(this.#port) : NEXT_DUE);
      if (at !== null && (this.#at === null || at < this.#at)) await this.#move(at);
    });
  }

  async during(run: () => Promise<RunDue>): Promise<RunDue> {
    this.#runs++;
    try {
      const result = await run();
      await this.#move(result.nextDueAt);
      return result;
    } catch (error) {
      // The alarm that led here is spent.
      this.#at = null;
      throw error;
    } finally {
      this.#runs--;
      // Whatever was committed while the alarm was being set, or the run failed.
      this.check(true);
    }
  }

  async #move(at: number | null): Promise<void> {
    // First, because the callback may use the store, which checks the alarm again.
    this.#at = at;
    try {
      await this.#set(at);
    } catch (error) {
      this.#at = null;
      throw error;
    }
  }

  async #surviving(action: () => Promise<void>): Promise<void> {
    try {
      await action();
    } catch (error) {
      if (!this.#port.state.isClosed) this.#port.state.survived("setting the alarm", error);
    }
  }
}
