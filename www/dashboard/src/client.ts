// Talking to the server. Every request goes to the page's own address, so no proxy or base path can lead it astray.

import type { Reads, Text, Writes } from "./replies";

export type Send = (request: Request) => Promise<Response>;

const ANSWER_WITHIN_MS = 30_000;

/** What the latest answer said of the server. */
export const server = { hasAnswered: false, isReadOnly: true, isRedacting: false, hasAdditions: true, clockAheadBy: 0 };

/** The store's time. */
export const now = (): number => Date.now() + server.clockAheadBy;

/** Tells the views that something was written, so that they read again at once. */
export const written = new EventTarget();

let send: Send;

export function sendThrough(given: Send): void {
  send = given;
}

/** Puts users' data back where the reply points at it. */
function withTexts(value: unknown, texts: Text[]): unknown {
  if (Array.isArray(value)) return value.map((item) => withTexts(item, texts));
  if (typeof value !== "object" || value === null) return value;
  if ("text" in value) return texts[value.text as number];
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, withTexts(field, texts)]));
}

async function ask(parameters: Record<string, string>, init: RequestInit, unanswered: string): Promise<unknown> {
  // The page's own parameters go along, such as the command's token.
  const url = new URL(location.href);
  url.hash = "";
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  const request = new Request(url, { ...init, redirect: "manual", signal: AbortSignal.timeout(ANSWER_WITHIN_MS) });
  const response = await send(request).catch(() => Promise.reject(new Error(unanswered)));

  const type = response.headers.get("content-type") ?? "";
  if (!response.ok || !type.startsWith("application/json")) {
    if (type.startsWith("text/plain")) throw new Error((await response.text()).slice(0, 1000));
    const isSignedOut = response.status < 404;
    throw new Error(
      isSignedOut ? "you may have been signed out; load the page again" : `the server answered ${response.status}`,
    );
  }
  const { reply, texts, now: serverNow, isReadOnly, isRedacting, hasAdditions } = await response.json();
  Object.assign(server, { hasAnswered: true, isReadOnly, isRedacting, hasAdditions });
  if (serverNow !== null) server.clockAheadBy = serverNow - Date.now();
  return withTexts(reply, texts);
}

export function read<Name extends keyof Reads>(name: Name, args: object = {}): Promise<Reads[Name]> {
  return ask({ read: name, args: JSON.stringify(args) }, {}, "the server does not answer") as Promise<Reads[Name]>;
}

/** With `isPartOfMore` the views are not told, so that they do not read again after each step. */
export async function write<Name extends keyof Writes>(
  name: Name,
  args: object,
  isPartOfMore = false,
): Promise<Writes[Name]> {
  const init = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(args) };
  try {
    return (await ask(
      { write: name },
      init,
      "the server did not answer, so this may or may not have been done",
    )) as Writes[Name];
  } finally {
    if (!isPartOfMore) written.dispatchEvent(new Event("write"));
  }
}

export function messageOf(error: unknown): string {
  const text = error instanceof Error ? error.message : String(error);
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${text.endsWith(".") ? "" : "."}`;
}
