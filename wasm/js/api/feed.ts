import type { StorePort } from "../ports/port.js";
import { Waiter } from "../runtime/hub.js";
import type { Request } from "../runtime/request.js";
import { nextTask, onAbort } from "../runtime/wait.js";

/** Where a feed's items come from. @internal */
export interface Source<Item, Page> {
  topic: string;
  /** The request for the page after the last one taken. */
  next(): Request;
  /** Gives a page's items, and whether there may be more already. */
  take(page: Page): [items: Item[], more: boolean];
  /** Told of each item as it is handed out. */
  yielded?(item: Item): void;
}

/**
 * Items to read with `for await`. It ends when it is closed, its signal aborts or the store closes. It reads a page
 * only when the last is used up, so a reader that stops holds no more than that.
 */
export class Feed<Item> implements AsyncIterableIterator<Item>, Disposable, AsyncDisposable {
  readonly #port: StorePort<boolean>;
  readonly #source: Source<Item, never>;
  readonly #waiter: Waiter;
  readonly #closed = new AbortController();
  readonly #forgetSignal: () => void = () => {};
  readonly #close = (): void => this.close();
  #items: Item[] = [];
  #isCaughtUp = false;
  #previous: Promise<unknown> = Promise.resolve();

  /** @internal */
  constructor(port: StorePort<boolean>, source: Source<Item, never>, signal: AbortSignal | undefined) {
    this.#port = port;
    this.#source = source;
    this.#waiter = new Waiter(port.state.hub, source.topic);
    port.state.feeds.add(this.#close);
    this.#forgetSignal = onAbort(signal, this.#close);
  }

  /** The next item. After a storage error, with which it rejects, it can be called again and goes on from where it was. */
  next(): Promise<IteratorResult<Item, undefined>> {
    const read = (): Promise<IteratorResult<Item, undefined>> => this.#read();
    const result = this.#previous.then(read, read);
    this.#previous = result;
    return result;
  }

  async #read(): Promise<IteratorResult<Item, undefined>> {
    const { signal } = this.#closed;
    while (!signal.aborted) {
      const value = this.#items.pop();
      if (value !== undefined) {
        this.#source.yielded?.(value);
        return { value, done: false };
      }
      if (this.#isCaughtUp) await this.#waiter.wait(this.#port.state.settings.safetyPoll);
      // A long replay would otherwise never let the event loop turn.
      else await nextTask();
      this.#isCaughtUp = false;
      try {
        signal.throwIfAborted();
        const [items, more] = this.#source.take(await this.#port.background(this.#source.next(), signal));
        this.#items = items.reverse();
        this.#isCaughtUp = !more;
      } catch (error) {
        if (!signal.aborted) throw error;
      }
    }
    return { value: undefined, done: true };
  }

  /** Closes it. Leaving a `for await` loop calls this. */
  async return(): Promise<IteratorResult<Item, undefined>> {
    this.close();
    return { value: undefined, done: true };
  }

  /** Ends it. A pending `next()` resolves as done. */
  close(): void {
    this.#closed.abort();
    this.#waiter.end();
    this.#forgetSignal();
    this.#port.state.feeds.delete(this.#close);
    this.#items = [];
  }

  /** Itself. */
  [Symbol.asyncIterator](): this {
    return this;
  }

  /** Closes it. */
  [Symbol.dispose](): void {
    this.close();
  }

  /** Closes it. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.close();
  }
}
