// One job, run as a worker would run it.

import { hasCode, QuaystoreError } from "./errors.js";
import { Ending } from "./generated/quaystore.js";
import { type Ended, Handling, METHODS } from "./handling.js";
import { type Claim, ClaimedJob, type JobRow } from "./job.js";
import type { StorePort } from "./port.js";
import type { QueueId } from "./queue.js";
import { keep } from "./renewal.js";
import type { Runner } from "./shared.js";
import { after, sleep } from "./wait.js";
import type { Handler } from "./worker.js";

export async function runOnce<T, Remote extends boolean>(
  port: StorePort<Remote>,
  { subject, storedName }: QueueId,
  [row, claim]: [JobRow, Claim],
  handler: Handler<T, Remote>,
): Promise<void> {
  const job = ClaimedJob.of<T, Remote>(port, subject, row, claim);
  const handling = new Handling(job);
  const [finished, settled] = [new AbortController(), new AbortController()];
  const keepAlive = { method: "alive.heartbeat", subject, args: JSON.stringify({ claim }) };
  const settle = async ([ending, text]: Ended): Promise<void> => {
    // Settling a job that its handler has settled would be reported as stale work.
    if (handling.maybeSettled && !(await port.background(keepAlive))) return;
    const [result, error] = ending === Ending.Returned ? [text, undefined] : [undefined, text];
    await port.background({
      method: `job.${METHODS[ending]}`,
      subject,
      args: JSON.stringify({ claim, error }),
      text: result,
    });
  };

  // Closing the store waits for it as for a worker, and then signals it and gives its job back.
  let giveUp = (): void => {};
  const abandoned = new Promise<Ended>((resolve) => {
    giveUp = () => {
      handling.abort(new QuaystoreError("Timeout", "the store has closed"));
      resolve([Ending.Released, undefined]);
    };
  });
  const runner: Runner = {
    async stop({ timeout = 0 } = {}) {
      const cancel = after(timeout, giveUp);
      await sleep(timeout + port.shared.settings.stopGrace, settled.signal);
      cancel();
      port.shared.runners.delete(runner);
    },
  };
  port.shared.runners.add(runner);
  void keep(port, keepAlive, job.visibilityTimeout, port.shared.elapsed(), finished).then((wasLost) => {
    if (wasLost) handling.lose();
  });
  const ended = await Promise.race([handling.run(handler, port, storedName, finished.signal), abandoned]);
  finished.abort();
  await settle(ended)
    .catch((error) => {
      if (!hasCode(error, "Codec") && !hasCode(error, "PayloadTooLarge")) throw error;
      return settle([Ending.Failed, error.message]);
    })
    .finally(() => {
      port.shared.runners.delete(runner);
      settled.abort();
    });
}
