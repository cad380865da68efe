// Timers. They are taken at load, so that a test's fake timers cannot stall a store on a manual clock.

const { setTimeout, clearTimeout, setImmediate } = globalThis;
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

/** Lets IO and timers run. Browsers slow down chains of `setTimeout`, but not messages. */
export function nextTask(): Promise<void> {
  return new Promise((resolve) => {
    if (typeof document === "undefined") return void (setImmediate ?? setTimeout)(resolve);
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(undefined);
  });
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
