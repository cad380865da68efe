// The port of a store whose database is on this thread.

import { pollInterval } from "../../generated/quaystore.js";
import { hasCode, invalid, QuaystoreError, transactionEnded } from "../../runtime/errors.js";
import type { StoreEvent } from "../../runtime/events.js";
import { EVERYTHING, type Reply, type Request } from "../../runtime/request.js";
import type { StoreState } from "../../runtime/store-state.js";
import { after, block, monotonic, nextTask, sleep } from "../../runtime/wait.js";
import type { Port, StorePort } from "../port.js";
import type { Engine, Hooks } from "./engine.js";
import { joinedBy, notJoined, ONLY_READING, refuseToBegin } from "./joining.js";

/** SQLite's own handler backs off so far that whoever has waited longest is the least likely to win. */
const busyPause = (): number => 0.1 + Math.random() * 1.4;

/** The events that stay true if their transaction rolls back. */
const HOLDS_EITHER_WAY = ["refused", "eventsMissed", "warning"];

export class LocalPort implements StorePort<false> {
  readonly state: StoreState;
  readonly isRemote = false;
  readonly holder: string | undefined;
  onChange = (_request: Request): void => {};
  backUp?: (path: string) => Promise<void>;
  readonly #engine: Engine;
  /** The events of each of our open transactions, the outermost first. */
  readonly #open: StoreEvent[][] = [];
  #isInsideForeign = false;
  #stepsOfUpkeep = 0;
  #version: string | undefined;
  #changedAt = Number.NEGATIVE_INFINITY;
  #stopWatching: (() => void) | undefined;

  constructor(state: StoreState, engine: Engine) {
    this.state = state;
    this.#engine = engine;
    this.holder = engine.driver.ownsFile ? "owner" : undefined;
    if (engine.driver.isWatched) state.hub.onWanted = () => this.#watch();
  }

  get isProvisional(): boolean {
    if (this.state.settings.joinsExplicitly) return false;
    return this.#open.length > 0 ? this.#isInsideForeign : this.#engine.driver.inTransaction();
  }

