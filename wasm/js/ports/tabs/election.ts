// A tab's standing offer to be the owner.

import { afterFailures } from "../../generated/quaystore.js";
import { QuaystoreError } from "../../runtime/errors.js";
import { after, onAbort, sleep } from "../../runtime/wait.js";
import { type Failure, fromFailure, names, type Start } from "./protocol.js";

/** How long the worker gets to close the database. After that the WAL is left for the next owner to recover. */
const CLOSE_WITHIN = 1000;

/** Queues for the owner's lock, and runs the worker while holding it, until `signal` aborts. */
export async function standForOwner(
  start: Start,
  signal: AbortSignal,
  onFailure: (error: Error) => void,
): Promise<void> {
  for (let failures = 1; !signal.aborted; failures++) {
    try {
      await navigator.locks.request(names(start.database).ownerLock, { signal }, () => runWorker(start, signal));
    } catch (error) {
      if (!signal.aborted) onFailure(error as Error);
      await sleep(afterFailures(failures), signal);
    }
  }
}

/** A signal's reason for when the page is about to stop running, and cannot wait for an answer. */
export const AT_ONCE = "atOnce";

function runWorker(start: Start, signal: AbortSignal): Promise<void> {
  // Bundlers know this form, and build the worker.
  const worker = new Worker(new URL("./owner-worker.js", import.meta.url), { type: "module", name: "quaystore" });
  let forget = (): void => {};
  const ended = new Promise<void>((resolve, reject) => {
    worker.onmessage = ({ data }: MessageEvent<Failure | "closed">) =>
      data === "closed" ? resolve() : reject(fromFailure(data));
    worker.onerror = ({ message = "its script did not load" }) =>
      reject(new QuaystoreError("Database", `quaystore's worker failed: ${message}`));
    worker.postMessage(start);
    forget = onAbort(signal, () => {
      if (signal.reason === AT_ONCE) return resolve(worker.terminate());
      worker.postMessage("close");
      after(CLOSE_WITHIN, resolve);
    });
  });
  return ended.finally(() => {
    forget();
    worker.terminate();
  });
}
