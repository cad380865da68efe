// Wakes within one store: who waits on what.

import { EVERYTHING } from "./request.js";
import { after, onAbort } from "./wait.js";

export class Hub {
  readonly #topics = new Map<string, Set<() => void>>();
  /** Called when the first waiter comes. */
  onWanted = (): void => {};

  get topics(): string[] {
    return [...this.#topics.keys()];
  }

  get isWanted(): boolean {
    return this.#topics.size > 0;
  }

  /** Gives the function that unsubscribes. Subscribe first and read second, so that no commit falls between. */
  subscribe(topic: string, wake: () => void): () => void {
    const wakes = this.#topics.get(topic) ?? new Set();
    this.#topics.set(topic, wakes.add(wake));
    this.onWanted();
    return () => {
      if (wakes.delete(wake) && wakes.size === 0) this.#topics.delete(topic);
    };
  }

  wake(topic: string): void {
    for (const wakes of topic === EVERYTHING ? this.#topics.values() : [this.#topics.get(topic) ?? []]) {
      for (const wake of wakes) wake();
    }
  }
}

/** One subscription to a topic. Wakes that come while it is not waiting count as one. */
export class Waiter {
  #woken = false;
  #interrupt: (() => void) | undefined;
  readonly #ends: (() => void)[];

  /** `signal` cuts every wait short. */
  constructor(hub: Hub, topic: string, signal?: AbortSignal) {
    const wake = (): void => {
      this.#woken = true;
      this.#interrupt?.();
    };
    this.#ends = [hub.subscribe(topic, wake), onAbort(signal, wake), wake];
  }

  async wait(longestMs: number): Promise<void> {
    if (!this.#woken) {
      await new Promise<void>((resolve) => {
        const cancel = after(longestMs, resolve);
        this.#interrupt = () => resolve(cancel());
      });
    }
    this.#woken = false;
    this.#interrupt = undefined;
  }

  end(): void {
    for (const end of this.#ends) end();
  }
}
