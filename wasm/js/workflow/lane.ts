// Sending the writes of one worker's passes. Those that gather while one request is under way share the next.

import { mostSharedWrites } from "../generated/quaystore.js";
import type { StorePort } from "../ports/port.js";
import { Outage } from "../runtime/outage.js";
import { nextTask, sleep } from "../runtime/wait.js";

/** The core's `Reply` for a write that is to be sent again by itself. */
const ALONE = "Alone";

/** @internal */
export class Lane {
  readonly #port: StorePort<boolean>;
  readonly #subject: string;
  readonly #waiting: { write: unknown; answer(reply: unknown): void }[] = [];
  #isSending = false;

  constructor(port: StorePort<boolean>, subject: string) {
    this.#port = port;
    this.#subject = subject;
  }

  /** Gives the reply. It goes on through an outage, until `signal` aborts. */
  async send(write: unknown, isShareable: boolean, signal: AbortSignal): Promise<unknown> {
    const shared = isShareable ? await this.#share(write) : ALONE;
    if (shared !== ALONE) return shared;
    const outage = new Outage(this.#port.state);
    for (;;) {
      try {
        return (await this.#request([write], true))[0];
      } catch (error) {
        await sleep(outage.survive("advance", error), signal);
        if (signal.aborted) throw error;
      }
    }
  }

  #request(writes: unknown[], isAlone: boolean): Promise<unknown[]> {
    const args = JSON.stringify({ isAlone });
    return this.#port.background({
      method: "workflow.advance",
      subject: this.#subject,
      args,
      text: JSON.stringify(writes),
    });
  }

  #share(write: unknown): Promise<unknown> {
    return new Promise((answer) => {
      this.#waiting.push({ write, answer });
      if (!this.#isSending) void this.#sendAll();
    });
  }

  async #sendAll(): Promise<void> {
    this.#isSending = true;
    while (this.#waiting.length > 0) {
      // The passes that were answered together make their next writes meanwhile.
      await nextTask();
      const group = this.#waiting.splice(0, mostSharedWrites());
      const writes = group.map(({ write }) => write);
      // After a failure each goes alone, and so learns of it.
      const replies = await this.#request(writes, false).catch(() => []);
      for (const [index, { answer }] of group.entries()) answer(replies[index] ?? ALONE);
    }
    this.#isSending = false;
  }
}
