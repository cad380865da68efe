import { Settled, Verb } from "../generated/quaystore.js";
import type { Answer, Port, StorePort } from "../ports/port.js";
import { type DriverTransaction, Transaction } from "../ports/transaction.js";
import { argsText, jsonText, listOf, parsedOrNull, record, withPayload } from "../runtime/encode.js";
import { invalid } from "../runtime/errors.js";
import type { PayloadSchema } from "../runtime/payload-schema.js";
import type { QueueId } from "../runtime/queue-id.js";
import type { Request } from "../runtime/request.js";
import { ProgressWriter } from "./progress.js";
import { describeChain, stackOf } from "./thrown.js";

/** Where a job is in its life. An acked job is deleted. */
export type JobState = "pending" | "processing" | "dead";

/** A job as it was when read. Instants are epoch milliseconds. */
export interface JobInfo<T = unknown> {
  /** Its id, which is never reused. */
  readonly id: number;
  /** Its state. */
  readonly state: JobState;
  /** Its payload. */
  readonly payload: T;
  /** Its payload's JSON text, exactly as stored. */
  readonly payloadText: string;
  /** The meta that it was enqueued with. */
  readonly meta: Record<string, unknown> | null;
  /** How many claims count against its budget, the current one included. */
  readonly attempts: number;
  /** Its attempt budget. */
  readonly maxAttempts: number;
  /** Its priority. */
  readonly priority: number;
  /** The key that per-key controls go by. */
  readonly key: string | null;
  /** Its dedupe key. */
  readonly dedupeKey: string | null;
  /** When it was enqueued. */
  readonly enqueuedAt: number;
  /** When it is, or last was, ready. */
  readonly runAt: number;
  /** When it can no longer be claimed. */
  readonly expiresAt: number | null;
  /** The boundary of the schedule that enqueued it. */
  readonly scheduledFor: number | null;
  /** When it was last claimed. */
  readonly claimedAt: number | null;
  /** The deadline of its claim, while it is processing. */
  readonly claimExpiresAt: number | null;
  /** The fencing token of its latest claim, which rises with each. */
  readonly token: number;
  /** The name of the worker that last claimed it. */
  readonly worker: string | null;
  /** The error of its latest failure. */
  readonly lastError: string | null;
  /** When it went dead. */
  readonly diedAt: number | null;
  /** How long its claims last without a heartbeat. */
  readonly visibilityTimeout: number;
  /** The longest delay before its first retry. */
  readonly backoffBase: number;
  /** The longest delay before any of its retries. */
  readonly backoffMax: number;
  /** How long its result will be kept. */
  readonly resultTtl: number | null;
  /** How long it will be kept once dead. */
  readonly deadRetention: number | null;
}

/** A claimed job. Each method gives `false`, and changes nothing, if the claim is no longer valid. */
export interface Job<T = unknown, Remote extends boolean = false> extends JobInfo<T> {
  /** Marks the job done, which deletes it. If it has a `resultTtl`, `result` is kept for `waitFor`. */
  ack(result?: unknown): Answer<boolean, Remote>;
  /** Has the job run again after `delay`, or else a backoff. With no attempts left it goes dead. */
  retry(options?: { error?: unknown; delay?: number }): Answer<boolean, Remote>;
  /** Makes the job dead at once. */
  fail(error?: unknown): Answer<boolean, Remote>;
  /** Gives the job back, now or after `delay`, and refunds the attempt. */
  release(options?: { delay?: number }): Answer<boolean, Remote>;
  /** Sets the claim's deadline to now plus `ms`: by default, the job's visibility timeout. A worker does this for you. */
  heartbeat(ms?: number): Answer<boolean, Remote>;
  /**
   * Says how far along the job is, for `store.job`: any JSON of at most 4 KiB. Call it as often as you like. It is
   * written at most four times a second, and the last one always is. Between writes it gives the latest answer.
   */
  setProgress(progress: unknown): Answer<boolean, Remote>;
  /** The job inside `tx`. There a stale claim's `ack` throws `ClaimLost`, so that the job's effects happen exactly once. */
  within(tx: Transaction<Remote> | DriverTransaction): { ack(result?: unknown): Answer<void, Remote> };
  /**
   * Tells the worker that the handler acks this job by means of its own, such as the SQL API. The end of the claim then
   * gives no signal and no warning. If the handler returns and no such ack has committed, the job is retried.
   */
  settlesItself(): void;
}

