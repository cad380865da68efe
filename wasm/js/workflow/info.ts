// Runs as they were when read.

import { parsedOrNull } from "../runtime/encode.js";

/** What a run is doing, or how it ended. One that needs only a worker is `running`. Later versions may add more. */
export type RunStatus = "running" | "waiting" | "done" | "failed" | "cancelled";

/** A run that a search found. */
export interface RunInfo<Input = unknown, Output = unknown> {
  /** Its id. */
  readonly id: string;
  /** Its status. */
  readonly status: RunStatus;
  /** What it was started with. */
  readonly input: Input;
  /** What it returned, once it is done. */
  readonly result: Output | null;
  /** Why it failed, if it has. */
  readonly error: string | null;
  /** The key that per-key controls go by. */
  readonly key: string | null;
  /** The `version` of the handle that started it. */
  readonly version: number | string | null;
  /** When it was started. */
  readonly startedAt: number;
  /** When it ended. */
  readonly finishedAt: number | null;
  /** The id of its job. While it is live or failed, `store.job` has its crashes, and the stack of its error. */
  readonly jobId: number;
}

/** The method that made a call in a run's journal. Later versions may add more. */
export type StepKind = "step" | "transaction" | "sleep" | "waitFor" | "child" | "children";

/**
 * Whether a call has a value, has a final error, or waits for a time, a signal, its children or its next attempt.
 * Later versions may add more.
 */
export type StepStatus = "done" | "failed" | "waiting";

/** The children of one call. */
export interface ChildRuns {
  /** Their workflow. */
  readonly workflow: string;
  /** Their ids, in the order of their inputs. */
  readonly ids: string[];
  /** How many of them have ended. */
  readonly ended: number;
}

/** The run that started another as its child. */
export interface ParentRun {
  /** Its workflow. */
  readonly workflow: string;
  /** Its id. */
  readonly id: string;
}

/** One call in a run's journal. A step is there once its first attempt has ended. */
export interface StepInfo {
  /** Its name. */
  readonly name: string;
  /** The method that made it. */
  readonly kind: StepKind;
  /** How far it has come. */
  readonly status: StepStatus;
  /** How many attempts of its body have ended. */
  readonly attempts: number;
  /** Its value, once it is done. */
  readonly result: unknown;
  /** The error of its latest attempt, unless it is done. */
  readonly error: string | null;
  /** Where a JavaScript body threw that. */
  readonly stack: string | null;
  /** When it began. */
  readonly startedAt: number;
  /** When it got its outcome. */
  readonly finishedAt: number | null;
  /** When it wakes, times out or is tried again, while it waits. */
  readonly dueAt: number | null;
  /** Its children, if it has any. */
  readonly children: ChildRuns | null;
}

/** A run and its journal. */
export interface RunDetails<Input = unknown, Output = unknown> extends RunInfo<Input, Output> {
  /** Its calls, in the order in which they were first made. */
  readonly steps: StepInfo[];
  /** The run that it is a child of, while that is kept. */
  readonly parent: ParentRun | null;
}

/** What to search a workflow's runs for. */
export interface RunSearch {
  /** One status, or any of several. */
  status?: RunStatus | readonly RunStatus[];
  /** The most runs to give. Default 100. */
  limit?: number;
  /** The cursor of the page before. */
  cursor?: string | null | undefined;
}

/** Some of the runs that match, newest first. It may be short or empty and yet not be the last. */
export interface RunPage<Input = unknown, Output = unknown> {
  /** The runs. */
  readonly runs: RunInfo<Input, Output>[];
  /** Where to go on, or `null` once every run has been looked at. */
  readonly cursor: string | null;
}

/** The core's `RunDetails`, in which users' values are JSON text. @internal */
export type DetailsRow = Pick<RunDetails, "steps" | "parent"> & { run: RunInfo };

/** @internal */
export function runInfo<Input, Output>(row: RunInfo): RunInfo<Input, Output> {
  const values = {
    input: parsedOrNull(row.input),
    result: parsedOrNull(row.result),
    version: parsedOrNull(row.version),
  };
  return { ...row, ...values } as RunInfo<Input, Output>;
}

/** @internal */
export function runDetails<Input, Output>({ run, steps, parent }: DetailsRow): RunDetails<Input, Output> {
  const parsed = steps.map((step) => ({ ...step, result: parsedOrNull(step.result) }));
  return { ...runInfo<Input, Output>(run), steps: parsed, parent };
}
