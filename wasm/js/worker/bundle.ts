// One call of a `workBatch` handler. Each of its jobs goes the way of any other, with a handler that stands in for it.

import { Settled } from "../generated/quaystore.js";
import { ClaimedJob, type Handler, type Job, type WorkOptions } from "./job.js";

/** The options of a worker whose handler takes many jobs at once. `concurrency` and `timeout` are those of its calls. */
export interface WorkBatchOptions<T = unknown> extends Omit<WorkOptions<T>, "prefetch"> {
  /** The most jobs that the handler gets at once, up to 10,000. Default 100. */
  size?: number;
  /** How long the first job of a batch waits for others. Default 0: the handler gets what is ready. */
  wait?: number;
}

/**
 * Does many jobs. `signal` aborts when it times out, the worker's time to stop has run out, or it has lost the claim of
 * every job that it has not settled.
 */
export type BatchHandler<T = unknown, Remote extends boolean = false> = (
  jobs: Job<T, Remote>[],
  context: { readonly signal: AbortSignal },
) => unknown;

/** Runs one job with `handler`, or without calling it if the job cannot run. @internal */
export type RunJob = (handler: Handler<unknown, boolean>) => Promise<void>;

interface Member {
  job: Job<unknown, boolean>;
  signal: AbortSignal;
}

/** Gives a promise while somebody else's transaction is open. @internal */
export type WhenFree = () => Promise<void> | undefined;

/** Calls `handler` once, on those of the jobs that get as far as their handlers. @internal */
export function runTogether(runs: RunJob[], handler: BatchHandler<unknown, boolean>, whenFree: WhenFree): void {
  const members: Member[] = [];
  let missing = runs.length;
  let gathered = (): void => {};
  const ended = new Promise<void>((resolve) => {
    gathered = resolve;
  }).then(() => (members.length > 0 ? call(handler, members, whenFree) : new Set()));
  const arrive = (): void => {
    missing -= 1;
    if (missing === 0) gathered();
  };

  for (const run of runs) {
    let hasJoined = false;
    const join: Handler<unknown, boolean> = async (job, { signal }) => {
      const member = { job, signal };
      hasJoined = true;
      members.push(member);
      arrive();
      // To return would ack a job that has not run.
      if (!(await ended).has(member)) throw signal.reason;
    };
    void run(join).then(() => hasJoined || arrive());
  }
}

/** Gives the members that the handler got. */
async function call(
  handler: BatchHandler<unknown, boolean>,
  members: Member[],
  whenFree: WhenFree,
): Promise<Set<Member>> {
  // A transaction may have begun since each job's own check. There is no await between this one and the call.
  for (let busy = whenFree(); busy; busy = whenFree()) await busy;
  const live = members.filter(({ signal }) => !signal.aborted);
  const jobs = live.map(({ job }) => job);
  if (jobs.length > 0) await handler(jobs, { signal: whenNoneIsLeft(live) });
  return new Set(live);
}

/** One cancelled job must not cost all the others an attempt. */
function whenNoneIsLeft(members: Member[]): AbortSignal {
  const none = new AbortController();
  const left = [...members];
  const isGone = ({ job, signal }: Member): boolean => signal.aborted || ClaimedJob.settled(job) !== Settled.No;
  for (const { signal } of members) {
    signal.addEventListener("abort", () => {
      for (let last = left.at(-1); last && isGone(last); last = left.at(-1)) left.pop();
      if (left.length === 0) none.abort(signal.reason);
    });
  }
  return none.signal;
}
