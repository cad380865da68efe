import type { Rate } from "../runtime/options.js";

/** The state of a store. Instants are epoch milliseconds, and lists are in order of name. */
export interface Stats {
  /** When it was read. */
  at: number;
  /** Each queue and outbox that has jobs or settings. */
  queues: QueueStats[];
  /** Each stream that was ever published to. */
  streams: StreamStats[];
  /** The locks that are held. */
  locks: { name: string; owner: string; token: number; expiresAt: number }[];
  /** The schedules whose time has come. Any that stay here mean that no runner is running. */
  overdueSchedules: { name: string; overdueBy: number }[];
}

/** One queue's jobs, each counted once. */
export interface QueueStats {
  /** Its name. */
  name: string;
  /** Whether it is an outbox. */
  outbox: boolean;
  /** Jobs whose time has come, those whose claim has lapsed among them. */
  ready: number;
  /** Jobs waiting for their first attempt's time, and expired ones waiting for a sweep. */
  delayed: number;
  /** Jobs waiting to be tried again. */
  retrying: number;
  /** Jobs with a valid claim. */
  running: number;
  /** Jobs that a claim found behind their key's limit, or behind a running duplicate. */
  heldBack: number;
  /** Dead jobs. */
  dead: number;
  /** How long the oldest ready or held-back job has waited since its time came. */
  oldestAge: number | null;
  /** Whether claims are paused. */
  paused: boolean;
  /** When the pause ends by itself. */
  pausedUntil: number | null;
  /** The stored controls that its claims obey. */
  controls: {
    maxRunning: number | null;
    maxRunningPerKey: number | null;
    ordered: boolean;
    onDead: "skip" | "block";
    rate: Rate | null;
    ratePerKey: Rate | null;
  };
  /** The ten keys with the most live jobs, the most first. */
  hotKeys: { key: string; pending: number; running: number }[];
}

/** One stream. */
export interface StreamStats {
  /** Its name. */
  name: string;
  /** The offset of its newest event. */
  head: number;
  /** How many events have not been trimmed. */
  length: number;
  /** Those who have saved an offset, and how far that is behind the head. */
  consumers: { name: string; offset: number; lag: number }[];
}
