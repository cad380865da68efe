import { checkName } from "../generated/quaystore.js";
import type { Answer, StorePort } from "../ports/port.js";
import { nameText, optionalSignal, record, withPayload } from "../runtime/encode.js";
import { checked } from "../runtime/options.js";
import { Feed } from "./feed.js";

/** What a listener yields. */
export type Notification<T = unknown> = {
  /** The channel. */
  readonly channel: string;
  /** The payload's JSON text. */
  readonly payloadText: string;
} & (
  | {
      /** Whether this stands for notifications that may have been missed. */
      readonly missed: false;
      /** The payload, or `null` if there was none. */
      readonly payload: T;
    }
  | {
      /** Some may have been missed, so read the state afresh. */
      readonly missed: true;
      /** There is none. */
      readonly payload: null;
    }
);

/** One channel's notifications, in commit order. */
export type Listener<T = unknown> = Feed<Notification<T>>;

interface Page {
  notifications: { channel: string; payloadText: string }[];
  missed: boolean;
  last: number;
  more: boolean;
}

/** The signal of a method that has no other option. @internal */
export function onlySignal(options: { signal?: AbortSignal } | undefined): AbortSignal | undefined {
  const { signal, ...others } = record(options);
  checked("none", others);
  return optionalSignal(signal);
}

/** @internal */
export function listen<T, Remote extends boolean>(
  port: StorePort<Remote>,
  channel: string,
  options: { signal?: AbortSignal } | undefined,
): Answer<Listener<T>, Remote> {
  let signal: AbortSignal | undefined;
  const whereItEnds = () => {
    checkName("channel name", nameText("channel name", channel));
    signal = onlySignal(options);
    return { method: "store.listen" };
  };
  const item = (payloadText: string, missed: boolean) =>
    withPayload({ channel, payloadText, missed }) as Notification<T>;
  return port.call(whereItEnds, ({ last }: Page) => {
    const next = () => ({ method: "store.listen", args: JSON.stringify({ after: last }) });
    const take = (page: Page): [Notification<T>[], boolean] => {
      last = page.last;
      const ours = page.notifications
        .filter((sent) => sent.channel === channel)
        .map((sent) => item(sent.payloadText, false));
      return [page.missed ? [item("null", true), ...ours] : ours, page.more];
    };
    return new Feed(port, { topic: "n", next, take }, signal);
  });
}
