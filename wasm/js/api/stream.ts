import type { Answer, Port, StorePort } from "../ports/port.js";
import { type DriverTransaction, nothing, Transaction } from "../ports/transaction.js";
import { argsText, listOf, payloadLines, withPayload } from "../runtime/encode.js";
import type { Request } from "../runtime/request.js";
import { Feed } from "./feed.js";
import { onlySignal } from "./notify.js";

/** One event in a stream. */
export interface StreamEvent<T = unknown> {
  /** Its place in the stream, from 1. */
  readonly offset: number;
  /** The key it was published with. */
  readonly key: string | null;
  /** Its payload. */
  readonly payload: T;
  /** Its payload's JSON text, exactly as stored. */
  readonly payloadText: string;
  /** When it was published. */
  readonly publishedAt: number;
  /** It is there if the events just before this one were trimmed, so that the reader has passed over them. */
  readonly missed?: true;
}

type Entry = Omit<StreamEvent, "payload">;

/** A subscription's page. An owner of version 0.1 gives only the entries. */
type Page = { entries: Entry[]; more: boolean } | Entry[];

function events<T>(entries: Entry[]): StreamEvent<T>[] {
  return entries.map((entry) => withPayload<Entry, T>(entry));
}

function request(stream: string, method: string, args: object, text?: string): Request {
  return { method: `stream.${method}`, subject: stream, args: argsText(args), text };
}

/** What can be done with a stream inside a transaction too. */
export class StreamWithin<T = unknown, Remote extends boolean = false> {
  /** The stream's name. */
  readonly name: string;
  readonly #port: Port<Remote>;

  /** @internal */
  constructor(port: Port<Remote>, name: string) {
    this.#port = port;
    this.name = name;
  }

  #publish(payloads: T[], options: unknown): Request {
    return request(
      this.name,
      "publish",
      { options },
      payloadLines(payloads, this.#port.state.settings.maxPayloadBytes),
    );
  }

  /** Appends an event, and gives its offset. `key` is carried with it, and nothing more. */
  publish(payload: T, options?: { key?: string }): Answer<number, Remote> {
    return this.#port.call(
      () => this.#publish([payload], options),
      ([offset]: [number]) => offset,
    );
  }

  /** Appends events, all or none, and gives their offsets. */
  publishMany(payloads: Iterable<T>, options?: { key?: string }): Answer<number[], Remote> {
    return this.#port.call(() => this.#publish(listOf("payloads", payloads), options));
  }

  /** Reads up to `limit` events after the offset `after`, in order; at most 10,000. */
  read(after = 0, limit = 100): Answer<StreamEvent<T>[], Remote> {
    return this.#port.call(() => request(this.name, "read", { after, limit }), events<T>);
  }

  /** Reads after a consumer's saved offset, and leaves that as it is. */
  readFor(consumer: string, limit = 100): Answer<StreamEvent<T>[], Remote> {
    return this.#port.call(() => request(this.name, "read", { consumer, limit }), events<T>);
  }

  /** A consumer's saved offset, which is 0 until it saves one. */
  getOffset(consumer: string): Answer<number, Remote> {
    return this.#port.call(() => request(this.name, "getOffset", { consumer }));
  }

  /**
   * Moves a consumer's offset forward, and gives whether it moved. With `expected` it throws `OffsetConflict` unless
   * that is the stored offset, so that in a transaction only one replica applies an event.
   */
  saveOffset(consumer: string, offset: number, options?: { expected?: number }): Answer<boolean, Remote> {
    return this.#port.call(() => request(this.name, "saveOffset", { consumer, offset, options }));
  }

  /** Sets a consumer's offset, backward too. */
  resetOffset(consumer: string, offset: number): Answer<void, Remote> {
    return this.#port.call(() => request(this.name, "resetOffset", { consumer, offset }), nothing);
  }

  /** Deletes events up to and including `horizon`, and gives how many. The rest keep their offsets. */
  trim(horizon: number): Answer<number, Remote> {
    return this.#port.call(() => request(this.name, "trim", { horizon }));
  }
}

/** A handle on one stream: a durable log whose payloads are `T`. Offsets rise in commit order. */
export class Stream<T = unknown, Remote extends boolean = false> extends StreamWithin<T, Remote> {
  readonly #port: StorePort<Remote>;

  /** @internal */
  constructor(port: StorePort<Remote>, name: string) {
    super(port, name);
    this.#port = port;
  }

  /** The same stream, with its calls inside `tx`. */
  within(tx: Transaction<Remote> | DriverTransaction): StreamWithin<T, Remote> {
    return new StreamWithin(Transaction.portOf(tx, this.#port), this.name);
  }

  /** Replays the stream from a consumer's saved offset, and then follows it live. */
  subscribe(consumer: string, options?: { signal?: AbortSignal }): Answer<Subscription<T, Remote>, Remote> {
    let signal: AbortSignal | undefined;
    const getOffset = (): Request => {
      signal = onlySignal(options);
      return request(this.name, "subscribe", { consumer });
    };
    return this.#port.call(getOffset, (after: number) => new Subscription(this.#port, this, consumer, after, signal));
  }
}

/** A stream's events from a consumer's saved offset on. */
export class Subscription<T = unknown, Remote extends boolean = false> extends Feed<StreamEvent<T>> {
  readonly #save: () => Answer<boolean, Remote>;

  /** @internal */
  constructor(
    port: StorePort<Remote>,
    stream: Stream<T, Remote>,
    consumer: string,
    after: number,
    signal?: AbortSignal,
  ) {
    const limit = port.state.settings.streamPage;
    let last: number | undefined;
    const source = {
      topic: `s${stream.name}`,
      next: (): Request => ({
        ...request(stream.name, "read", { consumer, after: last ?? after }),
        method: "follow.read",
        forFirstProtocol: request(stream.name, "read", { after: last ?? after, limit }),
      }),
      take: (page: Page): [StreamEvent<T>[], boolean] =>
        Array.isArray(page) ? [events(page), page.length === limit] : [events(page.entries), page.more],
      yielded(event: StreamEvent<T>): void {
        last = event.offset;
      },
    };
    super(port, source, signal);
    const saveNothing = () =>
      port.call(
        () => request(stream.name, "getOffset", { consumer }),
        () => false,
      );
    this.#save = () => (last === undefined ? saveNothing() : stream.saveOffset(consumer, last));
  }

  /** Saves the offset of the last event that was yielded, if any was. Gives whether it moved. */
  save(): Answer<boolean, Remote> {
    return this.#save();
  }
}
