/**
 * Something an operator may want to know. It never holds a payload. Later versions may add types and fields.
 *
 * | `type` | Says |
 * |---|---|
 * | `operation` | the call `name` took `duration`; it failed if there is an `error` |
 * | `transaction` | one of yours lasted `duration`; `detail` is `committed` or `rolledBack` |
 * | `claimed` | `count` jobs of the queue `name` were claimed; the first had been ready for `delay` |
 * | `handled` | the handler of job `id` took `duration`; `detail` is `ack`, `retry`, `fail` or `settled` |
 * | `acked` | `count` acks landed |
 * | `retried` | job `id` runs again in `delay` |
 * | `died` | job `id` went dead, or `count` expired jobs did |
 * | `reclaimed` | the claim on job `id` lapsed and the job was taken back |
 * | `superseded` | job `id` `failed` or was `released`, as `detail` says, and its follow-up took its place |
 * | `timedOut` | the handler of job `id` ran past its timeout of `delay` |
 * | `signalIgnored` | the handler of job `id` is still running `delay` after its signal |
 * | `settleFailed` | the database refuses to settle job `id`, for the reason in `detail` |
 * | `ackRolledBack` | the handler's own ack of job `id` was rolled back, and returning then acked it |
 * | `stepDone`, `stepFailed` | attempt `count` of the step `detail` of `run` was recorded; another follows in `delay`, if that is given |
 * | `runSuspended` | `run` waits, for `delay` at most if that is given |
 * | `runEnded` | `run` is `done`, `failed` or `cancelled`, as `detail` says |
 * | `cannotSuspend` | `run` has long had a call that waits beside a running body, and may be inside it |
 * | `refused` | the operation `detail` came with a stale claim or offset, and changed nothing |
 * | `paused`, `resumed` | the queue `name` was |
 * | `lockAcquired`, `lockContended` | the lock `name` has token `id` and lapses in `delay` |
 * | `scheduleFired` | the schedule `name` enqueued `count` jobs, `delay` after its boundary |
 * | `scheduleUnreadable` | it was passed over, for the reason in `detail` |
 * | `eventsMissed` | `count` events of the stream `name` were trimmed before the consumer `detail` read them |
 * | `clockWasAhead` | something was stored on a clock that was far ahead; `detail` says what was done, or what to do |
 * | `notMigrated` | the database lacks this version's additions; `detail` says how to add them |
 * | `busy` | a call waited `duration` for another connection's lock |
 * | `reconnected` | this tab has reached a new owner of the database, or Postgres is listened to again |
 * | `polling` | nothing is heard from Postgres, so waiters poll; `detail` says what to do |
 * | `warning` | the setting, path or schedule `name` may not do what was meant; `detail` says why, and what to do |
 * | `fileLost` | the file `name` was `deleted` or `replaced`, as `detail` says, so what is stored from now on is lost |
 * | `error` | background work, named in `detail`, met `error` and will try again |
 */
export interface StoreEvent {
  /** What happened. */
  type: string;
  /** The queue, lock, schedule or call it happened to. */
  name?: string;
  /** A job's id or a lock's token. */
  id?: number;
  /** The id of the run whose job that is. */
  run?: string;
  /** How many jobs. */
  count?: number;
  /** A span of the store's clock, in milliseconds. */
  delay?: number;
  /** A span of real time, in milliseconds. */
  duration?: number;
  /** A word or a sentence more. */
  detail?: string;
  /** The failure. */
  error?: Error;
}
