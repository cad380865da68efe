import { afterFailures } from "../generated/quaystore.js";
import type { Port, StorePort } from "../ports/port.js";
import { argsText, nameText, payloadText, record, withPayload } from "../runtime/encode.js";
import { invalid } from "../runtime/errors.js";
import { Waiter } from "../runtime/hub.js";
import type { Request } from "../runtime/request.js";
import { sleep } from "../runtime/wait.js";
import { idOfWorkflow, type WorkflowOf } from "../workflow/run.js";
import { type Queue, QueueWithin } from "./queue.js";

/** What a schedule is to do. */
export interface ScheduleOptions<T = unknown, Remote extends boolean = false, Output = T> {
  /** `@every <n><s|m|h|d>`, or cron with 5 or 6 fields. */
  spec: string;
  /** Where its jobs go. A handle's options are stamped on them. */
  queue: Queue<Output, Remote, T> | string;
  /** Each job's payload. Default `null`. */
  payload?: T;
  /** The IANA zone that cron is read in. Default UTC. */
  timeZone?: string;
  /** After downtime, fire each boundary up to 64 (the default), only the latest, or only those under a minute old. */
  missed?: "all" | "once" | "skip";
  /** Its jobs' priority. */
  priority?: number;
  /** Its jobs' attempt budget. */
  maxAttempts?: number;
  /** How long after it fires each job expires. */
  expiresIn?: number;
  /** Its jobs' key. */
  key?: string;
  /** Its jobs' dedupe key. While a job with it is pending or processing, a boundary makes no other. */
  dedupeKey?: string;
  /** A schedule has a queue or a workflow, and not both. */
  workflow?: never;
}

/** What a schedule is to do, if each boundary starts a run. Its `payload` is their input. */
export interface WorkflowScheduleOptions<Input = unknown>
  extends Omit<ScheduleOptions<Input>, "queue" | "workflow" | "maxAttempts" | "expiresIn"> {
  /** The runs' workflow. The handle's options are stamped on them. */
  workflow: WorkflowOf<Input, unknown>;
  /** A schedule has a queue or a workflow, and not both. */
  queue?: never;
  /** A run has no attempt budget. Each of its steps has its own. */
  maxAttempts?: never;
  /** A run does not expire. */
  expiresIn?: never;
}

/** A schedule as it was when read. */
export interface Schedule<T = unknown> {
  /** Its name. */
  readonly name: string;
  /** Its spec. */
  readonly spec: string;
  /** The zone that its spec is read in. */
  readonly timeZone: string;
  /** What it does after downtime. */
  readonly missed: "all" | "once" | "skip";
  /** Whether it is paused. */
  readonly paused: boolean;
  /** Its next boundary. */
  readonly nextAt: number;
  /** The name of the queue, outbox or workflow that its jobs go to. */
  readonly queue: string;
  /** Whether that is an outbox. */
  readonly outbox: boolean;
  /** Whether it is a workflow. */
  readonly workflow: boolean;
  /** Its jobs' payload. */
  readonly payload: T;
  /** That payload's JSON text. */
  readonly payloadText: string;
  /** Its jobs' priority. */
  readonly priority: number;
  /** Its jobs' attempt budget, if it or its queue handle set one. */
  readonly maxAttempts: number | null;
  /** How long after it fires each job expires. */
  readonly expiresIn: number | null;
  /** Its jobs' key. */
  readonly key: string | null;
  /** Its jobs' dedupe key. */
  readonly dedupeKey: string | null;
  /** When it last fired, on time or by hand. */
  readonly lastFiredAt: number | null;
}

/** @internal */
export interface Ticked {
  fired: number;
  nextInMs: number | null;
}

/** @internal */
export const TICK: Request = { method: "store.tickSchedules" };

/** @internal */
export function scheduleRequest(method: string, name: string): Request {
  return { method: `schedule.${method}`, subject: nameText("schedule name", name) };
}

/** @internal */
export function registration<T, Remote extends boolean, Output>(
  port: Port<Remote>,
  name: string,
  given: ScheduleOptions<T, Remote, Output> | WorkflowScheduleOptions<T>,
): Request {
  const {
    queue,
    workflow,
    payload = null,
    ...options
  } = record(given) as { queue?: unknown; workflow?: object; payload?: unknown };
  if (queue !== undefined && workflow !== undefined)
    throw invalid("a schedule takes a queue or a workflow, and not both");
  const { subject, schema } = workflow ? idOfWorkflow(workflow, port.state) : QueueWithin.idOf(queue, port);
  const args = argsText({ queue: subject, options });
  const text = payloadText(payload, port.state.settings.maxPayloadBytes, schema);
  const request = { ...scheduleRequest("schedule", name), args, text };
  // An owner of version 0.1 would store it as a queue's, and fire jobs that are no runs.
  return workflow ? { ...request, forFirstProtocol: { method: "workflow.schedule" } } : request;
}

/** @internal */
export function scheduleInfo<T>(row: Omit<Schedule, "payload">): Schedule<T> {
  const { maxAttempts, key = null, dedupeKey = null, lastFiredAt = null, workflow = false } = row;
  const budget = maxAttempts === Number.MAX_SAFE_INTEGER ? Number.POSITIVE_INFINITY : maxAttempts;
  // A tab of version 0.1 leaves out the last four.
  return withPayload({ ...row, maxAttempts: budget, key, dedupeKey, lastFiredAt, workflow });
}

/** Fires schedules on time until it is stopped. */
export class ScheduleRunner implements AsyncDisposable {
  readonly #stopping = new AbortController();
  readonly #stopped: Promise<void>;

  /** @internal */
  constructor(port: StorePort<boolean>) {
    port.state.refuseIfClosed();
    port.state.runners.add(this);
    // An alarm fires them there, and a timer would keep the object from sleeping.
    const running = port.state.isAlarmDriven ? Promise.resolve() : this.#run(port, this.#stopping.signal);
    this.#stopped = running.then(() => void port.state.runners.delete(this));
  }

  async #run(port: StorePort<boolean>, signal: AbortSignal): Promise<void> {
    const { hub, settings } = port.state;
    const waiter = new Waiter(hub, "t", signal);
    for (let failures = 0; !signal.aborted && !port.state.isClosed; ) {
      try {
        const { nextInMs } = await port.background<Ticked>(TICK, signal);
        failures = 0;
        if (!signal.aborted) await waiter.wait(Math.min(nextInMs ?? settings.safetyPoll, settings.safetyPoll));
      } catch (error) {
        if (!signal.aborted) port.state.survived("tickSchedules", error);
        await sleep(afterFailures(++failures), signal);
      }
    }
    waiter.end();
  }

  /** Stops the runner. */
  stop(): Promise<void> {
    this.#stopping.abort();
    return this.#stopped;
  }

  /** Stops the runner. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