/** A worker's options. */
export interface WorkOptions<T = unknown> {
  /** How many handlers run at once. Default 1. */
  concurrency?: number;
  /** With `false`, it claims only during `runDue()`. */
  autoStart?: boolean;
  /** A name for the jobs it claims to show. */
  worker?: string;
  /**
   * How long a handler may run. Then its signal aborts, the attempt fails, and its slot is free, whether or not it
   * stops. Whatever it does with the job after that is refused. By default there is no limit.
   */
  timeout?: number;
  /** The most jobs to claim before there are slots for them, up to the default of 1,000. With 0 there are none. */
  prefetch?: number;
  /**
   * Called for each attempt that fails, with what the handler threw. A timeout, a payload that does not decode and a
   * result that cannot be stored each come as a `QuaystoreError`. If the payload does not decode, reading `job.payload`
   * throws here too, so read `job.payloadText`.
   */
  onError?(error: unknown, job: JobInfo<T>): unknown;
}

/**
 * Does one job. `signal` aborts when its claim is lost, it is cancelled, it times out, or the worker's time to stop has
 * run out.
 */
export type Handler<T = unknown, Remote extends boolean = false> = (
  job: Job<T, Remote>,
  context: { readonly signal: AbortSignal },
) => unknown;

/** A job's row as it comes from WASM: the fields of the core's `Job`, in their order. @internal */
export type JobRow = readonly unknown[];

/** The core's `Claim`, which is passed back as it came. @internal */
export type Claim = readonly unknown[];

/** Where a `Claim` has its token. */
const TOKEN = 1;

/** Written out, because a loop over the names would take longer than a quick job does. */
function filled<H extends object, T>(holder: H, row: JobRow, schema?: PayloadSchema): H & JobInfo<T> {
  const job = holder as Record<keyof JobInfo, unknown>;
  job.id = row[0];
  job.state = row[1];
  job.token = row[2];
  job.attempts = row[3];
  job.maxAttempts = row[4] === Number.MAX_SAFE_INTEGER ? Number.POSITIVE_INFINITY : row[4];
  job.priority = row[5];
  job.runAt = row[6];
  job.enqueuedAt = row[7];
  job.visibilityTimeout = row[8];
  job.backoffBase = row[9];
  job.backoffMax = row[10];
  job.resultTtl = row[11];
  job.deadRetention = row[12];
  job.expiresAt = row[13];
  job.scheduledFor = row[14];
  job.claimedAt = row[15];
  job.claimExpiresAt = row[16];
  job.diedAt = row[17];
  job.key = row[18];
  job.dedupeKey = row[19];
  job.worker = row[20];
  job.lastError = row[21];
  job.payloadText = row[22];
  job.meta = parsedOrNull(row[23]);
  return withPayload(holder as H & JobInfo<T>, schema);
}

/** @internal */
export function jobInfo<T>(row: JobRow): JobInfo<T> {
  return filled({}, row);
}

/** @internal */
export function resultText(job: JobInfo, result: unknown, maxBytes: number): string | undefined {
  return job.resultTtl === null || result === undefined ? undefined : jsonText(result, maxBytes);
}

/** A request about one claim. An owner of version 0.1 would refuse the `stack`. @internal */
export function jobRequest(method: string, subject: string, args: object, text?: string): Request {
  const { stack, ...rest } = args as { stack?: string };
  const request = { method, subject, args: argsText(rest), text };
  return stack === undefined ? request : { ...request, args: argsText(args), forFirstProtocol: request };
}

/** @internal */
export class ClaimedJob<Remote extends boolean> {
  readonly #port: StorePort<Remote>;
  /** The subject of the queue's requests. */
  readonly #queue: string;
  #claim: Claim;
  #settled = Settled.No;
  #verb: Verb | undefined;
  #progress: ProgressWriter<Remote> | undefined;

  static of<T, Remote extends boolean>(
    port: StorePort<Remote>,
    queue: QueueId,
    row: JobRow,
    claim: Claim,
  ): Job<T, Remote> {
    return filled<ClaimedJob<Remote>, T>(new ClaimedJob(port, queue.subject, claim), row, queue.schema);
  }

  /** Whether its holder has settled it. */
  static settled(job: object): Settled {
    return #settled in job ? job.#settled : Settled.No;
  }

  /** How its holder has settled it, if that seems to have landed. */
  static verb(job: object): Verb | undefined {
    return #verb in job ? job.#verb : undefined;
  }

  /** Its claim, for a workflow's pass to write with. */
  static claim(job: object): Claim | undefined {
    return #claim in job ? job.#claim : undefined;
  }

