// Running one attempt of a step's body.

import { Ending } from "../generated/quaystore.js";
import type { Port } from "../ports/port.js";
import { Transaction } from "../ports/transaction.js";
import { payloadText } from "../runtime/encode.js";
import { describe } from "../runtime/errors.js";
import { describeChain, isPermanent, stackOf } from "../worker/thrown.js";
import { asBodyOf } from "./nesting.js";
import type { Order, Pass } from "./pass.js";

/** What the body of a step gets. */
export interface StepContext {
  /** Aborts when the step times out, the run is cancelled or taken over, or the worker's time to stop has run out. */
  readonly signal: AbortSignal;
  /** The same for every attempt of this step, and different for every other step of any run. Give it to other systems. */
  readonly idempotencyKey: string;
  /** Which attempt this is. One that a crash cut short does not count. */
  readonly attempt: number;
}

type Attempt = Extract<Order, { type: "runBody" }>;

/** A value as JSON text. If it has none, the run fails and this throws. `call` is undefined for the run's own result. @internal */
export function valueText(pass: Pass, call: number | undefined, value: unknown): string | undefined {
  try {
    return value === undefined ? undefined : payloadText(value, pass.host.port.state.settings.maxPayloadBytes);
  } catch (error) {
    pass.tell((replay) => replay.notJson(call, describe(error)));
    throw error;
  }
}

function tellThrown(pass: Pass, { call, attempt }: Attempt, error: unknown): void {
  const ending = isPermanent(error) ? Ending.Permanent : Ending.Threw;
  const text = describeChain(error);
  const stack = stackOf(error);
  pass.tell((replay) => replay.bodyEnded(call, attempt, ending, text, stack, pass.now()));
}

/** @internal */
export async function runStep(pass: Pass, order: Attempt, body: (context: StepContext) => unknown): Promise<void> {
  const { call, attempt, idempotencyKey } = order;
  const { port } = pass.host;
  // It is made only if it is used, since that costs more than a quick step does.
  let controller: AbortController | undefined;
  const controlled = (): AbortController => (controller ??= new AbortController());
  const signalBody = (reason: unknown): void => controlled().abort(reason);
  const context = {
    attempt,
    idempotencyKey,
    get signal(): AbortSignal {
      return controlled().signal;
    },
  };
  pass.bodies.set(call, signalBody);
  pass.signalIfGivenUp(signalBody);
  try {
    // Inside somebody else's transaction, a body's writes would be theirs to roll back.
    for (let busy = port.whenFree(); busy; busy = port.whenFree()) await busy;
    const value = await asBodyOf(pass, call, () => body(context));
    // An attempt that has timed out counts for nothing, whatever it returns.
    if (pass.bodies.get(call) !== signalBody) return;
    const text = valueText(pass, call, value);
    pass.tell((replay) => replay.bodyEnded(call, attempt, Ending.Returned, text, undefined, pass.now()));
  } catch (error) {
    tellThrown(pass, order, error);
  } finally {
    if (pass.bodies.get(call) === signalBody) pass.bodies.delete(call);
  }
}

/** @internal */
export async function runTransaction(
  pass: Pass,
  order: Attempt,
  name: string,
  body: (tx: Transaction<boolean>) => unknown,
): Promise<void> {
  const { call, attempt } = order;
  const { port, queue } = pass.host;
  const refuseAsync = (): never => {
    const reason = "on this store a transaction's body must not be async; do the waiting in a step before it";
    pass.tell((replay) => replay.mistake(name, reason));
    throw new Error(reason);
  };
  const record = (inside: Port<boolean>, value: unknown): unknown => {
    const json = valueText(pass, call, value);
    const text = pass.tell((replay) => replay.recordWithin(call, json, pass.now()));
    return inside.call(() => ({ method: "workflow.recordStep", subject: queue.subject, text }));
  };
  const run = (inside: Port<boolean>): unknown => {
    // By the time its promise could be refused, what follows its first `await` could not be stopped.
    if (!port.isRemote && Object.prototype.toString.call(body) === "[object AsyncFunction]") refuseAsync();
    const value = asBodyOf(pass, call, () => body(new Transaction(inside)));
    if (port.isRemote) {
      // A body that is given up may never settle, and its transaction must not stay open.
      const givenUp = new Promise((_, reject) => pass.bodies.set(call, reject));
      return Promise.race([value, givenUp]).then((awaited) => record(inside, awaited));
    }
    if (!(value instanceof Promise)) return record(inside, value);
    value.catch(() => {});
    return refuseAsync();
  };
  try {
    for (let busy = port.whenFree(); busy; busy = port.whenFree()) await busy;
    const beganAt = pass.now();
    await port.transaction(run);
    pass.tell((replay) => replay.committed(call, attempt, beganAt));
  } catch (error) {
    tellThrown(pass, order, error);
  } finally {
    pass.bodies.delete(call);
  }
}
