// The types that every entry with a store exports.

export type { RunDue } from "./api/due.js";
export type { Lock, LockOptions, WithLockOptions } from "./api/lock.js";
export type { Listener, Notification } from "./api/notify.js";
export type { Queue, QueueWithin } from "./api/queue.js";
export type { JobDetails, JobFailure, JobRecord, JobStatus } from "./api/record.js";
export type { Schedule, ScheduleOptions, ScheduleRunner, WorkflowScheduleOptions } from "./api/schedule.js";
export type {
  JobFilter,
  JobPage,
  Matched,
  RescheduleOptions,
  SearchOptions,
} from "./api/search.js";
export type {
  MinuteTotals,
  QueueStats,
  QueueTotals,
  Stats,
  StreamStats,
  Times,
  Totals,
  WorkerInfo,
  WorkflowControls,
  WorkflowStats,
} from "./api/stats.js";
export type { Store, StoreWithin } from "./api/store.js";
export type { Stream, StreamEvent, StreamWithin, Subscription } from "./api/stream.js";
export type {
  StartOptions,
  Workflow,
  WorkflowOptions,
  WorkflowSettings,
  WorkflowWithin,
  WorkflowWorkOptions,
} from "./api/workflow.js";
export type { DriverTransaction, OrmTransaction, Transaction } from "./ports/transaction.js";
export type { Clock } from "./runtime/clock.js";
export type { ErrorCode } from "./runtime/errors.js";
export type { StoreEvent } from "./runtime/events.js";
export type { EnqueueOptions, HandleOptions, QueueOptions, QueueSettings, Rate } from "./runtime/options.js";
export type { PayloadSchema } from "./runtime/payload-schema.js";
export type { RunResult, SqlParams, SqlValue } from "./runtime/sql.js";
export type { BatchHandler, WorkBatchOptions } from "./worker/bundle.js";
export type { Handler, Job, JobInfo, JobState, WorkOptions } from "./worker/job.js";
export type { Worker } from "./worker/worker.js";
export type { StepContext } from "./workflow/bodies.js";
export type {
  ChildRuns,
  ParentRun,
  RunDetails,
  RunInfo,
  RunPage,
  RunSearch,
  RunStatus,
  StepInfo,
  StepKind,
  StepStatus,
} from "./workflow/info.js";
export type { ChildResult, Run, Signal, StepOptions, WorkflowOf } from "./workflow/run.js";
