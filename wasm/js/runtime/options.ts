import { readOptions } from "../generated/quaystore.js";
import { plainOptions } from "./encode.js";
import type { PayloadSchema } from "./payload-schema.js";

/** What a handle stamps on the jobs it enqueues. One that is not set comes from `configure`, or else is the default. */
export interface QueueOptions {
  /** How long a claim lasts without a heartbeat, and so how long a crashed worker's jobs wait. Default 300,000; 60,000 for an outbox. */
  visibilityTimeout?: number;
  /** How many claims a job gets; it may be `Infinity`. Default 3; 5 for an outbox. */
  maxAttempts?: number;
  /** The longest delay before the first retry, which doubles for each later one. Default 5,000. */
  backoffBase?: number;
  /** The longest delay before any retry. Default 1 hour. */
  backoffMax?: number;
  /** How long an acked job's result is kept for `waitFor`. By default none is. */
  resultTtl?: number;
  /** How long a dead job is kept. By default, for ever. */
  deadRetention?: number;
}

/** All of a handle's options. */
export interface HandleOptions<Input = unknown, Output = Input> extends QueueOptions {
  /** Any synchronous Standard Schema. An enqueue checks its input and stores that, and a handler gets its output. */
  payloadSchema?: PayloadSchema<Input, Output>;
}

/** One job's options. */
export interface EnqueueOptions {
  /** How long until the job is ready. It wins over `runAt`. */
  delay?: number;
  /** When the job is ready. A time in the past puts it ahead of later ones. */
  runAt?: number | Date;
  /** Higher runs first. Default 0. */
  priority?: number;
  /** How many claims the job gets. It wins over the queue's. */
  maxAttempts?: number;
  /** How long after the enqueue the job can no longer be claimed. */
  expiresIn?: number;
  /** The tenant or entity that per-key order and limits go by. */
  key?: string;
  /** While a job with this key is pending or processing, no second is made, and its id is returned. */
  dedupeKey?: string;
  /** With `replace`, a pending duplicate takes the new payload and ready time, and a running one gets a follow-up. */
  onDuplicate?: "keep" | "replace";
  /** An object, of at most 4 KiB as JSON, that travels beside the payload. A trace's context is one. */
  meta?: object;
}

/** At most `limit` in any window of `per` milliseconds. */
export interface Rate {
  /** How many. */
  limit: number;
  /** The window's length. */
  per: number;
}

/** The settings that are stored with a queue and that every process obeys. `null` clears one. */
export type QueueSettings = { [Option in keyof QueueOptions]?: number | null } & {
  /** The most jobs that run at once, over all workers. */
  maxRunning?: number | null;
  /** The most jobs of one key that run at once. */
  maxRunningPerKey?: number | null;
  /** Whether each key's jobs run one at a time, lowest id first. */
  ordered?: boolean | null;
  /** Whether a dead job frees its key's line (the default), or keeps the head until it is redriven or purged. */
  onDead?: "skip" | "block" | null;
  /** How fast claims may start. */
  rate?: Rate | null;
  /** How fast claims of one key may start. */
  ratePerKey?: Rate | null;
  /** Whether keys take turns, so that one key's backlog does not delay another's jobs. */
  fair?: boolean | null;
  /** How long jobs that end from now on are kept, for `store.job` and `search`. By default none is. */
  history?: number | null;
};

/** Checks a method's options in WASM, and gives them with the defaults filled in. @internal */
export function checked<T>(method: string, options: unknown): T {
  return readOptions(method, plainOptions(options));
}