  /** A workflow's pass has ended its claim in this way, or has found it lost. */
  static noteEnded(job: object, verb: Verb | undefined): void {
    if (!(#claim in job)) return;
    job.#note(Settled.Yes);
    job.#verb = verb;
  }

  /** Gives a promise if it has progress to write. A worker's own settlement carries none. */
  static flushProgress(job: object, stopped: AbortSignal): Promise<void> | undefined {
    return #progress in job && job.#progress?.hasUnwritten ? job.#progress.flush(stopped) : undefined;
  }

  /** Gives it a token that no running job has, so that whatever is done with it is refused. */
  static revoke(job: object): void {
    if (#claim in job) job.#claim = job.#claim.map((field, index) => (index === TOKEN ? 0 : field));
  }

  /** Acks `jobs` through a handle on the queue `subject`. */
  static ackMany<Remote extends boolean>(
    port: Port<Remote>,
    subject: string,
    jobs: Iterable<unknown>,
    isOfQueue: (queue: string) => boolean,
  ): Answer<number, Remote> {
    return port.call(() => {
      const claimed = listOf("jobs", jobs).map((job) => {
        const isOurs = typeof job === "object" && job !== null && #claim in job;
        if (isOurs && job.#port.state === port.state && isOfQueue(job.#queue)) return job;
        throw invalid("ackMany takes jobs that were claimed from this queue");
      });
      for (const job of claimed) {
        job.#settling(port);
        job.#verb ??= Verb.Ack;
      }
      const progress = claimed.map((job) => job.#progress?.takeUnwritten() ?? "");
      const args = JSON.stringify(claimed.map((job) => job.#claim));
      return { method: "many.ack", subject, args, text: progress.join("\n").trimEnd() || undefined };
    });
  }

  private constructor(port: StorePort<Remote>, queue: string, claim: Claim) {
    this.#port = port;
    this.#queue = queue;
    this.#claim = claim;
  }

  /** As in the core, the way that is listed last counts. */
  #note(settled: Settled): void {
    if (settled > this.#settled) this.#settled = settled;
  }

  #settling(port: Port<boolean>, how = Settled.Maybe): void {
    this.#note(port.isProvisional ? Settled.Provisionally : how);
  }

  settlesItself(): void {
    this.#note(Settled.Promised);
    this.#verb ??= Verb.Ack;
  }

  #settlement(method: string, args: object, result?: unknown, port: Port<Remote> = this.#port): Request {
    const text = resultText(this as unknown as JobInfo, result, this.#port.state.settings.maxPayloadBytes);
    const progress = this.#progress?.takeUnwritten();
    const request = jobRequest(method, this.#queue, { claim: this.#claim, ...args, progress }, text);
    this.#settling(port, method === "within.ack" ? Settled.Within : undefined);
    return request;
  }

  #settle(verb: Verb, settlement: () => Request): Answer<boolean, Remote> {
    return this.#port.call(settlement, (landed: number) => {
      if (landed) this.#verb = verb;
      return landed > 0;
    });
  }

  ack(result?: unknown): Answer<boolean, Remote> {
    return this.#settle(Verb.Ack, () => this.#settlement("job.ack", {}, result));
  }

  retry(options?: { error?: unknown; delay?: number }): Answer<boolean, Remote> {
    return this.#settle(Verb.Retry, () => {
      const { error, ...rest } = record(options);
      return this.#settlement("job.retry", { ...failure(error), options: rest });
    });
  }

  fail(error?: unknown): Answer<boolean, Remote> {
    return this.#settle(Verb.Fail, () => this.#settlement("job.fail", failure(error)));
  }

  release(options?: { delay?: number }): Answer<boolean, Remote> {
    return this.#settle(Verb.Release, () => this.#settlement("job.release", { options }));
  }

  heartbeat(ms?: number): Answer<boolean, Remote> {
    return this.#port.call(() => jobRequest("job.heartbeat", this.#queue, { claim: this.#claim, "the extension": ms }));
  }

  setProgress(progress: unknown): Answer<boolean, Remote> {
    const request = (text: string): Request => jobRequest("job.setProgress", this.#queue, { claim: this.#claim }, text);
    this.#progress ??= new ProgressWriter(this.#port, request);
    return this.#progress.set(progress);
  }

  within(tx: Transaction<Remote> | DriverTransaction): { ack(result?: unknown): Answer<void, Remote> } {
    const port = Transaction.portOf(tx, this.#port);
    const landed = (): void => {
      this.#verb = Verb.Ack;
    };
    return { ack: (result) => port.call(() => this.#settlement("within.ack", {}, result, port), landed) };
  }
}

function failure(error: unknown): { error?: string; stack?: string | undefined } {
  return error === undefined || error === null ? {} : { error: describeChain(error), stack: stackOf(error) };
}
