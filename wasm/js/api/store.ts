import { checkName } from "../generated/quaystore.js";
import type { Answer, StorePort } from "../ports/port.js";
import { type DriverTransaction, Statements, Transaction } from "../ports/transaction.js";
import { BRIDGE, type Bridge } from "../runtime/bridge.js";
import { argsText, callable, nameText, pathText } from "../runtime/encode.js";
import { invalid } from "../runtime/errors.js";
import type { HandleOptions, Rate } from "../runtime/options.js";
import { checked } from "../runtime/options.js";
import { queueId } from "../runtime/queue-id.js";
import { monotonic } from "../runtime/wait.js";
import type { Alarm } from "./alarm.js";
import { bridgeOf } from "./dashboard-bridge.js";
import { NEXT_DUE, type RunDue, runDue } from "./due.js";
import { type Lock, type LockOptions, tryLock, type WithLockOptions, withLock } from "./lock.js";
import { type Listener, listen } from "./notify.js";
import { Queue } from "./queue.js";
import { type DetailsRow, type JobDetails, jobDetails } from "./record.js";
import {
  registration,
  type Schedule,
  type ScheduleOptions,
  ScheduleRunner,
  scheduleInfo,
  scheduleRequest,
  TICK,
  type Ticked,
  type WorkflowScheduleOptions,
} from "./schedule.js";
import type { QueueTotals, Stats, WorkerInfo } from "./stats.js";
import { Stream } from "./stream.js";
import { Workflow, type WorkflowOptions, workflowId } from "./workflow.js";

/** What a store can do inside a transaction of your driver or ORM. */
export type StoreWithin<Remote extends boolean = false> = Pick<Transaction<Remote>, "notify">;

/**
 * One database's queues, streams, locks and schedules. Calls are synchronous and only waiting is async, except on a
 * store from `connect()`, where each call gives a promise. Durations are milliseconds, and instants epoch milliseconds.
 */
