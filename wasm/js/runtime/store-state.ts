// What a store's handles, workers and port have in common.

import { SuspectTurn } from "../generated/quaystore.js";
import { type Clock, ManualClock, storable } from "./clock.js";
import { callable, record } from "./encode.js";
import { closed, hasCode, invalid, QuaystoreError } from "./errors.js";
import type { StoreEvent } from "./events.js";
import { Hub } from "./hub.js";
import { checked } from "./options.js";
import { type Caller, EVERYTHING, PROTOCOL } from "./request.js";
import { monotonic } from "./wait.js";

/** The options of every way to get a store. */
export interface StoreOptions {
  /** Where the time comes from; by default, the host. Pass a `ManualClock` in tests. */
  clock?: Clock;
  /** The largest payload, as JSON text. The default is 1 MiB. */
  maxPayloadBytes?: number;
  /** Told of what the store does. Without it, failures of background work and the warnings go to the console. */
  onEvent?: (event: StoreEvent) => void;
  /** How long a call waits for another connection's or tab's transaction before it fails as `Busy`. The default is 5,000. */
  lockTimeout?: number;
  /** How long a waiter trusts its wakes before it looks for itself. The default is 5,000. */
  safetyPoll?: number;
  /**
   * On the host's own SQLite, how often to look for others' commits while somebody waits. By default it is 1 while the
   * file is busy, and grows to 25 while it is idle.
   */
  pollInterval?: number;
  /** Whether workers write their totals, and show that they are alive. It is on, except in a Durable Object. */
  monitoring?: boolean;
}

/** The checked options, and the core's constants. @internal */
export interface Settings {
  maxPayloadBytes: number;
  lockTimeout: number;
  safetyPoll: number;
  pollInterval: number | null;
  monitoring: boolean | null;
  progressEvery: number;
  stepPause: number;
  maxNotifyBytes: number;
  streamPage: number;
  lockBodyGrace: number;
  stopGrace: number;
  pragmas: string;
  shared: boolean;
  catchUpWal: string;
  stepsBetweenCatchUps: number;
  transactionTimeout: number;
  queryTimeout: number;
  joinsExplicitly: boolean;
}

/** Something that runs until it is stopped or the store closes. @internal */
export interface Runner {
  stop(options?: { timeout?: number }): Promise<void>;
}

/** @internal */
export class StoreState {
  readonly settings: Settings;
  readonly hub = new Hub();
  readonly clock: Clock | undefined;
  readonly runners = new Set<Runner>();
  /** The bodies that run under locks. A close stops them after the runners, whose handlers may be among them. */
  readonly lockBodies = new Set<Runner>();
  /** What ends the listeners, the subscriptions and the watch on the file. */
  readonly feeds = new Set<() => void>();
  /** Whether an alarm brings the store back when something is due, so that idle workers need no timers. */
  isAlarmDriven = false;
  /** Whether a close has stopped the runners, so that no more work begins under a lock. */
  isClosing = false;
  isClosed = false;
  readonly #onEvent: ((event: StoreEvent) => void) | undefined;
  #suspectTurn: SuspectTurn | undefined;
  readonly #wakeAll = (): void => this.hub.wake(EVERYTHING);

  constructor(method: "open" | "attach" | "connect" | "postgres", options: StoreOptions | undefined) {
    const { clock, onEvent, ...plain } = record(options);
    this.settings = checked(method, plain);
    if (clock != null && typeof clock.now !== "function") throw invalid("clock must have a now() method");
    this.clock = clock ?? undefined;
    this.#onEvent = onEvent == null ? undefined : callable("onEvent", onEvent);
    if (clock instanceof ManualClock) clock.watchers.add(this.#wakeAll);
  }

  get isObserved(): boolean {
    return this.#onEvent !== undefined;
  }

  get suspectTurn(): SuspectTurn {
    this.#suspectTurn ??= new SuspectTurn();
    return this.#suspectTurn;
  }

  caller(progress?: string): Caller {
    const now = this.clock && storable(this.clock.now());
    return {
      maxPayloadBytes: this.settings.maxPayloadBytes,
      wantsEvents: this.isObserved,
      now,
      protocol: PROTOCOL,
      progress,
    };
  }

  /** How far a manual clock has been moved forward in all. */
  get advanced(): number {
    return this.clock instanceof ManualClock ? this.clock.advanced : 0;
  }

  /** Real time plus a manual clock's moves, so that advancing it brings heartbeats and timeouts due. */
  elapsed(): number {
    return monotonic() + this.advanced;
  }

  /** The monotonic time at which `elapsed()` will reach `at`, if no clock is moved. */
  whenElapsed(at: number): number {
    return monotonic() + at - this.elapsed();
  }

  emit(event: StoreEvent): void {
    try {
      const returned: unknown = this.#onEvent?.(event);
      if (returned instanceof Promise) returned.catch(hookFailed);
    } catch (error) {
      hookFailed(error);
    }
  }

  /** Reports an event of the core's. With no `onEvent`, the core gives only those that must not go unseen. */
  report(event: StoreEvent): void {
    if (this.isObserved) this.emit(event);
    else console.warn("quaystore:", event);
  }

  /** Reports a call that began at `since`. */
  timed(method: string, since: number, error?: unknown): void {
    if (!this.isObserved) return;
    const name = method.slice(method.indexOf(".") + 1);
    if (hasCode(error, "ClaimLost") || hasCode(error, "OffsetConflict")) this.emit({ type: "refused", detail: name });
    // A dead job's error quotes its handler, and so perhaps its payload.
    const shown = hasCode(error, "JobDead") ? new QuaystoreError("JobDead", "the awaited job went dead") : error;
    this.emit({
      type: "operation",
      name,
      duration: monotonic() - since,
      ...(shown instanceof Error && { error: shown }),
    });
  }

  /** Reports a failure that background work backs off from and survives. */
  survived(detail: string, error: unknown): void {
    if (this.isObserved) this.emit({ type: "error", detail, error: error as Error });
    else console.error(`quaystore: ${detail} failed and will be tried again:`, error);
  }

  refuseIfClosed(): void {
    if (this.isClosed) throw closed();
  }

  end(): void {
    this.isClosed = true;
    if (this.clock instanceof ManualClock) this.clock.watchers.delete(this.#wakeAll);
    for (const end of this.feeds) end();
    this.#suspectTurn?.free();
    this.#suspectTurn = undefined;
    // Whoever still waits looks again, and finds the store closed.
    this.#wakeAll();
  }
}

/** The call that it reports has committed, and must not seem to have failed. */
function hookFailed(error: unknown): void {
  console.error("quaystore: onEvent threw:", error);
}
