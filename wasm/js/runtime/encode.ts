// Users' values in the form in which they cross into WASM, which makes the real checks. Only what that
// form could not carry faithfully is refused here.

import { payloadTooLarge } from "../generated/quaystore.js";
import { describe, invalid, QuaystoreError } from "./errors.js";
import { outputOf, type PayloadSchema } from "./payload-schema.js";

/** Longer than any valid name or spec, so cutting here changes no answer and spares a copy. */
const LONGEST_TEXT = 1 << 16;

/** A name. Half a surrogate pair would turn into U+FFFD, and so into another name. */
export function nameText(what: string, name: unknown): string {
  if (typeof name !== "string") throw new QuaystoreError("InvalidName", `the ${what} must be a string`);
  if (!name.isWellFormed()) throw new QuaystoreError("InvalidName", `the ${what} is not valid Unicode`);
  return name.length > LONGEST_TEXT ? name.slice(0, LONGEST_TEXT).toWellFormed() : name;
}

export function pathText(path: unknown): string {
  if (typeof path === "string" && path !== "" && !path.includes("\0") && path.isWellFormed()) return path;
  throw invalid("the path must be a file's name, as a string");
}

function plain(name: string, value: unknown, depth: number): unknown {
  switch (typeof value) {
    case "undefined":
    case "boolean":
      return value;
    case "string":
      return nameText(name, value);
    case "number":
      if (Number.isNaN(value)) throw invalid(`${name} must not be NaN`);
      return Math.max(-Number.MAX_VALUE, Math.min(value, Number.MAX_VALUE));
    case "object":
      if (value === null) return null;
      if (isDate(value)) return plain(name, instant(name, value), depth);
      if (depth < 4 && Array.isArray(value)) return Array.from(value, (item) => plain(name, item, depth + 1));
      if (depth < 4 && isRecord(value)) {
        // An undefined field must not reach WASM as null, which clears a setting.
        const fields = Object.entries(value).filter(([, item]) => item !== undefined);
        return Object.fromEntries(fields.map(([key, item]) => [key, plain(label(key), item, depth + 1)]));
      }
  }
  throw invalid(`${name} cannot be of this type`);
}

/** The options that are instants. As any other, a `Date` would be a span of over fifty years. */
const INSTANTS = ["runAt", "until", "since"];

/** It may be of another realm, as under Jest. */
export function isDate(value: unknown): value is Date {
  return Object.prototype.toString.call(value) === "[object Date]";
}

function instant(name: string, date: Date): number {
  if (INSTANTS.includes(name)) return date.getTime();
  throw invalid(`${name} cannot be a Date; durations are milliseconds, and runAt takes a new job's start`);
}

function label(key: string): string {
  return /^[\w ]{1,40}$/.test(key) ? key : JSON.stringify(key.slice(0, 40));
}

/** Whether it is an object whose own fields are all there is to it, unlike a `Map` or a `Promise`. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === "[object Object]";
}

/** Options as plain data. `NaN` is refused, an infinity is the largest number, and a `Date` is its milliseconds. */
export function plainOptions(options: unknown): unknown {
  return plain("the options", options, 0);
}

/** A request's arguments. They are JSON, because a request may be sent to another tab. */
export function argsText(args: unknown): string {
  return args === undefined ? "" : JSON.stringify(plainOptions(args));
}

/** An options object, so that fields which cannot be JSON can be taken out of it. */
export function record<T extends object>(options: T | undefined): Partial<T> {
  if (options !== undefined && options !== null && !isRecord(options)) throw invalid("the options must be an object");
  return options ?? {};
}

export function callable<T>(what: string, value: T): T {
  if (typeof value !== "function") throw invalid(`${what} must be a function`);
  return value;
}

export function optionalSignal(signal: unknown): AbortSignal | undefined {
  if (signal === undefined || signal === null) return undefined;
  if (!(signal instanceof AbortSignal)) throw invalid("signal must be an AbortSignal");
  return signal;
}

export function listOf<T>(what: string, items: Iterable<T>): T[] {
  if (typeof items !== "object" || typeof items?.[Symbol.iterator] !== "function") {
    throw invalid(`${what} must be an array or another iterable`);
  }
  return Array.from(items);
}

/** JSON writes a `Promise`, a `Map` and their like as `{}`, which would lose all that they hold. */
export function payloadText(payload: unknown, maxBytes: number, schema?: PayloadSchema): string {
  const text = jsonText(payload, maxBytes);
  if (text !== "{}" || isRecord(payload) || "toJSON" in Object(payload)) {
    // The schema sees what a worker will, in which a `Date` has become a string.
    if (schema) outputOf(schema, JSON.parse(text));
    return text;
  }
  const kind = Object.prototype.toString.call(payload).slice("[object ".length, -1);
  const cure = kind === "Promise" ? "await it first" : "turn it into an object or an array first";
  throw new QuaystoreError("Codec", `JSON cannot express a payload of type ${label(kind)}; ${cure}`);
}

/** A job's options, with its meta as JSON text. The core checks its size. */
export function withMetaText(options: { meta?: unknown } | undefined): unknown {
  if (!isRecord(options) || options.meta == null) return options;
  return { ...options, meta: payloadText(options.meta, Number.POSITIVE_INFINITY) };
}

/** A handler's result is taken as it comes, since to refuse it would have the job run again. */
export function jsonText(payload: unknown, maxBytes: number): string {
  let text: string | undefined;
  try {
    text = JSON.stringify(payload);
  } catch (cause) {
    const why = JSON.stringify(describe(cause).split("\n")[0]);
    throw new QuaystoreError("Codec", `the payload cannot be written as JSON: ${why}`, { cause });
  }
  if (text === undefined) throw new QuaystoreError("Codec", `JSON cannot express a payload of type ${typeof payload}`);
  if (text.length > maxBytes) throw payloadTooLarge(maxBytes);
  return text;
}

/** Payloads one to a line. `JSON.stringify` writes no line breaks of its own. */
export function payloadLines(payloads: unknown[], maxBytes: number, schema?: PayloadSchema): string {
  let length = 0;
  const lines = payloads.map((payload) => {
    const line = payloadText(payload, maxBytes, schema);
    length += line.length + 1;
    // WASM holds several copies of a batch, and running out of memory there cannot be survived.
    if (length > 1 << 27 && payloads.length > 1) {
      throw new QuaystoreError("PayloadTooLarge", "the batch is over 128 MiB; split it, inside one transaction");
    }
    return line;
  });
  return lines.join("\n");
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new QuaystoreError("Codec", "the stored payload is not JSON; see payloadText", { cause });
  }
}

/** A stored note or result. One that was spoiled by hand counts as missing, and holds up no job. */
export function parsedOrNull(text: unknown): unknown {
  try {
    return typeof text === "string" ? JSON.parse(text) : null;
  } catch {
    return null;
  }
}

/** Gives `holder` its parsed `payload`. If that was spoiled by hand, or does not fit `schema`, only reading it fails. */
export function withPayload<H extends { payloadText: string }, T>(
  holder: H,
  schema?: PayloadSchema,
): H & { payload: T } {
  const whole = holder as H & { payload: T };
  try {
    const payload = parsed(holder.payloadText);
    whole.payload = (schema ? outputOf(schema, payload) : payload) as T;
  } catch (error) {
    Object.defineProperty(holder, "payload", {
      get() {
        throw error;
      },
    });
  }
  return whole;
}
