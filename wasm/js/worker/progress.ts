// Writing one claim's progress, no more often than the core allows.

import { checkProgress } from "../generated/quaystore.js";
import type { Answer, StorePort } from "../ports/port.js";
import { payloadText } from "../runtime/encode.js";
import type { Request } from "../runtime/request.js";
import { after, monotonic } from "../runtime/wait.js";

export class ProgressWriter<Remote extends boolean> {
  readonly #port: StorePort<Remote>;
  readonly #request: (text: string) => Request;
  /** It stays here until its write has ended, so that a settlement which overtakes that write carries it. */
  #unwritten: string | undefined;
  /** Set while a write is under way, so that an earlier progress cannot land after a later one. It never rejects. */
  #writing: Promise<void> | undefined;
  #nextWriteAt = Number.NEGATIVE_INFINITY;
  #cancelTimer: (() => void) | undefined;
  #isValid = true;

  constructor(port: StorePort<Remote>, request: (text: string) => Request) {
    this.#port = port;
    this.#request = request;
  }

  get hasUnwritten(): boolean {
    return this.#unwritten !== undefined;
  }

  /** Writes `value` now or soon. Gives whether the claim was valid at the latest write. */
  set(value: unknown): Answer<boolean, Remote> {
    const set = (): boolean | Promise<boolean> => this.#set(value);
    return (this.#port.isRemote ? new Promise((resolve) => resolve(set())) : set()) as Answer<boolean, Remote>;
  }

  /** Takes what a settlement should carry. */
  takeUnwritten(): string | undefined {
    const text = this.#unwritten;
    this.#unwritten = undefined;
    this.#stopTimer();
    return text;
  }

  /** Writes what is unwritten. A failure is only reported. */
  async flush(stopped?: AbortSignal): Promise<void> {
    while (this.#writing) await this.#writing;
    if (this.#unwritten === undefined || this.#port.state.isClosed) return;
    try {
      await this.#write(this.#unwritten, (request) => this.#port.background(request, stopped));
    } catch (error) {
      this.#port.state.survived("setProgress", error);
    }
  }

  #set(value: unknown): boolean | Promise<boolean> {
    const text = payloadText(value, Number.POSITIVE_INFINITY);
    checkProgress(text);
    this.#unwritten = text;
    const wait = this.#nextWriteAt - monotonic();
    if (wait <= 0 && !this.#writing) return this.#write(text, (request) => this.#port.call(() => request));
    this.#cancelTimer ??= after(wait, () => {
      this.#cancelTimer = undefined;
      void this.flush();
    });
    return this.#isValid;
  }

  #stopTimer(): void {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
  }

  #write(text: string, send: (request: Request) => boolean | Promise<boolean>): boolean | Promise<boolean> {
    this.#stopTimer();
    this.#nextWriteAt = monotonic() + this.#port.state.settings.progressEvery;
    const end = (isValid = this.#isValid): void => {
      this.#isValid = isValid;
      this.#writing = undefined;
      if (this.#unwritten === text) this.#unwritten = undefined;
    };
    let answer: boolean | Promise<boolean> = this.#isValid;
    try {
      answer = send(this.#request(text));
      return answer;
    } finally {
      if (typeof answer === "boolean") end(answer);
      else this.#writing = answer.then(end, () => end());
    }
  }
}