  /** Whether somebody else's transaction is open, which only a call that is made `within` it may join. */
  get #isShutOut(): boolean {
    return this.state.settings.joinsExplicitly && this.#open.length === 0 && this.#engine.driver.inTransaction();
  }

  into(connection: unknown): Port<false> | undefined {
    return joinedBy(connection, this.#engine, this.state, (build, read) => this.#call(build, read));
  }

  call<T, Output = T>(build: () => Request, read?: (output: Output) => T): T {
    return this.#call(build, read, this.#isShutOut ? ONLY_READING : undefined);
  }

  #call<T, Output = T>(build: () => Request, read?: (output: Output) => T, hooks?: Hooks): T {
    const request = build();
    if (request.own && this.state.settings.joinsExplicitly) refuseToBegin(request.own.sql);
    const since = monotonic();
    let output: unknown;
    try {
      let progress: string | undefined;
      do {
        // A script that met a lock half way cannot be run again.
        const reply = this.patiently(
          () => this.#perform(request, progress, hooks),
          () => !request.own?.isScript,
        );
        output = reply[0];
        progress = reply[3]?.progress ?? undefined;
      } while (progress !== undefined);
    } catch (error) {
      this.state.timed(request.method, since, error);
      throw error;
    }
    this.state.timed(request.method, since);
    return read ? read(output as Output) : (output as T);
  }

  whenFree(signal?: AbortSignal, giveUpAt = Number.POSITIVE_INFINITY): Promise<void> | undefined {
    const wait = async (): Promise<void> => {
      for (let pause = 1; this.#engine.driver.inTransaction(); pause = Math.min(2 * pause, 25)) {
        if (monotonic() >= giveUpAt)
          throw new QuaystoreError("Timeout", "a transaction is still open on the connection");
        await sleep(pause, signal);
        signal?.throwIfAborted();
      }
    };
    return this.#engine.driver.inTransaction() ? wait() : undefined;
  }

  async background<Output>(request: Request, signal?: AbortSignal, giveUpAt?: number): Promise<Output> {
    let progress: string | undefined;
    for (;;) {
      const reply = await this.#backgroundStep(request, progress, signal, giveUpAt);
      progress = reply[3]?.progress ?? undefined;
      if (progress === undefined) return reply[0] as Output;
      await nextTask();
      signal?.throwIfAborted();
    }
  }

  async #backgroundStep(request: Request, progress?: string, signal?: AbortSignal, giveUpAt?: number): Promise<Reply> {
    // Another may have begun by the time a wait has been resumed from.
    while (this.#engine.driver.inTransaction()) await this.whenFree(signal, giveUpAt);
    const since = monotonic();
    for (let waited = false; ; waited = true) {
      try {
        const reply = this.#perform(request, progress);
        if (waited) this.state.emit({ type: "busy", duration: monotonic() - since });
        this.state.timed(request.method, since);
        return reply;
      } catch (error) {
        if (!this.#mayRetry(error, since)) {
          this.state.timed(request.method, since, error);
          throw error;
        }
      }
      await sleep(busyPause(), signal);
      signal?.throwIfAborted();
      if (this.#engine.driver.inTransaction()) return this.#backgroundStep(request, progress, signal, giveUpAt);
    }
  }

  /** Tries `attempt` until another connection's lock is free or the lock timeout is up. */
  patiently<T>(attempt: () => T, isRepeatable = (): boolean => true): T {
    const since = monotonic();
    for (let waited = false; ; waited = true) {
      // Inside a transaction waiting cannot help: its snapshot is stale, or the holder is waiting for us.
      const standsAlone = !this.#engine.driver.inTransaction();
      try {
        const result = attempt();
        if (waited) this.state.emit({ type: "busy", duration: monotonic() - since });
        return result;
      } catch (error) {
        if (!standsAlone || !isRepeatable() || !this.#mayRetry(error, since)) throw error;
      }
      block(busyPause());
    }
  }

  #mayRetry(error: unknown, since: number): boolean {
    return (
      hasCode(error, "Busy") && this.#engine.driver.isWatched && monotonic() - since < this.state.settings.lockTimeout
    );
  }

  #perform(request: Request, progress?: string, hooks?: Hooks): Reply {
    this.#refuseIfRolledBack();
    const reply = this.#engine.perform(request, this.state.caller(progress), hooks);
    const [, wakes, events, cutShort] = reply;
    // Waiters look only once no transaction is open, so they can be woken before the commit.
    for (const topic of wakes) this.state.hub.wake(topic);
    this.#report(events);
    this.onChange(request);
    if (cutShort && this.#engine.driver.isWatched) this.#pauseAfterStep();
    return reply;
  }

  /** SQLite keeps no queue for its write lock, so the next step would win it again and again. */
  #pauseAfterStep(): void {
    const { shared, stepsBetweenCatchUps, catchUpWal, stepPause } = this.state.settings;
    try {
      if (shared && ++this.#stepsOfUpkeep % stepsBetweenCatchUps === 0) this.#engine.driver.script(catchUpWal);
    } catch {
      // A later one does its work.
    }
    block(stepPause);
  }

  #refuseIfRolledBack(): void {
    if (this.#open.length > 0 && !this.#engine.driver.inTransaction()) throw transactionEnded();
  }

  /** We never learn whether somebody else's transaction commits, so only what holds either way is reported. */
  #report(events: StoreEvent[]): void {
    if (events.length === 0) return;
    const innermost = this.#open.at(-1);
    const isUncertain = this.#engine.driver.inTransaction();
    for (const event of events) {
      if (!isUncertain || HOLDS_EITHER_WAY.includes(event.type)) this.state.report(event);
      else innermost?.push(event);
    }
  }

  transaction<T>(body: (port: Port<false>) => T | Promise<T>): T {
    this.#refuseIfRolledBack();
    if (this.#isShutOut) throw notJoined();
    const events: StoreEvent[] = [];
    const since = monotonic();
    let began = false;
    let detail = "rolledBack";
    if (this.#open.length === 0) this.#isInsideForeign = this.#engine.driver.inTransaction();
    const call: Port<false>["call"] = (build, read) => {
      if (!this.#open.includes(events)) throw transactionEnded();
      return this.call(build, read);
    };
    const run = (): T => {
      began = true;
      this.#open.push(events);
      try {
        const port: Port<false> = { state: this.state, isRemote: false, isProvisional: this.isProvisional, call };
        return refusingPromises(body(port));
      } finally {
        this.#open.pop();
      }
    };
    try {
      const result = this.patiently(
        () => this.#engine.driver.atomically(run),
        () => !began,
      );
      detail = "committed";
      this.#report(events);
      return result;
    } finally {
      if (this.#open.length === 0) this.state.emit({ type: "transaction", duration: monotonic() - since, detail });
    }
  }

  /** `data_version` tells of other connections, and `total_changes` of SQL that went past us on this one. */
  #watch(): void {
    this.#stopWatching ??= after(
      this.state.settings.pollInterval ?? pollInterval(monotonic() - this.#changedAt),
      () => {
        this.#stopWatching = undefined;
        if (!this.state.hub.isWanted) return;
        try {
          this.#poll();
        } catch {
          // The waiters' own safety polls will meet the same failure, and report it.
        }
        this.#watch();
      },
      true,
    );
  }

  #poll(): void {
    const driver = this.#engine.driver;
    if (driver.inTransaction()) return;
    const version = `${driver.query("PRAGMA data_version", [])[0]?.data_version} ${this.#engine.totalChanges()}`;
    if (version === this.#version) return;
    if (this.#version !== undefined) this.#changedAt = monotonic();
    this.state.hub.wake(EVERYTHING);
    this.#version = version;
  }

  close(): void {
    this.state.hub.onWanted = () => {};
    this.#stopWatching?.();
    this.#engine.close();
  }
}

function refusingPromises<T>(result: T | Promise<T>): T {
  if (typeof (result as Promise<T> | undefined)?.then !== "function") return result as T;
  // Its later calls fail as `Closed`, and the error below is the one that explains.
  if (result instanceof Promise) result.catch(() => {});
  throw invalid("a transaction's body must not be async; do the waiting before or after it");
}
