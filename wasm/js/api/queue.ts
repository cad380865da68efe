import type { Answer, Port, StorePort } from "../ports/port.js";
import { type DriverTransaction, nothing, Transaction } from "../ports/transaction.js";
import { argsText, callable, listOf, payloadLines, payloadText, withMetaText } from "../runtime/encode.js";
import { invalid } from "../runtime/errors.js";
import type { EnqueueOptions, QueueSettings } from "../runtime/options.js";
import { type QueueId, queueId } from "../runtime/queue-id.js";
import type { Request } from "../runtime/request.js";
import { breathe } from "../runtime/wait.js";
import type { BatchHandler, WorkBatchOptions } from "../worker/bundle.js";
import {
  type Claim,
  ClaimedJob,
  type Handler,
  type Job,
  type JobInfo,
  type JobRow,
  type JobState,
  jobInfo,
  type WorkOptions,
} from "../worker/job.js";
import { runOnce } from "../worker/run-once.js";
import { Worker } from "../worker/worker.js";
import {
  type JobFilter,
  type JobPage,
  jobPage,
  type Matched,
  type RescheduleOptions,
  type SearchOptions,
  withEveryValue,
} from "./search.js";
import type { MinuteTotals } from "./stats.js";
import { waitFor } from "./wait-for.js";

/** What can be done with a queue inside a transaction too. */
export class QueueWithin<T = unknown, Remote extends boolean = false> {
  /** The queue's name. */
  readonly name: string;
  readonly #port: Port<Remote>;
  readonly #id: QueueId;

  /** @internal */
  constructor(port: Port<Remote>, name: string, id: QueueId) {
    this.#port = port;
    this.name = name;
    this.#id = id;
  }

