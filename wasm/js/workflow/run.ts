// What a workflow's function is given.

import type { Transaction } from "../ports/transaction.js";
import { argsText, callable, isDate, listOf, parsedOrNull, payloadLines } from "../runtime/encode.js";
import { invalid } from "../runtime/errors.js";
import type { QueueId } from "../runtime/queue-id.js";
import type { StoreState } from "../runtime/store-state.js";
import { causesOf, describeChain, stackOf } from "../worker/thrown.js";
import { runStep, runTransaction, type StepContext, valueText } from "./bodies.js";
import type { Begin, Order, Pass } from "./pass.js";
import { StepError } from "./step-error.js";

/** A step's options. */
export interface StepOptions {
  /** How many attempts it gets; it may be `Infinity`. Default 3. */
  maxAttempts?: number;
  /** How long each attempt may run. Then its signal aborts and it fails, whether or not it stops. */
  timeout?: number;
}

/** A signal that a wait has taken. */
export interface Signal<Payload = unknown, Name extends string = string> {
  /** Its name. */
  readonly name: Name;
  /** What it carried. */
  readonly payload: Payload;
}

/** How one of several children ended. */
export type ChildResult<Output> = { ok: true; value: Output } | { ok: false; error: string };

/** A workflow's handle, as a parent or a schedule takes it. */
export interface WorkflowOf<Input, Output> {
  /** Its name. */
  readonly name: string;
  /** It is never there. It carries the types, and keeps other objects with a name from passing for a handle. */
  readonly "~types": (input: Input) => Output;
}

/** The queue and the store of each workflow's handle. @internal */
export const handles = new WeakMap<object, { id: QueueId; state: StoreState }>();

/** @internal */
export function idOfWorkflow(workflow: object, state: StoreState): QueueId {
  const handle = handles.get(workflow);
  if (handle?.state !== state) throw invalid("the workflow must be a handle from this store's workflow()");
  return handle.id;
}

/**
 * One run, as its function sees it. Each call takes a name that no other call of the run has. A call that the journal
 * has gives its recorded outcome, and runs nothing. When the run suspends, the promises that wait stay unsettled.
 */
export class Run<Input = unknown, Remote extends boolean = false> {
  /** Its id. */
  readonly id: string;
  /** What it was started with. */
  readonly input: Input;
  /** The `version` of the handle that started it. */
  readonly version: number | string | null;
  readonly #pass: Pass;

  /** @internal */
  constructor(pass: Pass, { id, input, version }: Begin) {
    this.#pass = pass;
    this.id = id;
    this.input = JSON.parse(input);
    this.version = parsedOrNull(version) as number | string | null;
  }

  /**
   * Runs `body` at least once, and records its value, which comes back as it does from JSON. After its last attempt,
   * or a `PermanentError`, it throws a `StepError`.
   */
  step<T>(name: string, body: (context: StepContext) => T | Promise<T>, options?: StepOptions): Promise<T> {
    const call = this.#pass.call("step", name, () => [callable("its body", body) && argsText({ options })]);
    return this.#outcome(name, call, (order) => runStep(this.#pass, order, body));
  }

  /**
   * A step whose writes commit with its record, so that they happen exactly once. Its body may be async only on a store
   * from `connect()`.
   */
  transaction<T>(
    name: string,
    body: (tx: Transaction<Remote>) => Remote extends true ? T | Promise<T> : T,
    options?: Pick<StepOptions, "maxAttempts">,
  ): Promise<T> {
    const call = this.#pass.call("transaction", name, () => [callable("its body", body) && argsText({ options })]);
    const anyBody = body as (tx: Transaction<boolean>) => unknown;
    return this.#outcome(name, call, (order) => runTransaction(this.#pass, order, name, anyBody));
  }

  /** Waits for so many milliseconds from when it is first reached, or until a `Date`. */
  sleep(name: string, time: number | Date): Promise<void> {
    const args = (): object => (isDate(time) ? { until: time } : { "its length": time });
    return this.#outcome(
      name,
      this.#pass.call("sleep", name, () => [argsText(args())]),
    );
  }

  /** Takes the oldest signal that has one of these names, and waits if there is none. After `timeout` it gives `null`. */
  waitFor<Payload = unknown, Name extends string = string>(
    name: string,
    signals: Name | readonly Name[],
    options: { timeout?: number },
  ): Promise<Signal<Payload, Name> | null>;
  /** Takes the oldest signal that has one of these names, and waits if there is none. */
  waitFor<Payload = unknown, Name extends string = string>(
    name: string,
    signals: Name | readonly Name[],
  ): Promise<Signal<Payload, Name>>;
  waitFor(name: string, signals: string | readonly string[], options?: { timeout?: number }): Promise<Signal | null> {
    const args = (): string => argsText({ signals: typeof signals === "string" ? [signals] : signals, options });
    return this.#outcome(
      name,
      this.#pass.call("waitFor", name, () => [args()]),
    );
  }

  /** Starts a run of `workflow`, and gives its result. It throws a `StepError` if that fails or is cancelled. */
  child<ChildInput, Output>(
    name: string,
    workflow: WorkflowOf<ChildInput, Output>,
    input: ChildInput,
  ): Promise<Output> {
    return this.#children("child", name, workflow, () => [input ?? null]);
  }

  /** Starts a run for each of up to 10,000 inputs. Once all have ended, it gives how each did, in order. */
  children<ChildInput, Output>(
    name: string,
    workflow: WorkflowOf<ChildInput, Output>,
    inputs: Iterable<ChildInput>,
  ): Promise<ChildResult<Output>[]> {
    return this.#children("children", name, workflow, () => listOf("its inputs", inputs));
  }

  #children<T>(method: string, name: string, workflow: object, inputs: () => unknown[]): Promise<T> {
    const { state } = this.#pass.host.port;
    const call = this.#pass.call(method, name, () => [
      JSON.stringify({ workflow: idOfWorkflow(workflow, state).subject }),
      payloadLines(inputs(), state.settings.maxPayloadBytes),
    ]);
    return this.#outcome(name, call);
  }

  /** It runs in the caller's async context, and so do the bodies. */
  #outcome<T>(
    name: string,
    call: number | undefined,
    attempt?: (order: Order & { type: "runBody" }) => Promise<void>,
  ): Promise<T> {
    const outcome = (async (): Promise<T> => {
      for (;;) {
        const order = await this.#pass.nextOrder(call);
        if (order.type === "give") return JSON.parse(order.value);
        if (order.type === "throw") throw new StepError(name, order.message);
        void attempt?.(order);
      }
    })();
    // The function may await it only later, and a rejection that is unhandled until then would end the process.
    outcome.catch(() => {});
    return outcome;
  }
}

/** Calls a workflow's function, and tells the pass how it ends. @internal */
export async function callFunction(pass: Pass, begin: Begin, definition: (run: never) => unknown): Promise<void> {
  try {
    const result = valueText(pass, undefined, await definition(new Run(pass, begin) as never));
    pass.tell((replay) => replay.returned(result));
  } catch (error) {
    const step = causesOf(error).find((cause) => cause instanceof StepError)?.step;
    const text = describeChain(error);
    const stack = stackOf(error);
    pass.tell((replay) => replay.threw(text, stack, step));
  }
}
