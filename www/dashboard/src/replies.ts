// What the server answers, as `core/src/dashboard/` writes it. Times are epoch milliseconds.

/** Users' data. JSON stays text, so that its numbers stay exact. */
export interface Text {
  text: string;
  isJson: boolean;
  isCut: boolean;
}

export interface Subject {
  kind: "queue" | "outbox" | "workflow";
  name: string;
}

export interface Count {
  count: number;
  isCapped: boolean;
}

export const COUNTED = ["ready", "delayed", "retrying", "running", "heldBack", "dead"] as const;
export const JOB_STATUSES = [...COUNTED, "done", "cancelled", "superseded"] as const;
export const RUN_STATUSES = ["running", "waiting", "done", "failed", "cancelled"] as const;
export type JobStatus = (typeof JOB_STATUSES)[number];
export type RunStatus = (typeof RUN_STATUSES)[number];

export interface Rate {
  limit: number;
  per: number;
}

export interface Controls {
  maxRunning: number | null;
  maxRunningPerKey: number | null;
  ordered: boolean;
  onDead: "skip" | "block";
  rate: Rate | null;
  ratePerKey: Rate | null;
  fair: boolean;
  history: number | null;
}

export type Reason =
  | { type: "paused"; until: number | null }
  | { type: "blockedByDead"; job: number }
  | { type: "noWorker" | "atRunningLimit" | "atRate" | "keysAtLimit" | "workersAreBusy" };

export interface Minute {
  minute: number;
  done: number;
  failed: number;
  dead: number;
  wait: { count: number; total: number; longest: number };
}

export interface Summary {
  subject: Subject;
  counts: Record<(typeof COUNTED)[number], Count> & { oldest: number | null; isOldestCapped: boolean };
  /** A workflow's runs that are done, failed and cancelled. */
  ended: Count[];
  controls: Controls;
  staff: { workers: number; slots: number };
  reasons: Reason[];
  minutes: Minute[];
}

export interface Job {
  id: number;
  status: JobStatus;
  attempts: number;
  maxAttempts: number;
  priority: number;
  enqueuedAt: number;
  runAt: number;
  claimedAt: number | null;
  claimExpiresAt: number | null;
  expiresAt: number | null;
  finishedAt: number | null;
  isInHistory: boolean;
  worker: string | null;
  key: Text | null;
  dedupeKey: Text | null;
  error: Text | null;
  payload: Text;
  meta: Text | null;
}

export interface Failure {
  attempt: number;
  at: number;
  worker: string | null;
  error: Text | null;
  stack: Text | null;
}

export interface Run {
  /** That of its job. */
  id: number;
  runId: string;
  status: RunStatus;
  version: string | null;
  startedAt: number;
  finishedAt: number | null;
  key: Text | null;
  input: Text;
  result: Text | null;
  error: Text | null;
}

export interface Step {
  name: string;
  kind: "step" | "transaction" | "sleep" | "waitFor" | "child" | "children";
  status: "done" | "failed" | "waiting";
  attempts: number;
  startedAt: number;
  finishedAt: number | null;
  dueAt: number | null;
  result: Text | null;
  error: Text | null;
  stack: Text | null;
  children: { workflow: string; ids: string[]; ended: number } | null;
  childCount: number;
}

export interface Worker {
  name: string;
  host: string;
  process: number | null;
  queue: string;
  outbox: boolean;
  workflow: boolean;
  concurrency: number;
  running: number;
  startedAt: number;
  lastSeenAt: number;
}

export interface Schedule {
  name: string;
  spec: string;
  timeZone: string;
  isPaused: boolean;
  nextAt: number;
  lastFiredAt: number | null;
  subject: Subject;
  payload: Text | null;
}

export interface Stream {
  name: string;
  head: number;
  length: number;
  consumers: { name: string; offset: number; lag: number }[];
}

export interface Lock {
  name: string;
  owner: string;
  token: number;
  expiresAt: number;
}

export interface Page<Row> {
  rows: Row[];
  cursor: string | null;
}

export interface Listing<Row> {
  rows: Row[];
  isFull: boolean;
}

export interface Matched {
  count: number;
  cursor: string | null;
}

/** The reply to each read. */
export interface Reads {
  queues: { queues: Summary[]; next: string | null };
  jobs: Page<Job>;
  jobStatuses: [id: number, status: JobStatus][];
  job: { subject: Subject; job: Job; progress: Text | null; result: Text | null; failures: Failure[] } | null;
  preview: [ids: number[], cursor: string | null];
  deadGroups: { groups: { count: number; error: Text | null; varies: boolean }[]; lookedAt: number; isCapped: boolean };
  runs: Page<Run>;
  runStatuses: [id: number, status: RunStatus][];
  run: { run: Run; parent: { workflow: string; id: string } | null; steps: Step[] } | null;
  workers: Worker[];
  schedules: Listing<Schedule>;
  streams: Listing<Stream>;
  locks: Listing<Lock>;
}

/** The reply to each write. */
export interface Writes {
  change: Matched;
  pause: null;
  resume: null;
  configure: null;
  signal: boolean;
  cancelRun: boolean;
  retryRun: boolean;
  fireSchedule: number | null;
  pauseSchedule: boolean;
}
