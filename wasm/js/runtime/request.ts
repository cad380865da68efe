// A call and its reply, as plain data. Tabs of different versions send these to each other, so they keep their shape.

import type { StoreEvent } from "./events.js";
import type { CallerSql } from "./sql.js";

/** One call. */
export interface Request {
  /** `kind.name`, as `requests.rs` knows them, or `sql.run` or `sql.all`. */
  method: string;
  subject?: string;
  args?: string;
  /** Payloads, one to a line. */
  text?: string;
  /** The user's own SQL. */
  own?: CallerSql;
}

/** What the calling store adds to each request. */
export interface Caller {
  maxPayloadBytes: number;
  wantsEvents: boolean;
  /** The time on the user's clock, if there is one. */
  now?: number | undefined;
}

/** The output, the topics to wake, and the events to report. */
export type Reply = [output: unknown, wakes: string[], events: StoreEvent[]];

/** The topic that stands for all of them. */
export const EVERYTHING = "*";
