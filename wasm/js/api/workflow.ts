import { describeWorkflow } from "../generated/quaystore.js";
import type { Answer, Port, StorePort } from "../ports/port.js";
import { type DriverTransaction, nothing, Transaction } from "../ports/transaction.js";
import { argsText, callable, listOf, nameText, payloadLines, payloadText, plainOptions } from "../runtime/encode.js";
import { invalid } from "../runtime/errors.js";
import { checked, type QueueOptions, type QueueSettings } from "../runtime/options.js";
import type { QueueId } from "../runtime/queue-id.js";
import type { Request } from "../runtime/request.js";
import type { WorkOptions } from "../worker/job.js";
import { Worker } from "../worker/worker.js";
import {
  type DetailsRow,
  type RunDetails,
  type RunPage,
  type RunSearch,
  runDetails,
  runInfo,
} from "../workflow/info.js";
import { Lane } from "../workflow/lane.js";
import { Pass, type PassHost } from "../workflow/pass.js";
import { callFunction, handles, type Run, type WorkflowOf } from "../workflow/run.js";
import { waitForRun } from "./wait-for.js";

/** What a handle stamps on the runs that it starts. The backoff is that of their steps. */
export interface WorkflowOptions extends Pick<QueueOptions, "visibilityTimeout" | "backoffBase" | "backoffMax"> {
  /** How long a run is kept once it has ended. Default 7 days. */
  retention?: number;
  /** What `run.version` gives, so that a function can tell runs of older code. No run is routed by it. */
  version?: number | string;
}

/** One run's options. */
export interface StartOptions {
  /** Its id, which is unique within the workflow. By default it gets a random one. */
  id?: string;
  /** The tenant or entity that per-key controls go by. */
  key?: string;
  /** How long until it begins. */
  delay?: number;
  /** Higher runs first. Default 0. */
  priority?: number;
}

/** The settings that are stored with a workflow. They bind its runs as a queue's bind its jobs. */
export type WorkflowSettings = Omit<
  QueueSettings,
  "maxAttempts" | "resultTtl" | "deadRetention" | "history" | "onDead"
>;

/** The options of a workflow's worker. */
export type WorkflowWorkOptions = Pick<WorkOptions, "concurrency" | "autoStart" | "worker">;

function request({ subject }: QueueId, method: string, args: object, text?: string): Request {
  return { method, subject, args: argsText(args), text };
}

/** @internal */
export function workflowId(name: string, options: WorkflowOptions | undefined): QueueId {
  return describeWorkflow(nameText("workflow name", name), plainOptions(options));
}

/** What can be done with a workflow inside a transaction too. */
export class WorkflowWithin<Input = unknown, Output = unknown, Remote extends boolean = false> {
  /** The workflow's name. */
  readonly name: string;
  readonly #port: Port<Remote>;
  readonly #id: QueueId;

  /** @internal */
  constructor(port: Port<Remote>, name: string, id: QueueId) {
    this.name = name;
    this.#port = port;
    this.#id = id;
  }

  #start(inputs: unknown[], each: unknown[]): Request {
    const text = payloadLines(inputs, this.#port.state.settings.maxPayloadBytes);
    return request(this.#id, "workflow.start", { each }, text);
  }

  /** Starts a run, and gives its id. If a run with that id is live or still kept, it starts nothing. */
  start(input: Input, options?: StartOptions): Answer<string, Remote> {
    return this.#port.call(
      () => this.#start([input ?? null], [options ?? null]),
      ([id]: [string]) => id,
    );
  }