export class Store<Remote extends boolean = false> extends Statements<Remote> implements AsyncDisposable {
  readonly #port: StorePort<Remote>;
  readonly #alarm: Alarm | undefined;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(port: StorePort<Remote>, alarm?: Alarm) {
    super(port);
    this.#port = port;
    this.#alarm = alarm;
  }

  /**
   * Runs `body` in a transaction, which commits if it returns and rolls back if it throws. Transactions nest, and any
   * call on the store joins the one that is open. Through `connect()` the body may be async, and only calls made
   * through `tx` join it.
   */
  transaction<T>(body: (tx: Transaction<Remote>) => Remote extends true ? T | Promise<T> : T): Answer<T, Remote> {
    return this.#port.transaction<T>((port) => {
      // By the time its promise could be refused, what follows its first `await` could not be stopped.
      if (!port.isRemote && Object.prototype.toString.call(body) === "[object AsyncFunction]")
        return Promise.resolve() as Promise<T>;
      return callable("the body", body)(new Transaction(port));
    });
  }

  /** Lets you notify when `tx` commits, where that is a transaction of your driver or ORM. */
  within(tx: Transaction<Remote> | DriverTransaction): StoreWithin<Remote> {
    const inside = new Statements(Transaction.portOf(tx, this.#port));
    return { notify: (channel, payload) => inside.notify(channel, payload) };
  }

  /** A handle on the queue `name`. Nothing needs registering. */
  queue<T = unknown, Input = T>(name: string, options?: HandleOptions<Input, T>): Queue<T, Remote, Input> {
    return new Queue(this.#port, name, queueId(name, false, options));
  }

  /** A handle on the outbox `name`: a queue apart from the others, with defaults that suit delivery to another system. */
  outbox<T = unknown, Input = T>(name: string, options?: HandleOptions<Input, T>): Queue<T, Remote, Input> {
    return new Queue(this.#port, name, queueId(name, true, options));
  }

  /** A handle on the workflow `name`, whose runs take an `Input` and give an `Output`. Nothing needs registering. */
  workflow<Input = unknown, Output = unknown>(
    name: string,
    options?: WorkflowOptions,
  ): Workflow<Input, Output, Remote> {
    return new Workflow(this.#port, name, workflowId(name, options));
  }

  /** A handle on the stream `name`. */
  stream<T = unknown>(name: string): Stream<T, Remote> {
    checkName("stream name", nameText("stream name", name));
    return new Stream(this.#port, name);
  }

  /** Listens on `channel` for what is committed from now on. */
  listen<T = unknown>(channel: string, options?: { signal?: AbortSignal }): Answer<Listener<T>, Remote> {
    return listen(this.#port, channel, options);
  }

  /** Takes the lock `name`, or gives `null` while another owner holds it. */
  tryLock(name: string, options: LockOptions): Answer<Lock<Remote> | null, Remote> {
    return tryLock(this.#port, name, options);
  }

  /** Waits for the lock `name`, runs `body` while renewing it, and releases it. The body's signal aborts if it is lost. */
  withLock<T>(
    name: string,
    options: WithLockOptions,
    body: (lock: Lock<Remote>, context: { readonly signal: AbortSignal }) => T | Promise<T>,
  ): Promise<T> {
    return withLock(this.#port, name, options, body);
  }

  /** Counts one use of the limiter `name`, over all processes. A refusal uses up nothing, and says when to ask again. */
  rateLimit(name: string, rate: Rate): Answer<{ allowed: boolean; retryAt: number | null }, Remote> {
    const request = () => ({
      method: "store.rateLimit",
      subject: nameText("limiter name", name),
      args: argsText({ options: rate }),
    });
    return this.#port.call(request, (retryAt: number | null) => ({ allowed: retryAt === null, retryAt }));
  }

  /**
   * Creates or updates a schedule. Registering again keeps a pause and, for the same spec and zone, the next fire time.
   * Nothing fires unless `runSchedules`, `tickSchedules` or `runDue` is called.
   */
  schedule<T, Output = T>(
    name: string,
    options: ScheduleOptions<T, Remote, Output> | WorkflowScheduleOptions<T>,
  ): Answer<Schedule<T>, Remote> {
    return this.#port.call(() => registration(this.#port, name, options), scheduleInfo<T>);
  }

  /** Every schedule, by name. */
  schedules(): Answer<Schedule[], Remote> {
    return this.#port.call(
      () => ({ method: "store.schedules" }),
      (rows: Schedule[]) => rows.map(scheduleInfo),
    );
  }

  /** Removes a schedule, and gives whether there was one. */
  unschedule(name: string): Answer<boolean, Remote> {
    return this.#port.call(() => scheduleRequest("unschedule", name));
  }

  /** Pauses a schedule, and gives whether there is one. */
  pauseSchedule(name: string): Answer<boolean, Remote> {
    return this.#port.call(() => scheduleRequest("pauseSchedule", name));
  }

  /** Resumes a schedule from its next boundary, and gives whether there is one. */
  resumeSchedule(name: string): Answer<boolean, Remote> {
    return this.#port.call(() => scheduleRequest("resumeSchedule", name));
  }

  /**
   * Enqueues a schedule's job now, even if it is paused, and leaves its next boundary as it is. Gives the job's id,
   * which is that of a live job with its dedupe key if there is one, or `null` if there is no such schedule. For a
   * workflow, `job(id)` then has the `runId`.
   */
  fireSchedule(name: string): Answer<number | null, Remote> {
    return this.#port.call(() => scheduleRequest("fireSchedule", name));
  }

  /** Fires what is due, and gives how many jobs it enqueued. */
  tickSchedules(): Answer<number, Remote> {
    return this.#port.call(
      () => TICK,
      ({ fired }: Ticked) => fired,
    );
  }

  /** Fires schedules on time until stopped. Run one in every process: each boundary fires once. */
  runSchedules(): ScheduleRunner {
    return new ScheduleRunner(this.#port);
  }

  /** When a job is next ready, a claim lapses or a schedule fires. The time may have passed. */
  nextDueAt(): Answer<number | null, Remote> {
    return this.#port.call(() => NEXT_DUE);
  }

  /**
   * Fires due schedules, and runs this store's workers until nothing is ready or `timeout` (default 30,000) is up.
   * Handlers that are still running then go on, and their jobs are settled.
   */
  runDue(options?: { timeout?: number; signal?: AbortSignal }): Promise<RunDue> {
    const run = (): Promise<RunDue> => runDue(this.#port, options);
    return this.#alarm ? this.#alarm.during(run) : run();
  }

  /**
   * Copies one snapshot of a SQLite database to a new file, your own tables included, while the store goes on working.
   * The copy gets its name only once it is whole, and nothing is overwritten. It is for Node, Deno and Bun.
   */
  async backup(path: string): Promise<void> {
    this.#port.state.refuseIfClosed();
    if (!this.#port.backUp) {
      throw invalid("backup() copies SQLite to a file, on Node, Deno and Bun; for Postgres, use pg_dump");
    }
    await this.#port.backUp(pathText(path));
  }

  /**
   * Reads all that is known of a job, in whichever queue it is. One that has been acked or cancelled is known only to a
   * queue with `history`.
   */
  job<T = unknown>(id: number): Answer<JobDetails<T> | null, Remote> {
    return this.#port.call(
      () => ({ method: "store.job", args: argsText({ id }) }),
      (row: DetailsRow | null) => row && jobDetails<T>(row),
    );
  }

  /**
   * The workers that are alive, in every process, by queue, and at most 10,000. One that vanishes is listed for up to
   * 90 s more.
   */
  workers(): Answer<WorkerInfo[], Remote> {
    return this.#port.call(() => ({ method: "store.workers" }));
  }

  /** What each queue's workers have done in all. The figures never fall, and may be a few seconds behind. */
  totals(): Answer<QueueTotals[], Remote> {
    return this.#port.call(() => ({ method: "store.totals" }));
  }

  /** Counts what is in the store. Its cost grows with the number of jobs. */
  stats(): Answer<Stats, Remote> {
    // A tab of version 0.1 knows of no workflows.
    return this.#port.call(
      () => ({ method: "store.stats" }),
      (stats: Stats) => ({ ...stats, workflows: stats.workflows ?? [] }),
    );
  }

  /**
   * Stops the store's workers as their `stop` does. It then signals the bodies of `withLock`, and gives them up to 5 s
   * of what is left of `timeout` to release their locks. Last, it ends its listeners, subscriptions and runners, and closes its
   * database unless that was attached. Later calls fail as `Closed`.
   */
  async close(options?: { timeout?: number }): Promise<void> {
    const { state } = this.#port;
    const stop = checked<{ timeout: number }>("stop", options);
    const by = monotonic() + stop.timeout;
    // A handler may start another worker while the first ones stop.
    do await Promise.all([...state.runners].map((runner) => runner.stop(stop)));
    while (state.runners.size > 0);
    state.isClosing = true;
    if (state.lockBodies.size > 0) {
      await Promise.all([...state.lockBodies].map((body) => body.stop({ timeout: Math.max(0, by - monotonic()) })));
      await Promise.all([...state.runners].map((runner) => runner.stop({ timeout: 1 })));
    }
    state.end();
    this.#closing ??= Promise.resolve(this.#port.close());
    await this.#closing;
  }

  /** @internal */
  [BRIDGE](): Bridge {
    return bridgeOf(this.#port);
  }

  /** Closes the store. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
