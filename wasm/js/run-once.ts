// One job, run as a worker would run it.

import { hasCode } from "./errors.js";
import { Ending, renewAfter } from "./generated/quaystore.js";
import { type Ended, Handling, METHODS } from "./handling.js";
import { type Claim, ClaimedJob, type JobRow } from "./job.js";
import type { StorePort } from "./port.js";
import type { QueueId } from "./queue.js";
import { sleep } from "./wait.js";
import type { Handler } from "./worker.js";

export async function runOnce<T, Remote extends boolean>(
  port: StorePort<Remote>,
  { subject, storedName }: QueueId,
  [row, claim]: [JobRow, Claim],
  handler: Handler<T, Remote>,
): Promise<void> {
  const handling = new Handling(ClaimedJob.of<T, Remote>(port, subject, row, claim));
  const finished = new AbortController();
  const heartbeats = async (): Promise<void> => {
    const heartbeat = { method: "job.heartbeat", subject, args: JSON.stringify({ claim }) };
    for (;;) {
      await sleep(renewAfter(row.visibilityTimeout), finished.signal);
      if (finished.signal.aborted) return;
      try {
        if (!(await port.background(heartbeat, finished.signal))) return handling.lose();
      } catch (error) {
        if (finished.signal.aborted || hasCode(error, "Closed")) return handling.lose();
        port.shared.survived("heartbeat", error);
      }
    }
  };
  const settle = ([ending, text]: Ended): Promise<unknown> => {
    const [result, error] = ending === Ending.Returned ? [text, undefined] : [undefined, text];
    return port.background({
      method: `job.${METHODS[ending]}`,
      subject,
      args: JSON.stringify({ claim, error }),
      text: result,
    });
  };

  void heartbeats();
  const ended = await handling.run(handler, port.shared, storedName);
  finished.abort();
  await settle(ended).catch((error) => {
    if (!hasCode(error, "Codec") && !hasCode(error, "PayloadTooLarge")) throw error;
    return settle([Ending.Failed, error.message]);
  });
}
