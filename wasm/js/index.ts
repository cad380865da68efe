/// <reference lib="esnext.disposable" preserve="true" />

export { type Clock, ManualClock } from "./clock.js";
export type { RunDue } from "./due.js";
export { type ErrorCode, PermanentError, QuaystoreError } from "./errors.js";
export type { StoreEvent } from "./events.js";
export type { Job, JobInfo, JobState } from "./job.js";
export type { Lock, LockOptions, WithLockOptions } from "./lock.js";
export type { Listener, Notification } from "./notify.js";
export { type AttachOptions, attach, type OpenOptions, open } from "./open.js";
export type { EnqueueOptions, QueueOptions, QueueSettings, Rate, WorkOptions } from "./options.js";
export type { Queue, QueueWithin } from "./queue.js";
export type { Schedule, ScheduleOptions, ScheduleRunner } from "./schedule.js";
export type { RunResult, SqlParams, SqlValue } from "./sql.js";
export type { QueueStats, Stats, StreamStats } from "./stats.js";
export type { Store } from "./store.js";
export type { Stream, StreamEvent, StreamWithin, Subscription } from "./stream.js";
export type { Transaction } from "./transaction.js";
export type { Handler, Worker } from "./worker.js";
