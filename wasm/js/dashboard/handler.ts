// The dashboard's `fetch` handler. The core decides what each request is for, and this passes the bytes.

import type { Bridge, Mount, Refusal, Rules } from "../runtime/bridge.js";
import { describe, invalid, QuaystoreError } from "../runtime/errors.js";
import { html, policy } from "./page.js";
import { type Redact, redacted } from "./redact.js";

/** The options of `dashboard`. */
export interface DashboardOptions<Context = unknown> {
  /**
   * Asked before every request. Only `true` lets it in, and a throw refuses it. A `Response` is sent as it is, so it can
   * lead to your sign-in page. `context` is the handler's second argument: under `forNode`, Node's own request.
   */
  authorize(request: Request, context: Context): boolean | Response | Promise<boolean | Response>;
  /** The path at which requests reach the handler. The default is `/`. */
  basePath?: string;
  /** Whether every write is refused. */
  readOnly?: boolean;
  /**
   * Gets each payload, meta, progress, result, error, stack and key before it leaves the server. If it throws, the value
   * is hidden.
   */
  redact?: Redact;
}

/** Answers the dashboard's requests. It never rejects. It needs a `context` if its `authorize` does. */
export type DashboardHandler<Context = unknown> = (
  request: Request,
  ...context: undefined extends Context ? [context?: Context] : [context: Context]
) => Promise<Response>;

const OPTIONS = ["authorize", "basePath", "readOnly", "redact"];

/** A misspelt `readOnly` or `redact` must not leave the dashboard open. */
function check(options: DashboardOptions<never>): void {
  if (typeof options?.authorize !== "function") {
    throw invalid("a dashboard needs authorize, a function that says whether a request may use it");
  }
  if (options.redact !== undefined && typeof options.redact !== "function") throw invalid("redact must be a function");
  const unknown = Object.keys(options).find((name) => !OPTIONS.includes(name));
  if (unknown !== undefined) throw invalid(`${JSON.stringify(unknown)} is not an option here; check its spelling`);
}

function headOf({ method, url, headers }: Request): Record<string, string | null> {
  const { pathname, search, host } = new URL(url);
  return {
    method,
    path: pathname,
    query: search.slice(1),
    host: headers.get("host") ?? host,
    forwardedHost: headers.get("x-forwarded-host"),
    origin: headers.get("origin"),
    fetchSite: headers.get("sec-fetch-site"),
    contentType: headers.get("content-type"),
  };
}

/** Gives undefined as soon as the body is over `mostBytes`. */
async function bodyOf(request: Request, mostBytes: number): Promise<string | undefined> {
  // Firefox has no stream for a request that a page has made itself.
  const reader = (request.body ?? (await request.blob()).stream()).getReader();
  const chunks = [];
  let bytes = 0;
  for (let next = await reader.read(); !next.done; next = await reader.read()) {
    bytes += next.value.length;
    if (bytes > mostBytes) return undefined;
    chunks.push(next.value);
  }
  return new Blob(chunks).text();
}

function respond(rules: Rules, status: number, type: string, body: string): Response {
  return new Response(body, { status, headers: [...rules.headers, ["content-type", `${type}; charset=utf-8`]] });
}

/** `guard` is the command's. @internal */
export function handlerOn<Context>(
  bridge: Bridge,
  options: DashboardOptions<Context>,
  guard?: Mount["guard"],
): DashboardHandler<Context> {
  check(options);
  const { authorize, basePath, readOnly, redact } = options;
  const mount = { basePath, readOnly, guard };
  const rules = bridge.rules(mount);
  const refuse = ({ status, message }: Refusal): Response => respond(rules, status, "text/plain", message);

  async function verdictOn(request: Request, context: Context): Promise<unknown> {
    try {
      return await authorize(request, context);
    } catch {
      return false;
    }
  }

  async function answer(name: string, args: string, isWrite: boolean): Promise<Response> {
    const answer = await bridge.ask(name, args, {
      isWrite,
      isReadOnly: readOnly ?? false,
      isRedacting: redact !== undefined,
    });
    if (redact) for (const text of answer.texts) text.text = await redacted(text, redact, rules.hidden);
    return respond(rules, 200, "application/json", JSON.stringify(answer));
  }

  async function serve(request: Request): Promise<Response> {
    const route = bridge.route(mount, headOf(request));
    switch (route.type) {
      case "refused":
        return refuse(route.refusal);
      case "read":
        return answer(route.name, route.args, false);
      case "write": {
        const body = await bodyOf(request, rules.mostBodyBytes);
        return body === undefined ? refuse(rules.tooLarge) : answer(route.name, body, true);
      }
      case "page": {
        const response = respond(rules, 200, "text/html", html);
        response.headers.set("content-security-policy", policy);
        return response;
      }
    }
  }

  return async (request: Request, context?: Context) => {
    const verdict = await verdictOn(request, context as Context);
    if (verdict instanceof Response) return verdict;
    if (verdict !== true) return refuse(rules.unauthorized);
    try {
      return await serve(request);
    } catch (error) {
      return refuse(bridge.failure(error instanceof QuaystoreError ? error.code : "Database", describe(error)));
    }
  };
}
