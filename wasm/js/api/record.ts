// What became of a job.

import { parsedOrNull } from "../runtime/encode.js";
import { type JobInfo, type JobRow, type JobState, jobInfo } from "../worker/job.js";

/** What a job is doing, what it waits for, or how it ended. Later versions may add more. */
export type JobStatus =
  "ready" | "delayed" | "retrying" | "running" | "heldBack" | "dead" | "done" | "cancelled" | "superseded";

/** A job that a search found. */
export interface JobRecord<T = unknown> extends Omit<JobInfo<T>, "state"> {
  /** Its status. */
  readonly status: JobStatus;
  /** Its state, unless only the history has it. */
  readonly state: JobState | null;
  /** When it ended, unless it is live. */
  readonly finishedAt: number | null;
}

/** One attempt that failed. */
export interface JobFailure {
  /** Which attempt it was. A redrive starts the count again. */
  readonly attempt: number;
  /** When it failed. */
  readonly at: number;
  /** The worker's name, or else its host and process. One that vanished is known only if it had a name. */
  readonly worker: string | null;
  /** Its error, if it was given one. */
  readonly error: string | null;
  /** Where a JavaScript handler threw it. */
  readonly stack: string | null;
}

/** All that is known of one job. */
export interface JobDetails<T = unknown> extends JobRecord<T> {
  /** The name of its queue, outbox or workflow. */
  readonly queue: string;
  /** Whether that is an outbox. */
  readonly outbox: boolean;
  /** Whether it is a workflow, so that this is the job of a run. */
  readonly workflow: boolean;
  /** The id of that run. */
  readonly runId: string | null;
  /** Its attempts that failed, oldest first: the first, and the latest 19. */
  readonly failures: JobFailure[];
  /** Its latest progress, or `null`. */
  readonly progress: unknown;
  /** Its result while `resultTtl` keeps that, or `null`. */
  readonly result: unknown;
}

/** The core's `JobRecord`. @internal */
export interface RecordRow {
  job: JobRow;
  status: JobStatus;
  finishedAt: number | null;
  isInHistory: boolean;
}

/** The core's `JobDetails`. @internal */
export type DetailsRow = Omit<JobDetails, keyof JobRecord> & { record: RecordRow };

/** @internal */
export function jobRecord<T>({ job, status, finishedAt, isInHistory }: RecordRow): JobRecord<T> {
  const info = jobInfo<T>(job);
  return Object.assign(info, { status, state: isInHistory ? null : info.state, finishedAt });
}

/** @internal */
export function jobDetails<T>({ record, progress, result, ...rest }: DetailsRow): JobDetails<T> {
  return Object.assign(jobRecord<T>(record), rest, { progress: parsedOrNull(progress), result: parsedOrNull(result) });
}
