import { alarmAfterFailures } from "../generated/quaystore.js";
import type { StorePort } from "../ports/port.js";
import type { DurableStorage } from "../ports/sqlite/drivers/storage-watch.js";
import type { Request } from "../runtime/request.js";
import { deferredInThisContext } from "../runtime/wait.js";
import { NEXT_DUE, nextDueForWorkers, type RunDue } from "./due.js";

/** What brings the store back at a time. @internal */
export interface Bell {
  set(at: number | null): unknown;
  /** The time that it is set to. A bell that has this is kept in the database, and so rolls back with it. */
  get?(): Promise<number | null>;
}

/** The runtime takes only times after the epoch, and before the year 2189. */
const LATEST_ALARM = Date.UTC(2150, 0);

/** @internal */
export function bellOf(storage: DurableStorage): Bell {
  return {
    get: () => storage.getAlarm(),
    set: (at) => (at === null ? storage.deleteAlarm() : storage.setAlarm(Math.max(1, Math.min(at, LATEST_ALARM)))),
  };
}

/**
 * Keeps an alarm at or before the next due time. Between runs it only ever brings the alarm forward: one that rings
 * early costs a run that finds nothing, and that run sets it right.
 *
 * @internal
 */
export class Alarm {
  readonly #port: StorePort<boolean>;
  readonly #bell: Bell;
  #at: number | null = null;
  #runs = 0;
  /** How many runs in a row have left undone what was due, and so the earliest time for the next. Alarms are billed. */
  #failures = 0;
  #notBefore = Number.NEGATIVE_INFINITY;
  /** Whether a check is on its way, and whether that one leaves out what no worker here would take. */
  #pending: { forWorkersOnly: boolean } | undefined;
  /** It comes after a synchronous transaction, and before the runtime commits what this task wrote. */
  readonly #checkSoon = deferredInThisContext(() => void this.#checkNow());

  constructor(port: StorePort<boolean>, bell: Bell) {
    this.#port = port;
    this.#bell = bell;
    port.onChange = (request) => {
      if (request.method === NEXT_DUE.method) return;
      // A worker's batch makes nothing due that it will not take itself.
      const isOfWorker = request.method === "worker.work";
      // A run sets the alarm when it ends. But an object may be reset before that, with jobs claimed.
      if (this.#runs === 0 || (isOfWorker && port.state.isAlarmDriven)) this.check(isOfWorker);
    };
  }

  check(forWorkersOnly = false): void {
    if (this.#pending) return;
    this.#pending = { forWorkersOnly };
    this.#checkSoon();
  }

  #now(): number {
    return this.#port.state.caller().now ?? Date.now();
  }

  async #checkNow(): Promise<void> {
    const { state } = this.#port;
    const request = this.#pending?.forWorkersOnly ? nextDueForWorkers(this.#port) : NEXT_DUE;
    this.#pending = undefined;
    try {
      const due = await this.#read(request);
      if (due === null) return;
      const current = this.#bell.get ? await this.#bell.get() : this.#at;
      // What is ready during a run needs no alarm of its own, unless the run is cut off.
      const earliest = this.#runs > 0 ? this.#now() + alarmAfterFailures(1) : due;
      const at = Math.max(due, earliest, this.#notBefore);
      if (current === null || at < current) await this.#move(at);
    } catch (error) {
      if (!state.isClosed) state.survived("setting the alarm", error);
    }
  }

  /** A bell in the database is set inside the open transaction, so that it commits with its job. */
  #read(request: Request): Promise<number | null> | number | null {
    return this.#bell.get ? this.#port.call<number | null>(() => request) : this.#port.background(request);
  }

  async during(run: () => Promise<RunDue>): Promise<RunDue> {
    const began = this.#now();
    this.#runs++;
    try {
      const result = await run();
      const { ran, nextDueAt } = result;
      this.#backOffIf(ran === 0 && nextDueAt !== null && nextDueAt <= began);
      await this.#move(nextDueAt === null ? null : Math.max(nextDueAt, this.#notBefore));
      return result;
    } catch (error) {
      this.#backOffIf(true);
      // The alarm that led here is spent.
      this.#at = null;
      throw error;
    } finally {
      this.#runs--;
      // Whatever was committed while the alarm was being set, or the run failed.
      if (this.#runs === 0) this.check(true);
    }
  }

  #backOffIf(hasFailed: boolean): void {
    this.#failures = hasFailed ? this.#failures + 1 : 0;
    this.#notBefore = hasFailed ? this.#now() + alarmAfterFailures(this.#failures) : Number.NEGATIVE_INFINITY;
  }

  async #move(at: number | null): Promise<void> {
    // First, because the callback may use the store, which checks the alarm again.
    this.#at = at;
    try {
      await this.#bell.set(at);
    } catch (error) {
      this.#at = null;
      throw error;
    }
  }
}
