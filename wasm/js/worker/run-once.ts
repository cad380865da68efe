// One job, run as a worker would run it.

import { Settled, warningIfAcked } from "../generated/quaystore.js";
import type { StorePort } from "../ports/port.js";
import { QuaystoreError } from "../runtime/errors.js";
import type { QueueId } from "../runtime/queue-id.js";
import type { Runner } from "../runtime/store-state.js";
import { after, sleep } from "../runtime/wait.js";
import { type Ended, Handling, NOT_RUN } from "./handling.js";
import type { Handler } from "./job.js";
import { type Claim, ClaimedJob, type JobRow, jobRequest } from "./job.js";
import { keep } from "./renewal.js";

export async function runOnce<T, Remote extends boolean>(
  port: StorePort<Remote>,
  queue: QueueId,
  [row, claim]: [JobRow, Claim],
  handler: Handler<T, Remote>,
): Promise<void> {
  const { subject, storedName } = queue;
  const job = ClaimedJob.of<T, Remote>(port, queue, row, claim);
  const handling = new Handling(job);
  const finished = new AbortController();
  const settled = new AbortController();
  const keepAlive = { method: "alive.heartbeat", subject, args: JSON.stringify({ claim }) };
  const settle = async (ended: Ended): Promise<void> => {
    const { method, result, error } = handling.settlement(ended, port.state.settings.maxPayloadBytes);
    // Settling a job that its handler has settled would be reported as stale work.
    if (handling.settled !== Settled.No && !(await port.background(keepAlive))) return;
    const request = jobRequest(`job.${method}`, subject, { claim, error, stack: ended.stack }, result);
    const hasLanded = await port.background<number>(request);
    const warning = hasLanded && method === "ack" && warningIfAcked(handling.settled, storedName, job.id);
    if (warning) port.state.report(warning);
  };

  // Closing the store waits for it as for a worker, and then signals it and gives its job back.
  let giveUp = (): void => {};
  const abandoned = new Promise<Ended>((resolve) => {
    giveUp = () => {
      handling.abort(new QuaystoreError("Timeout", "the store has closed"));
      resolve(NOT_RUN);
    };
  });
  const runner: Runner = {
    async stop({ timeout = 0 } = {}) {
      const cancel = after(timeout, giveUp);
      await sleep(timeout + port.state.settings.stopGrace, settled.signal);
      cancel();
      port.state.runners.delete(runner);
    },
  };
  port.state.runners.add(runner);
  void keep(port, keepAlive, job.visibilityTimeout, port.state.elapsed(), finished).then((wasLost) => {
    if (wasLost) handling.lose();
  });
  const ended = await Promise.race([handling.run(handler, port, storedName, finished.signal), abandoned]);
  finished.abort();
  try {
    await settle(ended);
  } finally {
    port.state.runners.delete(runner);
    settled.abort();
  }
}
