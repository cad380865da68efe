import { isInteger, isSafeNumber, parse, stringify } from "lossless-json";
import type { Text } from "../runtime/bridge.js";

/**
 * Which part of a job or a run a value is. Later versions may add more.
 *
 * `payload` is that of a job or a schedule, or a run's input. `result` is that of a job, a run or a step, or the signal
 * that a wait took. `error`, `stack` and `key` are strings, and the others any JSON.
 */
export type RedactField = "payload" | "meta" | "progress" | "result" | "error" | "stack" | "key";

/** What a value is that `redact` is given. */
export interface RedactContext {
  /** Which part of a job or a run it is. */
  readonly field: RedactField;
  /** The name of its queue, outbox or workflow. */
  readonly queue: string;
  /** Whether that is an outbox. */
  readonly outbox: boolean;
  /** Whether it is a workflow. */
  readonly workflow: boolean;
}

/** Gives what to show in place of `value`. An integer beyond 2^53 is a bigint there. */
// biome-ignore lint/suspicious/noExplicitAny: it is whatever the application has stored, as from JSON.parse.
export type Redact = (value: any, context: RedactContext) => unknown;

const exactly = (digits: string): number | bigint =>
  isInteger(digits) && !isSafeNumber(digits) ? BigInt(digits) : Number(digits);

/** If `redact` throws or gives nothing, the text is `hidden`. @internal */
export async function redacted(
  { field, queue, outbox, workflow, text, isJson }: Text,
  redact: Redact,
  hidden: string,
): Promise<string> {
  try {
    const value = isJson
      ? parse(text, null, { parseNumber: exactly, onDuplicateKey: ({ newValue }) => newValue })
      : text;
    const shown = await redact(value, { field, queue, outbox, workflow });
    return (!isJson && typeof shown === "string" ? shown : stringify(shown)) ?? hidden;
  } catch {
    return hidden;
  }
}
