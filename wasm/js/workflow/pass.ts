// One pass over a run: it carries out the actions of the core's `Replay`, and tells it what happens.

import { CoreReplay, Verb } from "../generated/quaystore.js";
import type { StorePort } from "../ports/port.js";
import { describe, QuaystoreError } from "../runtime/errors.js";
import type { StoreEvent } from "../runtime/events.js";
import type { QueueId } from "../runtime/queue-id.js";
import { after, deferredInThisContext, nextTask, onAbort } from "../runtime/wait.js";
import { ClaimedJob, type Job } from "../worker/job.js";
import type { Lane } from "./lane.js";
import { enclosingStep, followsAwaits } from "./nesting.js";

/** What the core has a call do. */
export type Order =
  | { type: "runBody"; call: number; attempt: number; idempotencyKey: string }
  | { type: "give"; call: number; value: string }
  | { type: "throw"; call: number; message: string };

/** A run as it was loaded. Its input and version are JSON text. */
export interface Begin {
  type: "begin";
  id: string;
  input: string;
  version: string | null;
}

/** The core's `Action`. */
type Action =
  | Order
  | Begin
  | { type: "timeOut"; call: number; message: string }
  | { type: "send"; call: number | null; write: unknown; isShareable: boolean }
  | { type: "abort" }
  | { type: "report"; event: StoreEvent }
  | { type: "end"; verb: keyof typeof Verb | null };

/** What all the passes of one worker have in common. @internal */
export interface PassHost {
  port: StorePort<boolean>;
  queue: QueueId;
  lane: Lane;
  isStopping(): boolean;
  /** Calls the workflow's function. */
  begin(pass: Pass, run: Begin): void;
}

/** No wake has this topic, so its waiters hear only of those for everything, such as a manual clock's move. */
const CLOCK = "clock";

/** @internal */
export class Pass {
  readonly host: PassHost;
  /** What signals each running body. */
  readonly bodies = new Map<number, (reason: unknown) => void>();
  readonly #job: Job<unknown, boolean>;
  readonly #signal: AbortSignal;
  readonly #replay: CoreReplay;
  readonly #mailboxes = new Map<number, (order: Order) => void>();
  /** Actions are carried out in the worker's context, and never in that of a body. */
  readonly #queueStep = deferredInThisContext(() => this.#step());
  #end = (): void => {};
  #isOver = false;
  #hasSuspended = false;
  #failure: { error: unknown } | undefined;
  #isSeeingIfIdle = false;
  #stopTimer: (() => void) | undefined;

  constructor(host: PassHost, job: Job<unknown, boolean>, signal: AbortSignal) {
    this.host = host;
    this.#job = job;
    this.#signal = signal;
    const { attempts, priority, backoffBase: backoffBaseMs, backoffMax: backoffMaxMs } = job;
    const ofJob = { claim: ClaimedJob.claim(job), attempts, priority, backoffBaseMs, backoffMaxMs };
    const pass = JSON.stringify({ queue: host.queue.storedName, seesNestedCalls: followsAwaits(), ...ofJob });
    this.#replay = new CoreReplay(pass, host.port.state.settings.maxPayloadBytes, this.now());
  }

  /** Resolves once the pass is over. It rejects if a write has failed for good, so that the worker retries the job. */
  async run(): Promise<void> {
    const forgetSignal = onAbort(this.#signal, () => {
      this.tell((replay) => replay.windDown(true));
      this.#abortBodies(this.#signal.reason);
    });
    await new Promise<void>((resolve) => {
      this.#end = resolve;
      this.#queueStep();
    });
    forgetSignal();
    if (this.#failure) throw this.#failure.error;
  }

  now(): number {
    return this.host.port.state.elapsed();
  }

