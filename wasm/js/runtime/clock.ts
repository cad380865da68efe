import { recogniseCopies } from "./copies.js";
import { invalid } from "./errors.js";

/** A source of the time, in epoch milliseconds. */
export interface Clock {
  /** The time now. */
  now(): number;
}

/** A clock that moves only when told to, so that tests of delays, retries and schedules never sleep. */
export class ManualClock implements Clock {
  #now: number;
  /** The sum of its moves forward, which waiters add to real time. @internal */
  advanced = 0;
  /** @internal */
  readonly watchers = new Set<() => void>();

  /** A clock that stands at `start`: by default, the real time. */
  constructor(start: number | Date = Date.now()) {
    this.#now = storable(start instanceof Date ? start.getTime() : start);
  }

  /** The time it shows. */
  now(): number {
    return this.#now;
  }

  /** Moves it, backward too, and wakes the workers and runners of the stores that use it. */
  advance(ms: number): void {
    const before = this.#now;
    this.#now = storable(typeof ms === "number" ? before + ms : ms);
    this.advanced += Math.max(0, this.#now - before);
    for (const wake of this.watchers) wake();
  }

  /** Sets it, as `advance` would. */
  set(time: number | Date): void {
    this.advance(storable(time instanceof Date ? time.getTime() : time) - this.#now);
  }
}

recogniseCopies(ManualClock, "ManualClock");

/** @internal */
export function storable(time: unknown): number {
  if (typeof time !== "number" || Number.isNaN(time)) throw invalid("a clock's time must be a number of milliseconds");
  return Math.min(Math.max(Math.floor(time), 0), Number.MAX_SAFE_INTEGER);
}
