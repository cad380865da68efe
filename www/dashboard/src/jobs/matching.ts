// Finding jobs, and changing all that match. Each request is one bounded step.

import { read, server, write } from "../client";
import type { Job, Page, Subject, Text } from "../replies";

const IDS_PER_REQUEST = 1000;
/** A read has its ids in its URL, which servers keep short. */
const IDS_PER_READ = 200;
/** Stands for a word with a digit in it. */
const NUMBER = "#";

export interface Filter {
  status?: string | undefined;
  key?: string | undefined;
  error?: string | undefined;
  payload?: string | undefined;
  /** The shape of its error. */
  alike?: string | undefined;
}

/** Some jobs of a queue: those with these ids, or all that match the filter. */
export interface Target {
  queue: Subject;
  filter: Filter;
  ids?: number[];
}

export type Action = "runNow" | "reschedule" | "cancel" | "redrive" | "delete";

/** What errors of one group have in common, as `core/src/dashboard/dead.rs` makes it. */
export function shapeOf(error: Text | null): string {
  const start = [...(error?.text ?? "").slice(0, 400)].slice(0, 200).join("");
  const words = (start.split(/\r?\n/)[0] ?? "").split(" ");
  return words.map((word) => (/\d/.test(word) ? NUMBER : word)).join(" ");
}

/** The server searches for no shape, and for no text that it redacts. The page then matches what it is shown. */
function isMatchedHere({ key, error, payload, alike }: Filter): boolean {
  return Boolean(alike || (server.isRedacting && (key || error || payload)));
}

/** As much of a filter as the server can apply. */
function forServer({ alike, ...filter }: Filter): Filter {
  if (server.isRedacting) return { status: filter.status };
  const [longestPiece] = (alike ?? "").split(NUMBER).toSorted((a, b) => b.length - a.length);
  return { ...filter, error: filter.error ?? (longestPiece?.trim() || undefined) };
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

/** Yields the ids to choose among, some at a time, or `undefined` if the server can find them all. */
async function* candidatesOf({ queue, filter, ids }: Target): AsyncGenerator<number[] | undefined> {
  if (ids) {
    for (let at = 0; at < ids.length; at += IDS_PER_READ) yield ids.slice(at, at + IDS_PER_READ);
  } else if (isMatchedHere(filter)) {
    let cursor: string | undefined;
    do {
      const page = await findJobs(queue, filter, { cursor, limit: IDS_PER_READ, isOldestFirst: true });
      yield page.rows.map(({ id }) => id);
      cursor = page.cursor ?? undefined;
    } while (cursor);
  } else {
    yield undefined;
  }
}

/** One change to many jobs. It touches only those that it has counted, and only if they still have the status. */
export class Change {
  readonly #target: Target;
  readonly #action: Action;
  /** Oldest first, so that redriven jobs of one key keep their order. */
  readonly #ids: number[] = [];

  constructor(target: Target, action: Action) {
    this.#target = target;
    this.#action = action;
  }

  #args(ids: number[] | undefined, cursor: string | undefined, to: object): object {
    const { queue, filter } = this.#target;
    const action = this.#action;
    // A job that is ready already would be counted, and not changed.
    const status = filter.status ?? (action === "runNow" ? ["delayed", "retrying", "heldBack"] : undefined);
    const conditions = ids ? {} : { ...forServer(filter), all: true };
    return {
      queue,
      action,
      ids,
      filter: { ...conditions, status, cursor },
      to: action === "reschedule" ? to : undefined,
    };
  }

  /** Yields how many jobs it would touch, as far as it has counted. */
  async *count(): AsyncGenerator<number> {
    for await (const candidates of candidatesOf(this.#target)) {
      let cursor: string | undefined;
      do {
        // Where they would be moved to makes no difference to which they are.
        const [ids, next] = await read("preview", this.#args(candidates, cursor, { delay: 0 }));
        this.#ids.push(...ids);
        cursor = next ?? undefined;
        yield this.#ids.length;
      } while (cursor);
    }
  }

  /** Makes it, once it has been counted. Yields how many jobs it has changed so far. */
  async *make(to: object): AsyncGenerator<number> {
    let total = 0;
    let restMs = 0;
    for (let at = 0; at < this.#ids.length; at += IDS_PER_REQUEST) {
      let cursor: string | undefined;
      do {
        // Workers get the database for as long as we have had it.
        await new Promise((resolve) => setTimeout(resolve, restMs));
        const since = performance.now();
        const matched = await write("change", this.#args(this.#ids.slice(at, at + IDS_PER_REQUEST), cursor, to), true);
        restMs = performance.now() - since;
        cursor = matched.cursor ?? undefined;
        total += matched.count;
        yield total;
      } while (cursor);
    }
  }
}