  /** Tells the core some news, and has a step follow. Once the pass is over it does nothing. */
  tell<T>(news: (replay: CoreReplay) => T): T | undefined {
    if (this.#isOver) return undefined;
    this.#queueStep();
    return news(this.#replay);
  }

  /** Makes a durable call, and gives its number unless it is a mistake. `encode` gives its arguments and its inputs. */
  call(method: string, name: unknown, encode: () => [args: string, inputs?: string]): number | undefined {
    if (this.#hasSuspended) this.#warnOfLateCall(describe(name));
    return this.tell((replay) => {
      const text = describe(name);
      try {
        if (typeof name !== "string" || !name.isWellFormed()) throw new Error("its first argument must be its name");
        const outer = enclosingStep(this);
        if (outer !== undefined) return void replay.nestedCall(text, outer);
        const [args, inputs = ""] = encode();
        return replay.call(method, text, args, inputs);
      } catch (error) {
        return void replay.mistake(text, describe(error));
      }
    });
  }

  /** Resolves with what a call is to do next. For a mistake, and once the run has suspended, it never does. */
  nextOrder(call: number | undefined): Promise<Order> {
    return new Promise((resolve) => {
      if (call !== undefined) this.#mailboxes.set(call, resolve);
    });
  }

  /** Signals a body that is about to run, if the others have been. */
  signalIfGivenUp(signalBody: (reason: unknown) => void): void {
    if (this.#signal.aborted) signalBody(this.#signal.reason);
  }

  #warnOfLateCall(call: string): void {
    this.#hasSuspended = false;
    const detail = `the call ${JSON.stringify(call)} came after its run had suspended, and was not made; await nothing but calls on the run, and do all else in a step`;
    this.host.port.state.report({ type: "warning", name: this.host.queue.storedName, id: this.#job.id, detail });
  }

  #step(): void {
    if (this.#isOver) return;
    if (this.host.isStopping()) this.#replay.windDown(false);
    const now = this.now();
    const actions: Action[] = JSON.parse(this.#replay.next(now));
    for (const action of actions) this.#carryOut(action);
    this.#stopTimer?.();
    this.#stopTimer = undefined;
    if (this.#isOver) return;
    this.#stepAt(this.#replay.againAt(), now);
    const mark = this.#replay.idleMark();
    if (mark !== undefined && !this.#isSeeingIfIdle) void this.#seeIfIdle(mark);
  }

  /** By the next turn of the event loop, the function has gone as far as promises that are settled can take it. */
  async #seeIfIdle(mark: number): Promise<void> {
    this.#isSeeingIfIdle = true;
    await nextTask();
    this.#isSeeingIfIdle = false;
    this.tell((replay) => replay.wasIdle(mark));
  }

  #stepAt(at: number | undefined, now: number): void {
    if (at === undefined) return;
    const cancel = after(at - now, this.#queueStep);
    const unsubscribe = this.host.port.state.hub.subscribe(CLOCK, this.#queueStep);
    this.#stopTimer = () => {
      cancel();
      unsubscribe();
    };
  }

  #carryOut(action: Action): void {
    switch (action.type) {
      case "begin":
        this.host.begin(this, action);
        break;
      case "timeOut":
        this.bodies.get(action.call)?.(new QuaystoreError("Timeout", action.message));
        this.bodies.delete(action.call);
        break;
      case "send":
        void this.#send(action.call ?? undefined, action.write, action.isShareable);
        break;
      case "abort":
        this.#abortBodies(new QuaystoreError("ClaimLost", "the run was cancelled or taken over"));
        break;
      case "report":
        this.host.port.state.report(action.event);
        break;
      case "end":
        if (!this.#failure) ClaimedJob.noteEnded(this.#job, action.verb === null ? undefined : Verb[action.verb]);
        this.#isOver = true;
        this.#hasSuspended = action.verb === "Release" && !this.host.isStopping();
        this.#replay.free();
        this.#end();
        break;
      default:
        this.#mailboxes.get(action.call)?.(action);
        this.#mailboxes.delete(action.call);
    }
  }

  async #send(call: number | undefined, write: unknown, isShareable: boolean): Promise<void> {
    const sentAt = this.now();
    try {
      const reply = await this.host.lane.send(write, isShareable, this.#signal);
      this.tell((replay) => replay.answered(call, JSON.stringify(reply), sentAt));
    } catch (error) {
      this.#failure ??= { error };
      this.tell((replay) => replay.abort());
    }
  }

  #abortBodies(reason: unknown): void {
    for (const signalBody of this.bodies.values()) signalBody(reason);
  }
}
