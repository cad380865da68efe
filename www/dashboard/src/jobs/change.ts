// Changing all the jobs that match a filter. Each request is one bounded step.

import { read, write } from "../client";
import type { Subject } from "../replies";
import { type Filter, findJobs, forServer, isMatchedHere } from "./matching";

const IDS_PER_REQUEST = 1000;
/** A read has its ids in its URL, which servers keep short. */
const IDS_PER_READ = 200;

/** Some jobs of a queue: those with these ids, or all that match the filter. */
export interface Target {
  queue: Subject;
  filter: Filter;
  ids?: number[];
}

export type Action = "runNow" | "reschedule" | "cancel" | "redrive" | "delete";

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
