// What searches, and the calls that steer jobs, take and give.

import { record } from "../runtime/encode.js";
import { invalid } from "../runtime/errors.js";
import { type JobRecord, type JobStatus, jobRecord, type RecordRow } from "./record.js";

/** A job matches if it meets every condition that is given. */
export interface JobFilter {
  /** It has this status, or one of these. */
  status?: JobStatus | readonly JobStatus[];
  /** It has this key. */
  key?: string;
  /** Its last error contains this text. Case counts. */
  error?: string;
  /** Its payload's JSON text, as it is stored, contains this text. Case counts. */
  payload?: string;
  /** Says that having no conditions is meant. Without it, only a search takes an empty filter. */
  all?: boolean;
  /** Goes on from where the call that gave this cursor stopped. */
  cursor?: string | null | undefined;
}

/** What to search for, and how. */
export interface SearchOptions extends JobFilter {
  /** Which jobs come first, by id. Default `newest`. */
  order?: "newest" | "oldest";
  /** The most jobs to give. Default 100. */
  limit?: number;
}

/** What one call of `search` found. */
export interface JobPage<T = unknown> {
  /** The jobs, in order. There may be few or none, and yet more to come. */
  readonly jobs: JobRecord<T>[];
  /** Where to go on, or `null` once every job has been looked at. */
  readonly cursor: string | null;
}

/** What one call did to the jobs that match a filter. */
export interface Matched {
  /** How many jobs this call counted or changed. It may be 0 with more to come. */
  readonly count: number;
  /** Where to go on, or `null` once every job has been looked at. */
  readonly cursor: string | null;
}

/** Where to move jobs. What is not given stays as it is. */
export interface RescheduleOptions {
  /** How long from now until they are ready. It wins over `runAt`. */
  delay?: number;
  /** When they are ready. */
  runAt?: number | Date;
  /** Higher runs first. */
  priority?: number;
}

/** @internal */
export function jobPage<T>({ jobs, cursor }: { jobs: RecordRow[]; cursor: string | null }): JobPage<T> {
  return { jobs: jobs.map(jobRecord<T>), cursor };
}

/** A condition with no value may be a lookup that found nothing. To pass it over would match more jobs. @internal */
export function withEveryValue(filter: JobFilter): JobFilter {
  for (const [name, value] of Object.entries(record(filter))) {
    const isCondition = ["status", "key", "error", "payload"].includes(name);
    if (isCondition && value == null) throw invalid(`the filter's ${name} is ${value}; give one, or leave it out`);
  }
  return filter;
}
