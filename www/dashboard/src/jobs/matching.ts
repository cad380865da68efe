// Finding the jobs that match a filter. Each request is one bounded step.

import { read, server } from "../client";
import type { Job, Page, Subject } from "../replies";
import { longestTextOf, shapeOf } from "./error-shape";

export interface Filter {
  status?: string | undefined;
  key?: string | undefined;
  error?: string | undefined;
  payload?: string | undefined;
  /** The shape of its error. */
  alike?: string | undefined;
}

/** The server searches for no shape, and for no text that it redacts. The page then matches what it is shown. */
export function isMatchedHere({ key, error, payload, alike }: Filter): boolean {
  return Boolean(alike || (server.isRedacting && (key || error || payload)));
}

/** As much of a filter as the server can apply. */
export function forServer({ alike, ...filter }: Filter): Filter {
  if (server.isRedacting) return { status: filter.status };
  return { ...filter, error: filter.error ?? longestTextOf(alike ?? "") };
}

function matches(job: Job, { key, error, payload, alike }: Filter): boolean {
  if (alike && shapeOf(job.error) !== alike) return false;
  if (!server.isRedacting) return true;
  if (key && job.key?.text !== key) return false;
  if (error && !job.error?.text.includes(error)) return false;
  return !payload || job.payload.text.includes(payload);
}

export interface Place {
  cursor: string | undefined;
  limit: number;
  isOldestFirst: boolean;
}

export async function findJobs(
  queue: Subject,
  filter: Filter,
  { cursor, limit, isOldestFirst }: Place,
): Promise<Page<Job>> {
  const page = await read("jobs", { queue, filter: { ...forServer(filter), cursor }, limit, isOldestFirst });
  return { ...page, rows: page.rows.filter((job) => matches(job, filter)) };
}
