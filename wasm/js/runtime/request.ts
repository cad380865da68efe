// A call and its reply, as plain data. Tabs of different versions send these to each other, so they keep their shape.
// What is new goes only to a side that speaks the protocol which brought it.

import type { StoreEvent } from "./events.js";
import type { CallerSql } from "./sql.js";

/** The protocol of version 0.1, which does not say which it speaks. */
export const FIRST_PROTOCOL = 1;
/** The protocol that this version speaks. */
export const PROTOCOL = 2;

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
  /** What to ask instead, if the owner speaks only the first protocol. Whoever reads the reply must take either. */
  forFirstProtocol?: Request;
}

/** What the calling store adds to each request. */
export interface Caller {
  maxPayloadBytes: number;
  wantsEvents: boolean;
  /** The time on the user's clock, if there is one. */
  now?: number | undefined;
  protocol?: number;
  /** From the reply to the step before, if that was cut short. */
  progress?: string | undefined;
}

/**
 * The output, the topics to wake, and the events to report. A request that stopped at a limit is `cutShort`. If that
 * has a `progress`, the output counts for nothing, and the request is to be made again.
 */
export type Reply = [output: unknown, wakes: string[], events: StoreEvent[], cutShort?: { progress: string | null }];

/** The topic that stands for all of them. */
export const EVERYTHING = "*";
