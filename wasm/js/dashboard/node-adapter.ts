// The handler on `node:http` and Express. It imports nothing of Node's, so the entry loads on every host.

import type { DashboardHandler } from "./handler.js";

/** As much of an `IncomingMessage` as the adapter uses. Express adds `originalUrl`, and its parsers `body`. */
export interface NodeRequest extends AsyncIterable<Uint8Array> {
  method?: string | undefined;
  url?: string | undefined;
  originalUrl?: string;
  headers: Record<string, string | string[] | undefined>;
  readableEnded: boolean;
  body?: unknown;
}

/** As much of a `ServerResponse` as the adapter uses. */
export interface NodeResponse {
  statusCode: number;
  setHeader(name: string, value: string | string[]): unknown;
  end(body?: Uint8Array): unknown;
}

function bodyOf(incoming: NodeRequest): BodyInit | null {
  if (incoming.method === "GET" || incoming.method === "HEAD") return null;
  // A parser such as `express.json()` has read it already.
  if (incoming.readableEnded) {
    const { body } = incoming;
    return typeof body === "string" || body instanceof Uint8Array ? (body as BodyInit) : JSON.stringify(body);
  }
  // Node's `Request` takes any async iterable, and reads it only when asked.
  return incoming as unknown as BodyInit;
}

function requestOf(incoming: NodeRequest): Request {
  const headers = new Headers();
  for (const [name, value] of Object.entries(incoming.headers)) {
    // HTTP/2 has pseudo-headers, and `:authority` in place of `host`.
    if (value !== undefined && (name === ":authority" || !name.startsWith(":"))) {
      headers.set(name === ":authority" ? "host" : name, String(value));
    }
  }
  // A `Host` is only ever a host here, and so cannot change the path.
  const { origin } = new URL(`http://${headers.get("host") ?? "localhost"}`);
  const init = { method: incoming.method, headers, body: bodyOf(incoming), duplex: "half" };
  return new Request(origin + (incoming.originalUrl ?? incoming.url), init as RequestInit);
}

/** Makes a dashboard's handler into one for `node:http` or Express. `authorize` gets Node's request too. */
export function forNode(
  handle: DashboardHandler<NodeRequest>,
): (incoming: NodeRequest, outgoing: NodeResponse) => Promise<void>;
/** The same, for an `authorize` that takes your framework's kind of request. */
export function forNode<Incoming extends NodeRequest>(
  handle: DashboardHandler<Incoming>,
): (incoming: Incoming, outgoing: NodeResponse) => Promise<void>;
export function forNode(
  handle: DashboardHandler<NodeRequest>,
): (incoming: NodeRequest, outgoing: NodeResponse) => Promise<void> {
  return async (incoming, outgoing) => {
    let response: Response;
    try {
      response = await handle(requestOf(incoming), incoming);
    } catch {
      response = new Response("this request cannot be read", { status: 400 });
    }
    outgoing.statusCode = response.status;
    response.headers.forEach((value, name) => {
      outgoing.setHeader(name, name === "set-cookie" ? response.headers.getSetCookie() : value);
    });
    // The rest of a body that was refused is not read, so the connection cannot carry another request.
    if (incoming.method === "POST" && !incoming.readableEnded) outgoing.setHeader("connection", "close");
    outgoing.end(new Uint8Array(await response.arrayBuffer()));
  };
}