  /** Starts runs, all or none, and gives their ids in order. A function gives each its own options. */
  startMany(
    inputs: Iterable<Input>,
    options?: Omit<StartOptions, "id"> | ((input: Input, index: number) => StartOptions | undefined),
  ): Answer<string[], Remote> {
    return this.#port.call(() => {
      const all = listOf("inputs", inputs);
      if (all.length > 1 && typeof options === "object" && (options as StartOptions | null)?.id != null) {
        throw invalid("runs cannot share an id; pass a function that gives each its own");
      }
      const each = all.map((input, index) => (typeof options === "function" ? options(input, index) : options) ?? null);
      return this.#start(all, each);
    });
  }

  /**
   * Keeps a signal for a run until it waits for that name. Gives whether the run was live; if not, the signal is dropped.
   * So is one with the name and the `dedupeKey` of an earlier one.
   */
  signal(id: string, name: string, payload: unknown = null, options?: { dedupeKey?: string }): Answer<boolean, Remote> {
    const text = (): string => payloadText(payload, this.#port.state.settings.maxPayloadBytes);
    return this.#port.call(() => request(this.#id, "workflow.signal", { id, name, options }, text()));
  }

  /** Reads a run with its journal. */
  get(id: string): Answer<RunDetails<Input, Output> | null, Remote> {
    return this.#port.call(
      () => request(this.#id, "workflow.getRun", { id }),
      (row: DetailsRow | null) => row && runDetails<Input, Output>(row),
    );
  }

  /** Ends a live run and its children, and gives whether there was one. Running steps are signalled, and no more code runs. */
  cancel(id: string): Answer<boolean, Remote> {
    return this.#port.call(() => request(this.#id, "workflow.cancelRun", { id }));
  }

  /** Resumes a failed run, and gives whether there was one. It keeps its journal, but for the call whose error ended it. */
  retry(id: string): Answer<boolean, Remote> {
    return this.#port.call(() => request(this.#id, "workflow.retryRun", { id }));
  }
}

/** A handle on one workflow, whose runs take an `Input` and give an `Output`. */
export class Workflow<Input = unknown, Output = unknown, Remote extends boolean = false>
  extends WorkflowWithin<Input, Output, Remote>
  implements WorkflowOf<Input, Output>
{
  /** It is never there. It only carries the types. */
  declare readonly "~types": (input: Input) => Output;
  readonly #port: StorePort<Remote>;
  readonly #id: QueueId;

  /** @internal */
  constructor(port: StorePort<Remote>, name: string, id: QueueId) {
    super(port, name, id);
    this.#port = port;
    this.#id = id;
    handles.set(this, { id, state: port.state });
  }

  /** The same workflow, with its calls inside `tx`. */
  within(tx: Transaction<Remote> | DriverTransaction): WorkflowWithin<Input, Output, Remote> {
    return new WorkflowWithin(Transaction.portOf(tx, this.#port), this.name, this.#id);
  }

  /**
   * Starts a worker that runs `definition` for this workflow's runs. It is called from the top each time that a run
   * resumes, so whatever has an effect or may differ belongs in a step. A run that waits takes no slot.
   */
  work(definition: (run: Run<Input, Remote>) => Output | Promise<Output>, options?: WorkflowWorkOptions): Worker {
    callable("the function", definition);
    if ((options as WorkOptions | undefined)?.onError !== undefined) {
      throw invalid("a workflow's worker takes no onError; catch the StepError in the function, or use onEvent");
    }
    checked("workOnRuns", options);
    const host: PassHost = {
      port: this.#port,
      queue: this.#id,
      lane: new Lane(this.#port, this.#id.subject),
      isStopping: () => worker.isStopping,
      begin: (pass, run) => void callFunction(pass, run, definition),
    };
    const worker: Worker = new Worker(
      this.#port,
      this.#id,
      { method: "work", handler: (job, { signal }) => new Pass(host, job, signal).run() },
      options,
    );
    return worker;
  }

  /**
   * Waits for a run to be done, in any process, and gives its result. It rejects with `JobDead` if the run has failed,
   * with `JobGone` if it was cancelled or is not there, or with `Timeout`.
   */
  async result(id: string, options?: { timeout?: number; signal?: AbortSignal }): Promise<Output> {
    return JSON.parse(await waitForRun(this.#port, this.#id, request(this.#id, "workflow.result", { id }), options));
  }

  /** Finds runs by their status, newest first. Go on for as long as it gives a cursor. */
  search(options?: RunSearch): Answer<RunPage<Input, Output>, Remote> {
    return this.#port.call(
      () => request(this.#id, "workflow.searchRuns", { options }),
      ({ runs, cursor }: RunPage) => ({ runs: runs.map(runInfo<Input, Output>), cursor }),
    );
  }

  /** Merges `settings` into those that are stored with the workflow. A limit counts the runs that are not waiting. */
  configure(settings: WorkflowSettings): Answer<void, Remote> {
    return this.#port.call(() => request(this.#id, "queue.configure", { options: settings }), nothing);
  }

  /** Stops runs from beginning or resuming in every process, for good or `until` a time. */
  pause(options?: { until?: number | Date }): Answer<void, Remote> {
    return this.#port.call(() => request(this.#id, "queue.pause", { options }), nothing);
  }

  /** Ends a pause. */
  resume(): Answer<void, Remote> {
    return this.#port.call(() => request(this.#id, "queue.resume", {}), nothing);
  }
}
