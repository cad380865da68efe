import type { Rate } from "../runtime/options.js";

/** The state of a store. Instants are epoch milliseconds, and lists are in order of name. */
export interface Stats {
  /** When it was read. */
  at: number;
  /** Each queue and outbox that has jobs or settings. */
  queues: QueueStats[];
  /** Each workflow that has runs or settings, by name. */
  workflows: WorkflowStats[];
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
    fair: boolean;
    history: number | null;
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

/** A workflow's stored controls. A limit counts the runs that are not waiting. */
export type WorkflowControls = Omit<QueueStats["controls"], "onDead" | "history">;

/** One workflow's runs, each counted once. Those that have ended count until their retention is over. */
export interface WorkflowStats extends Pick<QueueStats, "name" | "paused" | "pausedUntil"> {
  /** Runs that a worker has, or that need only a worker. */
  running: number;
  /** Runs that wait for a time, a signal or children. */
  waiting: number;
  /** Runs that are done. */
  done: number;
  /** Runs that have failed. */
  failed: number;
  /** Runs that were cancelled. */
  cancelled: number;
  /** How long the oldest run that needs only a worker has waited for one. */
  oldestAge: number | null;
  /** The stored controls that its claims obey. */
  controls: WorkflowControls;
}

/** A worker that is alive. */
export interface WorkerInfo {
  /** Its name, or else its host and process. */
  name: string;
  /** The name of its machine, or its page's host. */
  host: string;
  /** The id of its process, where there are such. */
  process: number | null;
  /** The queue that it works on. */
  queue: string;
  /** Whether that is an outbox. */
  outbox: boolean;
  /** Whether it is a workflow. */
  workflow: boolean;
  /** How many handlers it runs at most. */
  concurrency: number;
  /** How many jobs it was running when it was last seen. */
  running: number;
  /** When it was first seen. */
  startedAt: number;
  /** When it was last seen. */
  lastSeenAt: number;
}

/** Some spans of time. Their mean is `total / count`. */
export interface Times {
  /** How many there were. */
  count: number;
  /** Their sum. */
  total: number;
  /** The longest. */
  longest: number;
}

/** What a queue's workers have done. */
export interface Totals {
  /** Jobs that were acked. */
  done: number;
  /** Attempts that failed, whether or not they were their jobs' last. */
  failed: number;
  /** Jobs that went dead. */
  dead: number;
  /** How long jobs had been ready when they were claimed. */
  wait: Times;
  /** How long their handlers ran. */
  run: Times;
}

/** One queue's totals since the first, which never fall. */
export interface QueueTotals extends Totals {
  /** The queue. */
  queue: string;
  /** Whether it is an outbox. */
  outbox: boolean;
  /** Whether it is a workflow. Its `done` and `dead` then count runs, and its times are those of passes. */
  workflow: boolean;
}

/** One queue's totals for one minute. */
export interface MinuteTotals extends Totals {
  /** When the minute began. */
  minute: number;
}
