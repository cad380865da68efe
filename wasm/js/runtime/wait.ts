// Timers. They are taken at load, so that a test's fake timers cannot stall a store on a manual clock.

const { setTimeout, clearTimeout, setImmediate, MessageChannel } = globalThis;
const { performance } = globalThis;
const monotonicNow = performance.now.bind(performance);

/** Beyond this `setTimeout` fires at once. Every caller checks the time again when woken. */
const LONGEST_TIMER = 2 ** 31 - 1;

export function monotonic(): number {
  return monotonicNow();
}

/** Calls `action` after `ms`, and gives the function that cancels it. A `background` timer lets the process exit. */
export function after(ms: number, action: () => void, background = false): () => void {
  const timer = setTimeout(action, Math.min(Math.ceil(Math.max(ms, 0)), LONGEST_TIMER));
  if (background) timer.unref?.();
  return () => clearTimeout(timer);
}

/** There a message is delivered without letting timers run. */
const isWorkerd = globalThis.navigator?.userAgent === "Cloudflare-Workers";

/** It waits for a message, since browsers slow down chains of `setTimeout`. */
let turn = (): Promise<void> => {
  return new Promise((resolve) => {
    if (isWorkerd || !MessageChannel) return void (setImmediate ?? setTimeout)(resolve);
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(undefined);
  });
};

/** Gives `nextTask` the host's own way to let the event loop turn. */
export function useTurn(ofHost: () => Promise<void>): void {
  turn = ofHost;
}

/** Lets IO and timers run. */
export function nextTask(): Promise<void> {
  return turn();
}

const LONGEST_RUN_MS = 10;
/** For hosts whose clock stands still until the event loop turns. */
const MOST_CALLS_IN_A_RUN = 256;
let runBeganAt = 0;
let callsInRun = 0;

/** Now and then lets the event loop turn. A loop that awaits only a synchronous database would never let it. */
export async function breathe(): Promise<void> {
  if (++callsInRun < MOST_CALLS_IN_A_RUN && monotonic() - runBeganAt < LONGEST_RUN_MS) return;
  await nextTask();
  runBeganAt = monotonic();
  callsInRun = 0;
}

/**
 * Gives a function that has `action` called in a microtask, once however often it is itself called before then.
 *
 * `action` runs in the async context that is current now, such as an `AsyncLocalStorage`'s, and never in its caller's.
 * That is because a promise's reaction runs in the context where it was added.
 */
export function deferredInThisContext(action: () => void): () => void {
  let trigger: () => void;
  const arm = (): void => {
    void new Promise<void>((resolve) => {
      trigger = resolve;
    }).then(fire);
  };
  const fire = (): void => {
    // First, so that whatever `action` does to the context is not carried into the next call.
    arm();
    action();
  };
  arm();
  return () => trigger();
}

/** Calls `action` when `signal` aborts, now if it has, and gives the function that cancels it. */
export function onAbort(signal: AbortSignal | undefined, action: () => void): () => void {
  if (signal?.aborted) action();
  else signal?.addEventListener("abort", action, { once: true });
  return () => signal?.removeEventListener("abort", action);
}

/** Resolves after `ms`, or as soon as `signal` aborts. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    let forget = (): void => {};
    const cancel = after(ms, () => resolve(forget()));
    forget = onAbort(signal, () => resolve(cancel()));
  });
}

/** Blocks the thread. Only called where another process can hold a lock, and those hosts allow it. */
export function block(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

/** A random id. `randomUUID` is missing outside secure contexts. */
export function freshId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