  /** The id of a queue that is named, or given by a handle of the store that has `port`. @internal */
  static idOf(queue: unknown, port: Port<boolean>): QueueId {
    if (typeof queue === "string") return queueId(queue, false, undefined);
    if (typeof queue === "object" && queue !== null && #id in queue && queue.#port.state === port.state)
      return queue.#id;
    throw invalid("queue must be a queue's name, or a handle from this store");
  }

  /** Adds a job, and gives its id. */
  enqueue(payload: T, options?: EnqueueOptions): Answer<number, Remote> {
    const text = (): string => payloadText(payload, this.#port.state.settings.maxPayloadBytes, this.#id.schema);
    const args = (): object | undefined => (options === undefined ? undefined : { options: withMetaText(options) });
    return this.#port.call(
      () => request(this.#id, "enqueue", args(), text()),
      ([id]: [number]) => id,
    );
  }

  /** Adds jobs, all or none, and gives their ids in order. `options` may be a function that gives each job its own. */
  enqueueMany(
    payloads: Iterable<T>,
    options?: EnqueueOptions | ((payload: T, index: number) => EnqueueOptions | undefined),
  ): Answer<number[], Remote> {
    return this.#port.call(() => {
      const all = listOf("payloads", payloads);
      const args =
        typeof options === "function"
          ? { each: all.map((payload, index) => withMetaText(options(payload, index))) }
          : { options: withMetaText(options) };
      const text = payloadLines(all, this.#port.state.settings.maxPayloadBytes, this.#id.schema);
      return request(this.#id, "enqueue", args, text);
    });
  }

  /** Reads a live or dead job. */
  get(id: number): Answer<JobInfo<T> | null, Remote> {
    return this.#port.call(
      () => request(this.#id, "get", { id }),
      (row: JobRow | null) => row && jobInfo<T>(row),
    );
  }

  /** Reads a page of jobs in order of id: those in `state`, with ids above `after`, up to `limit` (default 100). */
  list(options?: { state?: JobState; after?: number; limit?: number }): Answer<JobInfo<T>[], Remote> {
    return this.#port.call(
      () => request(this.#id, "list", { options }),
      (rows: JobRow[]) => rows.map(jobInfo<T>),
    );
  }

  /**
   * Reads the next jobs that match, newest first. One call looks at a bounded number of jobs, so a page may be short or
   * empty, and yet not the last: go on for as long as it has a cursor.
   */
  search(options?: SearchOptions): Answer<JobPage<T>, Remote> {
    return this.#port.call(() => request(this.#id, "search", { options }), jobPage<T>);
  }

  /** Ends the delay or backoff of these jobs. Gives the ids of those that are pending and have not expired. */
  runNow(ids: Iterable<number>): Answer<number[], Remote> {
    return this.#port.call(() => request(this.#id, "runNow", { ids: listOf("ids", ids) }));
  }

  /** Gives these jobs another ready time or priority. Gives the ids of those that are pending and have not expired. */
  reschedule(ids: Iterable<number>, options: RescheduleOptions): Answer<number[], Remote> {
    return this.#port.call(() => request(this.#id, "reschedule", { ids: listOf("ids", ids), options }));
  }

  /** Deletes a pending or processing job, whoever holds it. Gives whether there was one. */
  cancel(id: number): Answer<boolean, Remote> {
    return this.#port.call(() => request(this.#id, "cancel", { id }));
  }

  /** Deletes the jobs in a state, all or those with `ids`, and gives how many. */
  purge(state: JobState, ids?: Iterable<number>): Answer<number, Remote> {
    return this.#port.call(() => request(this.#id, "purge", { state, ids: chosen(ids) }));
  }

  /** Returns dead jobs, all or those with `ids`, to pending with a fresh budget and no expiry. Gives the ids it revived. */
  redrive(ids?: Iterable<number>): Answer<number[], Remote> {
    return this.#port.call(() => request(this.#id, "redrive", { ids: chosen(ids) }));
  }
}

/** Only leaving them out means all: a `null` may be a lookup that found nothing. */
function chosen(ids: Iterable<number> | undefined): number[] | undefined {
  return ids === undefined ? ids : listOf("ids", ids);
}

function request(id: QueueId, method: string, args?: object, text?: string): Request {
  return { method: `queue.${method}`, subject: id.subject, args: argsText(args), text };
}

/**
 * A handle on one queue or outbox, whose payloads are `T`. With a `payloadSchema` they are enqueued and stored as
 * `Input`, and claimed as `T`. Durations are milliseconds.
 */
export class Queue<T = unknown, Remote extends boolean = false, Input = T> extends QueueWithin<Input, Remote> {
  readonly #port: StorePort<Remote>;
  readonly #id: QueueId;

  /** @internal */
  constructor(port: StorePort<Remote>, name: string, id: QueueId) {
    super(port, name, id);
    this.#port = port;
    this.#id = id;
  }

  /** The same queue, with its calls inside `tx`. */
  within(tx: Transaction<Remote> | DriverTransaction): QueueWithin<Input, Remote> {
    return new QueueWithin(Transaction.portOf(tx, this.#port), this.name, this.#id);
  }

  /** Claims up to `count` ready jobs, at most 10,000. `work` does this, and the settling, for you. */
  claim(count: number, options?: { worker?: string }): Answer<Job<T, Remote>[], Remote> {
    return this.#port.call(() => request(this.#id, "claim", { count, options }), this.#jobs);
  }

  /** Claims the next job, if there is one. */
  claimOne(options?: { worker?: string }): Answer<Job<T, Remote> | null, Remote> {
    const first = (claimed: [JobRow, Claim][]): Job<T, Remote> | null => this.#jobs(claimed)[0] ?? null;
    return this.#port.call(() => request(this.#id, "claim", { count: 1, options }), first);
  }

  readonly #jobs = (claimed: [JobRow, Claim][]): Job<T, Remote>[] =>
    claimed.map(([row, claim]) => ClaimedJob.of(this.#port, this.#id, row, claim));

  /** Acks jobs in one commit, and gives how many of their claims were still valid. */
  ackMany(jobs: Iterable<Job<T, Remote>>): Answer<number, Remote> {
    const { subject, storedName } = this.#id;
    const isOfQueue = (other: string): boolean => other === subject || JSON.parse(other).name === storedName;
    return ClaimedJob.ackMany(this.#port, subject, jobs, isOfQueue);
  }

  /**
   * Runs `handler` on each job until stopped. Returning acks the job, with the value as its result. Throwing retries
   * it, and a `PermanentError` makes it dead. A handler may also settle the job itself.
   */
  work(handler: Handler<T, Remote>, options?: WorkOptions<T>): Worker {
    const checked = callable("the handler", handler) as Handler<unknown, boolean>;
    return new Worker(this.#port, this.#id, { method: "work", handler: checked }, options);
  }

  /**
   * Runs `handler` on many jobs at once until stopped. It may settle single jobs itself. Returning acks the rest.
   * Throwing retries them, and a `PermanentError` makes them dead.
   */
  workBatch(handler: BatchHandler<T, Remote>, options?: WorkBatchOptions<T>): Worker {
    const checked = callable("the handler", handler) as BatchHandler<unknown, boolean>;
    return new Worker(this.#port, this.#id, { method: "workBatch", handler: checked }, options);
  }

  /** Claims one job and runs `handler` on it as a worker would. Gives whether there was a job. */
  async runOnce(handler: Handler<T, Remote>): Promise<boolean> {
    callable("the handler", handler);
    const unreserve = this.#port.reserveForRenewals?.();
    try {
      const [claimed] = await this.#port.background<[JobRow, Claim][]>(request(this.#id, "claim", { count: 1 }));
      if (claimed) await runOnce(this.#port, this.#id, claimed, handler);
      await breathe();
      return claimed !== undefined;
    } finally {
      unreserve?.();
    }
  }

  /** Counts the next jobs that match. Go on for as long as it gives a cursor. */
  countWhere(filter: JobFilter): Answer<Matched, Remote> {
    return this.#actOn("countWhere", filter);
  }

  /** Redrives the next dead jobs that match. Go on for as long as it gives a cursor. */
  redriveWhere(filter: JobFilter): Answer<Matched, Remote> {
    return this.#actOn("redriveWhere", filter);
  }

  /** Cancels the next pending or processing jobs that match. Go on for as long as it gives a cursor. */
  cancelWhere(filter: JobFilter): Answer<Matched, Remote> {
    return this.#actOn("cancelWhere", filter);
  }

  /** Deletes the next jobs that match, dead ones and those in the history too. Go on for as long as it gives a cursor. */
  purgeWhere(filter: JobFilter): Answer<Matched, Remote> {
    return this.#actOn("purgeWhere", filter);
  }

  /** Ends the delay or backoff of the next pending jobs that match. Go on for as long as it gives a cursor. */
  runNowWhere(filter: JobFilter): Answer<Matched, Remote> {
    return this.#actOn("runNowWhere", filter);
  }

  /** Reschedules the next pending jobs that match. Go on for as long as it gives a cursor. */
  rescheduleWhere(filter: JobFilter, options: RescheduleOptions): Answer<Matched, Remote> {
    return this.#actOn("rescheduleWhere", filter, options);
  }

  #actOn(method: string, filter: JobFilter, options?: RescheduleOptions): Answer<Matched, Remote> {
    return this.#port.call(() => request(this.#id, method, { filter: withEveryValue(filter), options }));
  }

  /** Makes expired jobs dead, and deletes dead jobs and results past their time. Gives how many expired. Workers do this. */
  sweep(): Answer<number, Remote> {
    return this.#port.call(() => request(this.#id, "sweep"));
  }

  /** Changes the queue's stored settings. What you do not mention stays as it is. */
  configure(settings: QueueSettings): Answer<void, Remote> {
    return this.#port.call(() => request(this.#id, "configure", { options: settings }), nothing);
  }

  /**
   * What its workers did in each minute of the last day, or `since` a time, oldest first. Minutes in which they did
   * nothing are left out.
   */
  totalsByMinute(options?: { since?: number | Date }): Answer<MinuteTotals[], Remote> {
    return this.#port.call(() => request(this.#id, "totalsByMinute", { options }));
  }

  /** Stops claims in every process, for good or `until` a time. Enqueues go on. */
  pause(options?: { until?: number | Date }): Answer<void, Remote> {
    return this.#port.call(() => request(this.#id, "pause", { options }), nothing);
  }

  /** Ends a pause. */
  resume(): Answer<void, Remote> {
    return this.#port.call(() => request(this.#id, "resume"), nothing);
  }

  /**
   * Waits for a job to be acked, in any process, and gives its result. It rejects with `JobDead`, `JobGone` or
   * `Timeout`, or with `InvalidArgument` if the job has no `resultTtl`. It goes on through an outage of the database.
   */
  async waitFor<Result = unknown>(id: number, options?: { timeout?: number; signal?: AbortSignal }): Promise<Result> {
    return JSON.parse(await waitFor(this.#port, this.#id, id, options));
  }
}
